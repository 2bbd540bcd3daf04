"""When each live render runs. They share one interpreter lock with tool calls, and must not take their time."""

import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from queue import PriorityQueue
from typing import Any, TypeVar

T = TypeVar("T")

LEAST_SHARE, BURST_SECONDS = 0.2, 0.5
HEADROOM = 2.5  # other work keeps this many times what it uses, or its calls would queue
PATIENCE = 10  # a render gives way to quicker ones for this many times its own length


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


class Renderer:
    """One paced thread. A change that touches many pages reaches the quick ones first, and none waits for ever."""

    def __init__(self) -> None:
        self._thread, self._pace, self._numbers = ThreadPoolExecutor(1, "render"), Pace(), count()
        self._waiting: PriorityQueue[tuple[float, int, Hashable, Callable[[], Any], Future[Any]]] = PriorityQueue()
        self._seconds: dict[Hashable, float] = {}

    def submit(self, kind: Hashable, render: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()
        due = time.monotonic() + PATIENCE * self._seconds.get(kind, 0)
        self._waiting.put((due, next(self._numbers), kind, render, result))
        self._thread.submit(self._render_next)
        return result

    def _render_next(self) -> None:
        with self._pace.turn():
            _, _, kind, render, result = self._waiting.get()
            began = time.thread_time()
            try:
                result.set_result(render())
            except Exception as error:
                result.set_exception(error)
            self._seconds[kind] = time.thread_time() - began
