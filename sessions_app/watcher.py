"""Inside the server: notices changed transcripts, and wakes a worker to index them."""

import logging
import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from sessions_app import marks
from sessions_app.indexer import Indexer, Stale
from sessions_app.providers import PROVIDERS
from sessions_app.signals import presence_changed, sessions_changed
from throughline_site.core.local import own_command

logger = logging.getLogger(__name__)

TICK_SECONDS = 2
SWEEP_SECONDS, BLIND_SWEEP_SECONDS = 120, 5
INLINE_BYTES = 4 << 20  # about 20 ms of reading; more would hold up tool calls, and goes to other processes
REST_SECONDS = 0.02

_EVENTS = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileDeletedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
]


class Watcher(events.FileSystemEventHandler):
    def start(self, wake: Callable[[], object]) -> None:
        self._wake, self._indexer = wake, Indexer()
        self._lock, self._indexing = threading.Lock(), threading.Lock()
        self._paths: set[str] = set()
        self._sweep_at, self._woken = 0.0, False
        self._bulk: subprocess.Popen[bytes] | None = None
        self._stopping = threading.Event()
        providers = PROVIDERS.values()
        self._presence = [marks.folder(), *filter(None, (provider.registry_folder() for provider in providers))]
        self._folders = {*(folder for provider in providers for folder in provider.folders()), *self._presence}
        self._watched: dict[Path, tuple[int, ObservedWatch | None]] = {}  # with the identity that the folder had
        self._blind = False
        self._observer = Observer()
        self._observer.start()
        threading.Thread(target=self._keep_ticking, name="watcher", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self._bulk:
            self._bulk.terminate()  # the next server takes it up where it stopped

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.src_path)
        if Path(path).parent in self._presence:
            presence_changed.send(None)
        elif not event.is_directory:
            self._request(path, os.fsdecode(event.dest_path))
        elif not isinstance(event, events.DirCreatedEvent):  # the files of a new folder get events of their own
            self._sweep_at = 0
            self._request()

    def index_pending(self) -> None:
        """The worker's task."""
        with self._indexing:
            with self._lock:
                paths, self._paths, self._woken = self._paths, set(), False
            try:
                if time.monotonic() >= self._sweep_at:
                    self._sweep()
                else:
                    self._index(self._indexer.look_at(paths))
            except Exception:  # those paths are forgotten, and only a sweep finds them again
                self._sweep_at = time.monotonic() + BLIND_SWEEP_SECONDS
                raise
            time.sleep(REST_SECONDS if paths else 0)  # under a flood of writes, this leaves the server its share

    def _sweep(self) -> None:
        self._sweep_at = time.monotonic() + (BLIND_SWEEP_SECONDS if self._blind else SWEEP_SECONDS)
        self._watch_new_folders()
        self._index(self._indexer.scan())
        self._folders = self._folders | set(map(Path, self._indexer.catalog.linked_folders))

    def _index(self, stale: list[Stale]) -> None:
        here, room = [], INLINE_BYTES
        for one in stale:
            if one.unread <= room:
                here.append(one)
                room -= max(one.unread, 20_000)  # a session costs something however little is new
        if len(here) < len(stale) and self._bulk is None:
            self._bulk = _start_bulk_index()
        self._indexer.index_here(here)

    def _request(self, *paths: str) -> None:
        with self._lock:
            self._paths.update(filter(None, paths))
            woken, self._woken = self._woken, True
        if not woken:
            self._wake()

    def _keep_ticking(self) -> None:
        """The safety net: for lost events, folders that appear later, and titles that are kept elsewhere."""
        titles: list[object] = []
        self._request()
        while not self._stopping.wait(TICK_SECONDS / 10 if self._bulk else TICK_SECONDS):
            if self._bulk:
                sessions_changed.send(None, ids=[])
                if (status := self._bulk.poll()) is not None:
                    self._bulk, self._sweep_at = None, time.monotonic() + BLIND_SWEEP_SECONDS * bool(status)
            if self._replaced_folders():
                self._sweep_at = 0
            titles, earlier = [provider.titles() for provider in PROVIDERS.values()], titles
            if titles != earlier or time.monotonic() >= self._sweep_at:
                self._request()

    def _replaced_folders(self) -> dict[Path, int]:
        """Those that have appeared, gone or been swapped for another since they were last watched."""
        dead = {Path(emitter.watch.path) for emitter in list(self._observer.emitters) if not emitter.is_alive()}
        now = {folder: _identity(folder) for folder in self._folders}
        return {one: id for one, id in now.items() if id != self._watched.get(one, (0,))[0] or one in dead}

    def _watch_new_folders(self) -> None:
        for folder, identity in self._replaced_folders().items():
            if watch := self._watched.get(folder, (0, None))[1]:
                self._observer.unschedule(watch)
            self._watched[folder] = identity, None
            try:
                if identity:  # the trailing separator makes the system follow a link
                    watch = self._observer.schedule(self, f"{folder}{os.sep}", recursive=True, event_filter=_EVENTS)
                    self._watched[folder] = identity, watch
            except OSError as error:
                logger.warning("Cannot watch %s (%s), so it is checked every few seconds instead.", folder, error)
                self._blind, self._sweep_at = True, 0


def _identity(folder: Path) -> int:
    try:
        return folder.stat().st_ino
    except OSError:
        return 0


def _start_bulk_index() -> subprocess.Popen[bytes]:
    silent = subprocess.DEVNULL
    process = subprocess.Popen([*own_command(), "sessions", "index"], stdin=silent, stdout=silent)
    with suppress(psutil.Error):  # its children inherit this, so they get only what the server leaves
        psutil.Process(process.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    return process


watcher = Watcher()
