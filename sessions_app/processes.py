"""Whether the process that a record names is still the one that is running."""

from contextlib import suppress
from pathlib import Path

_CLOCK_SLACK_SECONDS = 5


def is_running(pid: object, *, ticks: object = None, started_by_ms: object = None) -> bool:
    """`ticks` is its start as Linux counts it; `started_by_ms` is a time by which it had started."""
    import psutil

    if type(pid) is not int or not 0 < pid < 2**31:
        return False
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        if psutil.LINUX and str(ticks).isdecimal():
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[19] == str(ticks).encode()
        known = isinstance(started_by_ms, int | float)
        return not known or process.create_time() <= started_by_ms / 1000 + _CLOCK_SLACK_SECONDS  # type: ignore[operator]
    return False
