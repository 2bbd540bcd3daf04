"""Keeps live pages from taking the time that tool calls need. Both run under one interpreter lock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

LEAST_SHARE, BURST_SECONDS = 0.2, 0.5
HEADROOM = 2.5  # other work keeps this many times what it uses, or its calls would queue


class Pace:
    """Renders get what the rest of the server leaves. Under a lasting flood of calls, pages lag instead of them."""

    def __init__(self) -> None:
        self._credit, self._as_of, self._others = BURST_SECONDS, time.monotonic(), time.process_time()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """For one thread only."""
        now, started = time.monotonic(), time.thread_time()
        others = time.process_time() - started
        passed, used = now - self._as_of, others - self._others
        self._credit = min(BURST_SECONDS, self._credit + max(passed * LEAST_SHARE, passed - used * HEADROOM))
        self._as_of, self._others = now, others
        time.sleep(max(0, -self._credit / LEAST_SHARE))
        try:
            yield
        finally:
            self._credit -= time.thread_time() - started
