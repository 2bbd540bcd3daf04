"""Keeps live pages from taking the time that tool calls need. Both run under one interpreter lock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SHARE, BURST_SECONDS = 0.2, 0.5


class Pace:
    """A burst of renders goes at full speed. Under a lasting flood they get their share, and pages lag instead."""

    def __init__(self) -> None:
        self._credit, self._as_of = BURST_SECONDS, time.monotonic()

    @contextmanager
    def turn(self) -> Iterator[None]:
        now = time.monotonic()
        self._credit, self._as_of = min(BURST_SECONDS, self._credit + (now - self._as_of) * SHARE), now
        time.sleep(max(0, -self._credit / SHARE))
        started = time.thread_time()
        try:
            yield
        finally:
            self._credit -= time.thread_time() - started
