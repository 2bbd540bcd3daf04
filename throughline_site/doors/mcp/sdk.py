"""The MCP protocol itself, from django-mcp-server on the official SDK."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import mcp.server
import mcp_types as types
from mcp.server.mcpserver import MCPServer
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from throughline_site.core import config
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Refusal
from throughline_site.doors.asgi_tools import Receive, Scope, Send
from throughline_site.doors.mcp import calls, catalogue, prompts, wire


class FastMCP(MCPServer[Any]):
    """django-mcp-server is written for the name and the attribute that version 1 of the SDK had."""

    def __init__(self, name: str | None = None, instructions: str | None = None) -> None:
        super().__init__(name, instructions=instructions, version=config.VERSION, log_level=None, subscriptions=False)
        self._mcp_server = self._lowlevel_server


mcp.server.FastMCP = FastMCP  # type: ignore[attr-defined]

from mcp_server.djangomcp import DjangoMCP  # noqa: E402

_client: ContextVar[calls.Client] = ContextVar("client")


class Bus(DjangoMCP):  # type: ignore[misc]
    """Served without the library's Django view, where one event stream would freeze Daphne."""

    def __init__(self, in_thread: Callable[..., Awaitable[Any]], call_tool: Callable[..., Awaitable[Any]]) -> None:
        super().__init__("throughline", catalogue.INSTRUCTIONS, stateless=True)
        self._in_thread, self._call_tool = in_thread, call_tool
        self._manager = StreamableHTTPSessionManager(
            self._mcp_server, json_response=True, stateless=True, max_request_body_size=config.MAX_REQUEST_BYTES
        )
        self._running: asyncio.Task[None] | None = None
        self._started = asyncio.Event()
        add = self._mcp_server.add_request_handler
        add("resources/read", types.ReadResourceRequestParams, self._read)
        add("prompts/get", types.GetPromptRequestParams, self._get_prompt)
        add("logging/setLevel", types.SetLevelRequestParams, self._accept_log_level)
        add("completion/complete", types.CompleteRequestParams, self._complete)

    async def handle(self, client: calls.Client, scope: Scope, receive: Receive, send: Send) -> None:
        # Daphne sends no lifespan events, so the first request starts the manager.
        self._running = self._running or asyncio.create_task(self._keep_running())
        await self._started.wait()
        _client.set(client)
        await self._manager.handle_request(scope, receive, send)

    async def _keep_running(self) -> None:
        async with self._manager.run():
            self._started.set()
            await asyncio.Future()

    async def list_tools(self) -> list[types.Tool]:
        return types.ListToolsResult.model_validate(_listed("tools/list")).tools

    async def list_resources(self) -> list[types.Resource]:
        return types.ListResourcesResult.model_validate(_listed("resources/list")).resources

    async def list_resource_templates(self) -> list[types.ResourceTemplate]:
        return types.ListResourceTemplatesResult.model_validate(_listed("resources/templates/list")).resource_templates

    async def list_prompts(self) -> list[types.Prompt]:
        return types.ListPromptsResult.model_validate(prompts.list_prompts()).prompts

    async def _get_prompt(self, context: Any, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        try:
            return types.GetPromptResult.model_validate(prompts.get_prompt(params.name, params.arguments))
        except Refusal as refusal:
            raise MCPError(code=wire.INVALID_PARAMS, message=refusal.coded) from None

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> types.CallToolResult:
        return types.CallToolResult.model_validate(await self._call_tool(_client.get(), name, arguments))

    async def _read(self, context: Any, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        try:
            result = await self._in_thread(calls.read_resource, _client.get(), params.uri)
        except Refusal as refusal:
            raise MCPError(code=wire.INVALID_PARAMS, message=printable(refusal.coded)) from None
        return types.ReadResourceResult.model_validate(result)

    async def _accept_log_level(self, context: Any, params: types.SetLevelRequestParams) -> types.EmptyResult:
        """No log messages are sent, which honours every level."""
        return types.EmptyResult()

    async def _complete(self, context: Any, params: types.CompleteRequestParams) -> types.CompleteResult:
        uri = getattr(params.ref, "uri", "")
        ids = await self._in_thread(calls.complete_id, _client.get(), uri, params.argument.value)
        return types.CompleteResult(completion=types.Completion(values=ids))


def _listed(method: str) -> dict[str, Any]:
    client = _client.get()
    return catalogue.lists(client.caller.role, keyed=client.keyed)[method]
