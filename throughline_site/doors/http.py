"""The front door: checks each request's source and size, then hands it to MCP, static files or Django."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from channels.sessions import SessionMiddlewareStack
from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.handlers.asgi import ASGIHandler
from django.db import DatabaseError
from django.http import parse_cookie
from servestatic import ServeStaticASGI

from throughline_site.core import config, databases
from throughline_site.core.refusals import Forbidden, Invalid, Refusal
from throughline_site.doors import guard
from throughline_site.doors.asgi_tools import App, Receive, Scope, Send, headers_of, send_json
from throughline_site.doors.backlog import Backlog, Places
from throughline_site.doors.dashboard.live import LivePage
from throughline_site.doors.http_refusals import TooLarge, answer_to
from throughline_site.doors.mcp.endpoint import McpEndpoint
from throughline_site.doors.monitoring import count_request

MOST_SOCKETS, MOST_SOCKETS_OF_ONE = 2000, 200


class PooledHandler(ASGIHandler):
    """Runs a whole request on one of a few lasting threads.

    The stock handler opens a thread and a database connection for each request, and crosses between
    threads twice for each middleware. Our views are all synchronous, so that buys nothing.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._threads = ThreadPoolExecutor(4, "django")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self.handle(scope, receive, send)

    async def run_get_response(self, request: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self.get_response, request)


def front_door() -> App:
    mcp, django = McpEndpoint(), PooledHandler()
    static: Any = ServeStaticASGI(django, allow_all_origins=False)
    for finder in finders.get_finders():
        for storage in finder.storages.values():  # type: ignore[attr-defined]
            static.add_files(storage.location, settings.STATIC_URL)

    backlog = Backlog()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = headers_of(scope)
        try:
            guard.check_source(headers.get("host", ""), headers.get("origin"))
            body = await _read_body(receive)
            if scope["path"] == "/health":
                return await send_json(send, 200, {"status": "ok"})
            async with backlog.turn(headers):
                return await route(scope, _replaying(body, receive), send, headers, body)
        except Refusal as refusal:
            return await send_json(send, *answer_to(refusal))
        except DatabaseError as error:
            return await send_json(send, *answer_to(databases.trouble(error)))

    async def route(scope: Scope, receive: Receive, send: Send, headers: dict[str, str], body: bytes) -> None:
        path = scope["path"]
        if guard.is_tls_from_proxy(scope, headers):
            scope["scheme"] = "https"
        if path in ("/mcp", "/mcp/"):
            return await mcp(scope, receive, send, headers, body)
        if "content-length" not in headers:  # DRF takes a chunked body for an empty one
            scope["headers"] = [*scope["headers"], (b"content-length", b"%d" % len(body))]
        await (static if path.startswith(settings.STATIC_URL) else django)(scope, receive, send)
        return None

    return _counted(app)


def _counted(app: App) -> App:
    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counting(message: Any) -> None:
            await send(message)
            if "status" in message:
                count_request(scope["path"], message["status"], time.perf_counter() - started)

        await app(scope, receive, counting)

    return counted


def guarded_sockets() -> App:
    live = SessionMiddlewareStack(LivePage.as_asgi())
    places = Places("pages open", MOST_SOCKETS, MOST_SOCKETS_OF_ONE)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = headers_of(scope)
        try:
            # Browsers always name an origin here, and no same-origin policy protects a socket.
            guard.check_source(headers.get("host", ""), headers.get("origin", ""))
            if settings.SECURE_SSL_REDIRECT and guard.is_exposed(scope, headers):
                raise Forbidden("A team's pages need HTTPS.")
            with places.one_for(parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)):
                return await live(scope, receive, send)  # type: ignore[no-any-return]
        except Refusal:
            await receive()
            return await send({"type": "websocket.close"})

    return app


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":  # half a form would still parse
            raise Invalid("The connection ended before the whole request had come; send it again.")
        body += message.get("body", b"")
        if len(body) > config.MAX_REQUEST_BYTES:
            raise TooLarge
        if not message.get("more_body"):
            return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Any:
        return unread.pop() if unread else await receive()

    return replay
