"""Bounds the requests that wait, and keeps one client's flood from standing in front of everyone else."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

from throughline_site.doors.http_refusals import Busy

MOST_CALLS, MOST_CALLS_OF_ONE, MOST_AHEAD = 5000, 2000, 32


class Places:
    """So many for each holder, and so many in all. Only the event loop may use them."""

    def __init__(self, what: str, in_all: int, for_one: int) -> None:
        self._what, self._in_all, self._for_one = what, in_all, for_one
        self._taken, self._taken_by = 0, Counter[Hashable]()

    @contextmanager
    def one_for(self, holder: Hashable) -> Iterator[None]:
        if self._taken_by[holder] >= self._for_one:
            raise Busy(f"This client has {self._for_one:,} {self._what}, which is the limit; try again when fewer are.")
        if self._taken >= self._in_all:
            raise Busy(f"The server has {self._in_all:,} {self._what}, which is the limit; try again shortly.")
        self._taken += 1
        self._taken_by[holder] += 1
        try:
            yield
        finally:
            self._taken -= 1
            self._taken_by[holder] -= 1
            if not self._taken_by[holder]:
                del self._taken_by[holder]


class Backlog:
    def __init__(self) -> None:
        self._places = Places("calls waiting", MOST_CALLS, MOST_CALLS_OF_ONE)
        self._turns: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, headers: Mapping[str, str]) -> AsyncIterator[None]:
        """All the agents of a checkout share a token, so each session takes its own turns."""
        client = headers.get("authorization") or headers.get("cookie")
        session = client, headers.get("x-throughline-session")
        with self._places.one_for(client):
            if (turns := self._turns.get(session)) is None:
                turns = self._turns[session] = asyncio.Semaphore(MOST_AHEAD)
            async with turns:
                yield
