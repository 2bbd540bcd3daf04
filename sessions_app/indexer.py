"""Brings the index up to date with the transcripts on this machine."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from django.db.models import QuerySet

from sessions_app import store
from sessions_app.catalog import Catalog, Key, version_mark
from sessions_app.models import Source as StoredSource
from sessions_app.providers.base import Source
from sessions_app.reading.batches import Work, read_batch, read_in_children
from throughline_site.core import config
from throughline_site.core.files import read_json_object, write_private_json

BATCH_BYTES, BATCH_SESSIONS = 24 << 20, 200
SMALL_BYTES = 8 << 20  # less than this is read sooner than a child process starts


class Stale(NamedTuple):
    source: Source
    is_resumable: bool
    unread: int


class Indexer:
    def __init__(self) -> None:
        self.catalog = Catalog()

    def index_all(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> list[str]:
        """Gives the folders and files that could not even be looked at."""
        from filelock import FileLock

        with FileLock(config.private_folder("locks") / "index.lock"):
            stale = self.scan()
            total, done = sum(one.unread for one in stale), 0
            if total <= SMALL_BYTES:
                self.index_here(stale)
                return self.catalog.problems
            try:
                # Each batch is stored as it comes, so a run that is killed has lost only those under way.
                for unread, outcomes in read_in_children(self._batches(stale)):
                    store.save(outcomes)
                    done += unread
                    write_private_json(_progress_path(), {"done": done, "total": total, "pid": os.getpid()})
                    on_progress(done, total)
            finally:
                _progress_path().unlink(missing_ok=True)
        return self.catalog.problems

    def index_here(self, stale: list[Stale]) -> None:
        for _, work in self._batches(stale):
            store.save(read_batch(work))

    def scan(self) -> list[Stale]:
        self.catalog.scan()
        return self._compare(self.catalog.keys(), StoredSource.here())

    def look_at(self, paths: Iterable[str]) -> list[Stale]:
        keys = list(self.catalog.update(paths))
        if len(keys) > 500:
            return self._compare(self.catalog.keys(), StoredSource.here())
        return self._compare(keys, StoredSource.here().filter(key__in=list(map(":".join, keys)))) if keys else []

    def _compare(self, keys: list[Key], stored_sources: QuerySet[StoredSource]) -> list[Stale]:
        """Forgets the stored sources that are gone, and gives those that have changed, newest first."""
        stored = {row[0]: row[1:] for row in stored_sources.values_list("key", "signature", "size", "is_resumable")}
        stale = []
        for source in filter(None, map(self.catalog.source, keys)):
            signature, size, is_resumable = stored.pop(source.key, ("", 0, False))
            if signature != source.signature:
                is_resumable = is_resumable and signature.startswith(version_mark())
                grew = is_resumable and source.size >= size
                stale.append(Stale(source, is_resumable, source.size - size if grew else source.size))
        store.forget(stored)
        return sorted(stale, key=lambda one: -max(file.modified_at for file in one.source.files))

    def _batches(self, stale: list[Stale]) -> Iterator[tuple[int, list[Work]]]:
        batch: list[Work] = []
        unread, room = 0, 1 << 20  # the first is small, so that the newest sessions show at once
        for one in stale:
            saved = StoredSource.here().filter(key=one.source.key).values_list("readers") if one.is_resumable else ()
            batch.append((one.source, next((bytes(readers) for (readers,) in saved if readers), None)))
            unread += one.unread
            if unread >= room or len(batch) >= BATCH_SESSIONS:
                yield unread, batch
                batch, unread, room = [], 0, BATCH_BYTES
        if batch:
            yield unread, batch


def progress() -> float | None:
    """How far a long run of indexing has come, from 0 to 1, or None if there is none."""
    from sessions_app.processes import is_running

    noted = read_json_object(_progress_path())
    return noted["done"] / noted["total"] if is_running(noted.get("pid")) else None


def _progress_path() -> Path:
    return config.home() / "index-progress.json"
