"""Learns what has changed, whichever process changed it, and tells the open pages by topic."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable

from django.db import DatabaseError, connection

from throughline_site.core import journal, team
from throughline_site.core.models import Device
from throughline_site.doors.dashboard.noted import SESSIONS_SECONDS, Noted
from throughline_site.doors.dashboard.regions import ATTENTION_TOPICS

logger = logging.getLogger(__name__)

CLOCK, ACCESS = "clock", "access"  # these two concern every page
LOGS, LOGS_SECONDS = "logs", 2  # a build writes its log without a journal entry
POLL_SECONDS = 0.01
ACCESS_SECONDS, CLOCK_SECONDS = 0.25, 10

Page = Callable[[set[str], float], Awaitable[None]]


class Follower:
    """Runs only while a page is open. It polls the journal, the one place that sees commands' changes too."""

    def __init__(self) -> None:
        self._noted = Noted()
        self._listening: asyncio.Task[None] | None = None
        self.pages: set[Page] = set()
        self.attention_version = 0  # goes up whenever what needs a person may have changed
        self._stopping = threading.Event()

    def page_opened(self, page: Page, last_entry: int) -> None:
        self.pages.add(page)
        self.attention_version += 1
        if team.services() and not self._listening:
            from throughline_site.doors.dashboard.across import listen

            self._listening = asyncio.create_task(listen(self.note))
        if len(self.pages) == 1:
            self._stopping = threading.Event()
            arguments = (asyncio.get_running_loop(), self._stopping, last_entry)
            threading.Thread(target=self._follow, args=arguments, name="follower", daemon=True).start()

    def page_closed(self, page: Page) -> None:
        self.pages.discard(page)
        if not self.pages:
            self._stopping.set()

    def note(self, *topics: str) -> None:
        self._noted.add(*topics)

    def _follow(self, loop: asyncio.AbstractEventLoop, stopping: threading.Event, seen: int) -> None:
        due = {
            "noted": 0.0,
            ACCESS: 0.0,
            LOGS: time.monotonic() + LOGS_SECONDS,
            CLOCK: time.monotonic() + CLOCK_SECONDS,
        }
        devices: list[int] = []
        while not stopping.wait(POLL_SECONDS):
            topics, now = set[str](), time.monotonic()
            try:
                for entry_id, project, kind, subject, version in journal.since(seen):
                    seen = max(seen, entry_id)
                    topics |= {kind, f"{kind} {project}", f"{kind} {project} {subject}"}
                    topics |= {f"new {kind} {project}"} if version == 1 else set()
                    topics |= {ACCESS} if kind == "member" else set()
                if now >= due[ACCESS]:
                    devices, earlier = (
                        list(Device.objects.filter(revoked_at=None).values_list("pk", flat=True)),
                        devices,
                    )
                    topics |= {ACCESS} if devices != earlier else set()
                    due[ACCESS] = now + ACCESS_SECONDS
            except DatabaseError as error:
                logger.warning("Pages cannot be kept live for now: %s", error)
                stopping.wait(1)
            if self._noted.any.is_set() and now >= due["noted"]:
                topics, due["noted"] = topics | self._noted.take(), now + SESSIONS_SECONDS
            if now >= due[LOGS]:
                topics, due[LOGS] = topics | {LOGS}, now + LOGS_SECONDS
            if now >= due[CLOCK]:
                topics, due[CLOCK] = topics | {CLOCK}, now + CLOCK_SECONDS
            self.attention_version += bool(topics & {*ATTENTION_TOPICS, CLOCK})
            if topics:
                asyncio.run_coroutine_threadsafe(self._tell(topics, time.monotonic()), loop)
        connection.close()

    async def _tell(self, topics: set[str], at: float) -> None:
        """Directly: a channel layer's message to each page would cost more than the change itself."""
        for page in list(self.pages):
            try:
                await page(topics, at)
            except Exception as error:
                logger.warning("A page could not be told of a change: %s", error)


follower = Follower()
