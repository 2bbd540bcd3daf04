"""In a team, tells every web process of changes to sessions, through Redis. They have no journal entry to follow.

What is lost while Redis is down shows at the pages' next tick of the clock.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from channels.layers import channel_layers
from redis import RedisError

from throughline_site.doors.dashboard.noted import SESSIONS_SECONDS, Noted

GROUP = "sessions"
RETRY_SECONDS = 1


class Announcer(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="announcer", daemon=True)
        self._noted = Noted()

    def run(self) -> None:
        loop, layer = asyncio.new_event_loop(), channel_layers.make_backend("default")
        while self._noted.any.wait():
            with suppress(RedisError, OSError):
                loop.run_until_complete(layer.group_send(GROUP, {"topics": sorted(self._noted.take())}))
            time.sleep(SESSIONS_SECONDS)


async def listen(note: Callable[..., None]) -> None:
    while True:
        layer = channel_layers.make_backend("default")
        try:
            with suppress(RedisError, OSError):
                channel = await layer.new_channel()
                await layer.group_add(GROUP, channel)
                while True:
                    note(*(await layer.receive(channel))["topics"])
        finally:
            with suppress(RedisError, OSError):
                await layer.flush()
        await asyncio.sleep(RETRY_SECONDS)
