"""Reads many sessions on every core."""

import gc
import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor

import msgspec

from sessions_app.providers.base import Source
from sessions_app.reading.session import Indexed, read_source

MOST_CHILDREN = 8

Work = tuple[Source, bytes | None]  # with the readers that were saved last time

_outcomes = msgspec.msgpack.Decoder(list[Indexed])


def read_batch(batch: list[Work]) -> list[Indexed]:
    return [read_source(source, saved) for source, saved in batch]


def read_in_children(batches: Iterable[tuple[int, list[Work]]]) -> Iterator[tuple[int, list[Indexed]]]:
    """Only a few batches are under way at once, so memory does not grow with the corpus."""
    children = min(os.cpu_count() or 1, MOST_CHILDREN)
    # Forking saves each child its start-up. Only commands come here, and they have no threads to lose.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    under_way: deque[tuple[int, Future[bytes]]] = deque()
    with ProcessPoolExecutor(children, context, _start_child) as pool:
        for size, batch in batches:
            under_way.append((size, pool.submit(_read_packed, batch)))
            while under_way and (len(under_way) > 4 * children or under_way[0][1].done()):
                yield _finished(*under_way.popleft())
        while under_way:
            yield _finished(*under_way.popleft())


def _finished(size: int, future: Future[bytes]) -> tuple[int, list[Indexed]]:
    return size, _outcomes.decode(future.result())


def _read_packed(batch: list[Work]) -> bytes:
    return msgspec.msgpack.encode(read_batch(batch))


def _start_child() -> None:
    gc.disable()  # reading makes no cycles, only a great many objects

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
