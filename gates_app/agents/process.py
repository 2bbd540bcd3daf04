"""One process, which ends by its deadline and leaves nothing running."""

import contextlib
import math
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

from gates_app.confinement import clean_environment
from throughline_site.core.clients import SESSION_VARIABLES

KEPT_BYTES = 8 * 1024 * 1024
_GRACE_SECONDS = 5
_CENSUS_SECONDS = 0.5
_QUESTION_SECONDS = 30


class Launch(NamedTuple):
    command: list[str]
    folder: Path
    variables: dict[str, str]


class Exit(NamedTuple):
    status: int | None  # None when the time ran out
    output: str  # the end of it, after a flood
    errors: str
    was_silent: bool = False  # and so was stopped before its time


class _Stream:
    def __init__(self, on_line: Callable[[bytes], None] | None = None) -> None:
        self.kept, self.unended, self.on_line = bytearray(), bytearray(), on_line
        self.heard_at = time.monotonic()

    def take(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        self.kept += data
        del self.kept[:-KEPT_BYTES]
        if self.on_line:
            *ends, rest = data.split(b"\n")
            for end in ends:
                self.on_line(bytes(self.unended + end))
                self.unended.clear()
            if len(self.unended) < KEPT_BYTES:
                self.unended += rest


def run(
    launch: Launch,
    prompt: str,
    seconds: float,
    on_line: Callable[[bytes], None] | None = None,
    silence: float = math.inf,
) -> Exit:
    output, errors, was_silent = _Stream(on_line), _Stream(), False
    family: set[psutil.Process] = set()
    with _exiting_on_sigterm(), _start(launch, prompt) as process, selectors.DefaultSelector() as pipes:
        try:
            for pipe, stream in ((process.stdout, output), (process.stderr, errors)):
                assert pipe
                pipes.register(pipe, selectors.EVENT_READ, stream)
            deadline, census = time.monotonic() + seconds, 0.0
            # Not until the pipes close: a command that the agent left behind holds them open.
            while (status := process.poll()) is None and (now := time.monotonic()) < deadline:
                if was_silent := now > output.heard_at + silence:
                    break
                if now > census:
                    family, census = _family(process, family), now + _CENSUS_SECONDS
                _read(pipes, 0.05 if pipes.get_map() else 0.002)
        finally:
            _stop(process, family)
        deadline = time.monotonic() + 1
        while _read(pipes, 0) and time.monotonic() < deadline:
            pass
    return Exit(status, output.kept.decode(errors="replace"), errors.kept.decode(errors="replace"), was_silent)


def ask_client(*command: str) -> Exit:
    """A question that a client answers without its service, asked outside any project."""
    try:
        return run(Launch(list(command), Path.home(), {}), "", _QUESTION_SECONDS)
    except OSError as error:
        return Exit(None, "", str(error))


def _start(launch: Launch, prompt: str) -> subprocess.Popen[bytes]:
    env = {name: value for name, value in clean_environment().items() if name not in SESSION_VARIABLES}
    with TemporaryFile() as sent:
        sent.write(prompt.encode(errors="replace"))
        sent.seek(0)
        return subprocess.Popen(
            launch.command,
            cwd=launch.folder,
            env=env | launch.variables,
            stdin=sent,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )


def _read(pipes: selectors.BaseSelector, seconds: float) -> bool:
    ready = pipes.select(seconds)
    for key, _ in ready:
        if data := os.read(key.fd, 65536):
            key.data.take(data)
        else:
            pipes.unregister(key.fileobj)
    return bool(ready)


def _family(process: subprocess.Popen[bytes], known: set[psutil.Process]) -> set[psutil.Process]:
    """A client's commands leave its process group, and once orphaned they cannot be traced to it."""
    living = {one for one in known if one.is_running()}
    with contextlib.suppress(psutil.NoSuchProcess):
        living.update(psutil.Process(process.pid).children(recursive=True))
    return living


def _stop(process: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    """SIGTERM first, on which a client ends its own commands."""
    if process.poll() is None:
        family = _family(process, family)
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for survivor in family:
        with contextlib.suppress(psutil.Error):
            survivor.kill()
    process.wait()


@contextlib.contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python without running any `finally`."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
