"""Ends what a runner started, even after the runner itself was killed."""

from collections.abc import Iterable
from contextlib import suppress

import psutil

GRACE_SECONDS = 3


def descendants() -> list[psutil.Process]:
    return list(psutil.Process().children(recursive=True))


def as_record(found: Iterable[psutil.Process]) -> list[list[float]]:
    record = []
    for process in found:
        with suppress(psutil.Error):
            record.append([process.pid, process.create_time()])
    return record


def recorded(record: Iterable[list[float]]) -> list[psutil.Process]:
    """Those that still run, with their descendants. The start time tells one from a later owner of its id."""
    found = []
    for pid, started in record:
        with suppress(psutil.Error):
            if (process := psutil.Process(int(pid))).create_time() == started:
                found += [process, *process.children(recursive=True)]
    return found


def end(found: list[psutil.Process], grace: float = GRACE_SECONDS) -> None:
    """SIGTERM first, on which a client ends its own commands."""
    for process in found:
        with suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(found, timeout=grace)[1]:
        with suppress(psutil.Error):
            process.kill()
