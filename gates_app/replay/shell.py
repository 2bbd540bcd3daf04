"""One command of the judged branch: confined, timed, capped, and leaving nothing running."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

KEPT_BYTES = 16_000_000  # Go and Cargo report on standard output
TAIL_LENGTH = 2000
_MARK = "GATE_COMMAND_ID"


class Ended(NamedTuple):
    status: int | None  # None when the time ran out
    output: str
    seconds: float

    @property
    def summary(self) -> str:
        return "ran out of time" if self.status is None else f"ended with status {self.status}"

    @property
    def tail(self) -> str:
        """From the start of a line, unless that would drop much."""
        tail = self.output[-TAIL_LENGTH:]
        return (re.sub(r"^.{0,200}\n", "", tail) if tail != self.output else tail).strip()


def run(command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float) -> Ended:
    began, mark, kept = time.monotonic(), uuid.uuid4().hex, bytearray()
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**env, _MARK: mark},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        pipe, born = process.stdout.fileno(), psutil.Process(process.pid).create_time()
        try:
            # The end of the pipe is not awaited, since whatever the command left behind holds it open.
            while (status := process.poll()) is None and time.monotonic() - began < seconds:
                if not _read(pipe, kept, 0.05):
                    time.sleep(0.002)
        finally:
            _end_tree(process, mark, born)
        for _ in range(4):
            _read(pipe, kept, 0)
    return Ended(status, kept[-KEPT_BYTES:].decode(errors="replace"), time.monotonic() - began)


def _read(pipe: int, kept: bytearray, seconds: float) -> bool:
    chunk = os.read(pipe, 1 << 20) if select.select([pipe], [], [], seconds)[0] else b""
    kept += chunk
    del kept[:-KEPT_BYTES]
    return bool(chunk)


def _end_tree(process: subprocess.Popen[bytes], mark: str, born: float) -> None:
    """A daemon leaves both its parent and its process group, and is known by the mark that it inherited."""
    doomed = psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for other in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if other.create_time() >= born and other.environ().get(_MARK) == mark:
                doomed.append(other)
    for other in doomed:
        with contextlib.suppress(psutil.Error):
            other.kill()
