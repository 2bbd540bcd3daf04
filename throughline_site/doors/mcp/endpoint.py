"""/mcp/. Plain tool calls and reads are answered here, ahead of the SDK, which gets everything else."""

import asyncio
import gc
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from django.conf import settings

from throughline_site.core.json_input import read_json
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Refusal
from throughline_site.doors import guard
from throughline_site.doors.asgi_tools import Receive, Scope, Send, send_json
from throughline_site.doors.mcp import calls, wire

if TYPE_CHECKING:
    from throughline_site.doors.mcp.sdk import Bus

SIDE_THREADS = 4


class _Waiting(NamedTuple):
    """A call that must not run on the thread that answers all the others."""

    id: int | str
    name: str
    arguments: object


_Answer = wire.Message | _Waiting | None


class McpEndpoint:
    def __init__(self) -> None:
        # SQLite has one writer and Python one lock, so a second thread would only add contention.
        self._thread = ThreadPoolExecutor(1, "mcp")
        self._side_threads = ThreadPoolExecutor(SIDE_THREADS, "mcp-waiting")

    @cached_property
    def _bus(self) -> "asyncio.Future[Bus]":
        """The SDK takes 35 MB and a third of the start, and a client on the relay never needs it."""

        def load() -> "Bus":
            from throughline_site.doors.mcp.sdk import Bus

            gc.freeze()
            return Bus(self._in_thread, self._call_tool)

        def forget_a_failure(loading: "asyncio.Future[Bus]") -> None:
            if loading.exception():  # it may pass, as running out of file descriptors does
                del self._bus

        loading = asyncio.get_running_loop().run_in_executor(None, load)
        loading.add_done_callback(forget_a_failure)
        return loading

    def _in_thread(self, function: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def _call_tool(self, client: calls.Client, name: str, arguments: object) -> Awaitable[dict[str, Any]]:
        threads = self._side_threads if calls.waits(name) else self._thread
        return asyncio.get_running_loop().run_in_executor(threads, calls.call_tool, client, name, arguments)

    async def __call__(self, scope: Scope, receive: Receive, send: Send, headers: dict[str, str], body: bytes) -> None:
        client, answer = await self._in_thread(_admit_and_answer, scope, headers, body)
        if isinstance(answer, _Waiting):
            answer = wire.reply(answer.id, await self._call_tool(client, answer.name, answer.arguments))
        if answer:
            return await send_json(send, 200, answer)
        bus = await asyncio.shield(self._bus)  # other requests wait for it too
        return await bus.handle(client, scope, receive, send)


def _admit_and_answer(scope: Scope, headers: dict[str, str], body: bytes) -> tuple[calls.Client, _Answer]:
    is_open = settings.KEYLESS_PROJECT_ID and guard.is_loopback(scope) and guard.is_local(scope, headers)
    keyless = settings.KEYLESS_PROJECT_ID if is_open else None
    caller, is_keyed = guard.authenticate(headers, "mcp", keyless)
    client = calls.Client(caller._replace(exposed=guard.is_exposed(scope, headers)), is_keyed)
    try:
        message = read_json(body)  # for the SDK's requests too, as it has no limits of its own
    except ValueError:
        return client, None
    return client, _answer_plain_request(client, message) if scope["method"] == "POST" and _is_plain(headers) else None


def _is_plain(headers: dict[str, str]) -> bool:
    return (
        headers.get("content-type", "").startswith("application/json")
        and "application/json" in headers.get("accept", "")
        and headers.get("mcp-protocol-version", wire.PROTOCOLS[-1]) in wire.PROTOCOLS
    )


def _answer_plain_request(client: calls.Client, message: object) -> _Answer:
    """None for whatever is not exactly a well-formed call or read: the SDK words those errors."""
    match message:
        case {"jsonrpc": "2.0", "id": id, "method": method, "params": dict(params)} if _is_plain_id(id):
            pass
        case _:
            return None
    match method, params:
        case "tools/call", {"name": str(name)}:
            arguments = {} if params.get("arguments") is None else params["arguments"]
            if calls.waits(name):
                return _Waiting(id, name, arguments)
            return wire.reply(id, calls.call_tool(client, name, arguments))
        case "resources/read", {"uri": str(uri)} if uri.isprintable():
            try:
                return wire.reply(id, calls.read_resource(client, uri))
            except Refusal as refusal:
                return wire.error(id, wire.INVALID_PARAMS, printable(refusal.coded))
    return None


def _is_plain_id(id: object) -> bool:
    return type(id) is int or (isinstance(id, str) and id.isprintable())
