"""MCP's messages as they go on the wire. The server and the relay both speak it, so this stays light."""

from pathlib import Path
from typing import Any

from throughline_site.core import config

Message = dict[str, Any]

PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND = -32700, -32600, -32601
INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603


def reply(id: object, result: Message) -> Message:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def error(id: object, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def tool_result(value: object, as_json: str) -> Message:
    return {"content": [{"type": "text", "text": as_json}], "structuredContent": value, "isError": False}


def tool_error(text: str) -> Message:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def catalogue_path() -> Path:
    """Where the server leaves its lists, so that the relay can answer from them before a server is up."""
    return config.home() / "catalogue.json"
