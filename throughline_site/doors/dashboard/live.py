"""The socket of one open page. It pushes a region when its HTML has changed.

A tab gets nothing more until it has acknowledged the last push, so a slow or paused one holds no
queue and costs no render. Tabs on the same address share each render, if they may see the same.
"""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any
from urllib.parse import parse_qsl
from weakref import WeakValueDictionary

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.template.loader import render_to_string
from django.urls import Resolver404, resolve

from throughline_site.core import credentials, journal
from throughline_site.core.callers import Caller
from throughline_site.core.models import Project
from throughline_site.core.refusals import Refusal
from throughline_site.doors import guard
from throughline_site.doors.asgi_tools import headers_of
from throughline_site.doors.browsers import DEVICE
from throughline_site.doors.dashboard.changes import ACCESS, CLOCK, follower
from throughline_site.doors.dashboard.pacing import Renderer
from throughline_site.doors.dashboard.regions import Elsewhere, Region, Rendered, Visit, badge, fresh_attention
from throughline_site.workspace.attention import Attention

PREFIX = "/live"
SHUT_OUT = 4403
REST_SECONDS = 0.03  # between one tab's pushes
CLOCK_SPREAD_SECONDS = 5

_thread, _renderer = ThreadPoolExecutor(1, "live"), Renderer()


def _in_thread(function: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
    return asyncio.get_running_loop().run_in_executor(_thread, function, *arguments)


def _shared_attention(projects: tuple[int, ...] | None) -> Attention:
    """It is on every page, and the costliest part of most, so one change has it worked out once."""
    return _attention_as_of(follower.attention_version, projects)


@lru_cache(maxsize=32)
def _attention_as_of(_version: int, projects: tuple[int, ...] | None) -> Attention:
    return fresh_attention(projects)


class _Render:
    """It shows every change from before it started."""

    def __init__(self, region: Region, visit: Visit) -> None:
        self.started_at = float("inf")  # while it waits for the thread, no change can be too late for it
        self.result = asyncio.wrap_future(_renderer.submit(region, partial(self._render, region, visit)))

    def _render(self, region: Region, visit: Visit) -> Rendered | None:
        self.started_at = time.monotonic()
        try:
            return region.render(visit)
        except Elsewhere:
            return None
        except Refusal as refusal:  # such as a session whose transcript has gone
            return Rendered(render_to_string("dashboard/refused.html", {"refusal": refusal}), "", frozenset())


_renders: WeakValueDictionary[Hashable, _Render] = WeakValueDictionary()


class LivePage(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = ""  # none: the follower tells it, also while Redis is down
    _pushing: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        try:
            self._match = resolve(self.scope["path"].removeprefix(PREFIX))
            self._regions: tuple[Region, ...] = self._match.func.live_regions  # type: ignore[attr-defined]
        except (Resolver404, AttributeError):
            return await self.close()  # type: ignore[no-any-return]
        caller, last_entry = await _in_thread(lambda: (self._caller_now(), journal.last_id()))
        if caller is None or not await _in_thread(self._may_open, caller):
            return await self.close()  # type: ignore[no-any-return]
        self._caller: Caller = caller
        self._query = dict(parse_qsl(self.scope["query_string"].decode()))
        self._shown: dict[Region, Rendered] = {}
        self._held: dict[Region, _Render] = {}
        # Everything is stale at first: that is how a page that was away catches up.
        self._stale = dict.fromkeys(self._regions, time.monotonic())
        self._woken, self._acknowledged = asyncio.Event(), asyncio.Event()
        await self.accept()
        follower.page_opened(self.changed, last_entry)
        self._pushing = asyncio.create_task(self._keep_pushing())
        return None

    async def disconnect(self, code: int) -> None:
        if self._pushing:
            self._pushing.cancel()
            follower.page_closed(self.changed)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if text_data == "refresh":
            follower.attention_version += 1
            self._shown.clear()
            self._stale = dict.fromkeys(self._regions, time.monotonic())
            self._woken.set()
        self._acknowledged.set()

    async def changed(self, topics: set[str], at: float) -> None:
        if self._pushing is None:
            return
        if ACCESS in topics and await self._has_lost_access():
            self._pushing.cancel()
            await self.close(SHUT_OUT)
            return
        if CLOCK in topics:
            await self.send_json({})  # so that the page can tell a quiet line from a dead one
            # Each address in its own time: were all pages rendered at once, a real change would wait behind them.
            delay = hash(self.scope["path"]) % 1000 / 1000 * CLOCK_SPREAD_SECONDS
            asyncio.get_running_loop().call_later(delay, self._mark_stale, self._regions, at)
        touched = [one for one in self._regions if one not in self._shown or topics & self._shown[one].topics]
        self._mark_stale(touched, at)

    def _mark_stale(self, regions: Iterable[Region], at: float) -> None:
        for region in regions:
            self._stale[region] = max(at, self._stale.get(region, at))
            self._woken.set()

    async def _keep_pushing(self) -> None:
        try:
            while True:
                if not self._stale:
                    self._woken.clear()
                    await self._woken.wait()
                if self._stale.keys() == {badge}:  # every tab has one, and their repaints would hold up the page in use
                    await asyncio.sleep(REST_SECONDS)
                stale, self._stale = self._stale, {}
                self._acknowledged.set()
                for region, changed_at in sorted(stale.items(), key=lambda item: self._regions.index(item[0])):
                    if not await self._push(region, changed_at):
                        return await self.close(SHUT_OUT)  # type: ignore[no-any-return]
                await asyncio.gather(self._acknowledged.wait(), asyncio.sleep(REST_SECONDS))
        except Exception:
            await self.close()  # the page then says so, and reconnects
            raise

    async def _push(self, region: Region, changed_at: float) -> bool:
        """False if the page may no longer see it."""
        address = (self.scope["path"], self.scope["query_string"]) if region.varies else None
        caller = self._caller
        if region.is_of_a_project(self._match.kwargs):
            caller = caller.within(self._match.kwargs["project"])
        # The key holds all that the render is told of its caller, so nobody gets one that was made for more.
        caller = caller._replace(name="", person=caller.person if region.personal else "")
        key = (region, caller, address)
        render = _renders.get(key)
        if render is None or render.started_at < changed_at:
            render = _renders[key] = _Render(
                region, Visit(caller, self._match.kwargs, self._query, look=_shared_attention)
            )
        self._held[region] = render
        rendered = await asyncio.shield(render.result)  # other tabs wait for it too
        if rendered and rendered != self._shown.get(region):
            if caller.is_member and await self._has_lost_access():  # the follower may not have noticed yet
                return False
            self._shown[region] = rendered
            self._acknowledged.clear()
            await self.send_json({"id": region.id, "html": rendered.html})
        return True

    async def _has_lost_access(self) -> bool:
        """Any change of roles counts. The page then loads again, as what it now is."""
        return bool(await _in_thread(self._caller_now) != self._caller)

    def _caller_now(self) -> Caller | None:
        device = credentials.live_device(self.scope["session"].get(DEVICE))
        exposed = guard.is_exposed(self.scope, headers_of(self.scope))
        return credentials.caller_on(device, exposed=exposed) if device else None

    def _may_open(self, caller: Caller) -> bool:
        route = self._match.kwargs
        has_project = "project" not in route or Project.among(caller.projects).filter(pk=route["project"]).exists()
        return has_project and self._match.func.admits(caller)  # type: ignore[attr-defined]
