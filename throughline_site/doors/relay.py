"""MCP over standard input and output, relayed to the server of this home, or to the one that a folder has joined.

It finds its token in the home, so client settings hold no secret. It answers the handshake and the
lists by itself, because Codex gives up on a server that takes a second, and starting one takes longer.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from sessions_app import session_signal
from throughline_site.core import config
from throughline_site.core.clients import CODEX_SESSION
from throughline_site.core.files import read_json_object
from throughline_site.core.git import place_of
from throughline_site.core.json_input import read_json
from throughline_site.core.local import LocalState, own_command, user_marker_path
from throughline_site.core.refusals import Forbidden, Invalid, NotFound, Refusal
from throughline_site.core.relays import Attendance
from throughline_site.core.running import announced_server
from throughline_site.doors.mcp import prompts, wire
from throughline_site.doors.mcp.wire import PROTOCOLS, Message, catalogue_path
from throughline_site.doors.server.launch import ensure_server

CALL_SECONDS, MOST_WAITING = 60, 64

_NOTHING_LISTED: dict[str, Message] = {
    "tools/list": {"tools": []},
    "resources/list": {"resources": []},
    "resources/templates/list": {"resourceTemplates": []},
    "prompts/list": {"prompts": []},
}


class Relay:
    def __init__(self, folder: Path, role: str) -> None:
        self._folder, self._role = folder, role
        self._attendance = Attendance()
        self._output = threading.Lock()
        # One thread keeps calls in order, and leaves this one free for pings while a server starts.
        self._forwarder = ThreadPoolExecutor(1)
        self._room = threading.Semaphore(MOST_WAITING)

    def run(self) -> None:
        with self._forwarder:
            lines = iter(lambda: sys.stdin.buffer.readline(config.MAX_REQUEST_BYTES + 1), b"")
            for line in lines:
                if len(line) > config.MAX_REQUEST_BYTES:
                    self._send(wire.error(None, wire.INVALID_REQUEST, f"{Invalid.code}: {config.TOO_LARGE}"))
                    while not line.endswith(b"\n"):
                        line = next(lines, b"\n")
                elif line.strip():
                    self._receive(line)

    def _receive(self, line: bytes) -> None:
        try:
            message = read_json(line)
        except ValueError:
            return self._send(wire.error(None, wire.PARSE_ERROR, "That line is not JSON."))
        except Refusal as refusal:
            return self._send(wire.error(None, wire.INVALID_REQUEST, refusal.coded))
        if not isinstance(message, dict) or not isinstance(message.get("params") or {}, dict):
            return self._send(wire.error(None, wire.INVALID_REQUEST, "Send one JSON-RPC request on each line."))
        if "id" not in message or "method" not in message:
            return None  # the server keeps no session, so a notification tells it nothing
        if message["method"] == "server/discover":  # clients then fall back to `initialize`
            return self._send(wire.error(message["id"], wire.METHOD_NOT_FOUND, "Method not found"))
        try:
            result = self._own_result(str(message["method"]), message.get("params") or {})
        except Refusal as refusal:
            return self._send(wire.error(message["id"], wire.INVALID_PARAMS, refusal.coded))
        if result is None:
            self._room.acquire()  # beyond it, calls wait in the client
            forwarded = self._forwarder.submit(lambda: self._send(self._forward(message, line)))
            forwarded.add_done_callback(lambda _: self._room.release())
        else:
            self._send(wire.reply(message["id"], result))
        return None

    def _own_result(self, method: str, params: Message) -> Message | None:
        if method == "ping":
            return {}
        if method == "tools/call" and params.get("name") == session_signal.TOOL and self._role == "agent":
            return _signal_result(params.get("arguments") or {})
        if method == "prompts/get":
            return prompts.get_prompt(str(params.get("name")), params.get("arguments"))
        if method != "initialize" and method not in _NOTHING_LISTED:
            return None
        # Codex starts the relay in every folder. Outside a project it offers the signal at most, and starts nothing.
        registered = LocalState.holding(self._folder) is not None
        catalogue = read_json_object(catalogue_path()) if registered else {}
        if method == "initialize":
            if registered:
                self._forwarder.submit(self._attendance.serve)
                threading.Thread(target=_start_server_early, daemon=True).start()
            wanted = params.get("protocolVersion")
            return {
                "protocolVersion": wanted if wanted in PROTOCOLS else PROTOCOLS[-1],
                "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
                "serverInfo": {"name": "throughline", "version": config.VERSION},
                **({"instructions": catalogue["instructions"]} if catalogue else {}),
            }
        if not registered and method == "tools/list" and user_marker_path().exists():
            listed = read_json_object(catalogue_path()).get("agent", _NOTHING_LISTED)[method]["tools"]
            return {"tools": [tool for tool in listed if tool["name"] == session_signal.TOOL]}
        if not registered:
            return _NOTHING_LISTED[method]
        if method == "prompts/list":
            return prompts.list_prompts()
        return catalogue[self._role].get(method) if catalogue.get("version") == config.VERSION else None

    def _forward(self, message: Message, line: bytes) -> Message:
        try:
            status, answer = self._exchange(message, line)
            if isinstance(answer, dict) and "jsonrpc" in answer:
                return answer | {"id": message["id"]}
            problem = answer["error"] if isinstance(answer, dict) else f"The server answered {status}."
        except Refusal as refusal:
            problem = refusal.coded
        except Exception as error:
            problem = (
                f"Throughline's server did not answer ({error}). The call may have taken effect, "
                "so read the record before you repeat it."
            )
        if message["method"] != "tools/call":
            return wire.error(message["id"], wire.INTERNAL_ERROR, problem)
        return wire.reply(message["id"], wire.tool_error(problem))

    def _exchange(self, message: Message, line: bytes) -> tuple[int, Any]:
        local = LocalState.holding(self._folder)
        if local is None:
            raise NotFound(f"{self._folder} is not in a Throughline project; run `throughline init` there.")
        meta = (message.get("params") or {}).get("_meta")
        named = meta.get("sessionId") if isinstance(meta, dict) else None
        origin = {"session": self._attendance.serve(str(named or "")), **local.place(self._folder)}
        if local.joined:
            if announced_server() is None:  # it sends this machine's sessions, and keeps the generated files
                threading.Thread(target=_start_server_early, daemon=True).start()
            return self._exchange_with_team(local, message, line, origin)
        try:
            status, answer = ensure_server().call_mcp(local.token(self._role), line, CALL_SECONDS, **origin)
        except ConnectionRefusedError:  # it was not taken, so sending again cannot repeat a write
            status, answer = ensure_server(check=True).call_mcp(local.token(self._role), line, CALL_SECONDS, **origin)
        if status in (400, 401) and "jsonrpc" not in answer:
            raise Forbidden("This machine's token is missing or revoked; run `throughline init` for a new one.")
        return status, answer

    def _exchange_with_team(
        self, local: LocalState, message: Message, line: bytes, origin: dict[str, str]
    ) -> tuple[int, Any]:
        from throughline_site.core.remote import Remote

        match message:
            case {"method": "tools/call", "params": {"name": "why", "arguments": {"path": str(path)}}}:
                return 200, wire.reply(message["id"], _why(self._folder, path, origin["session"]))
        remote = Remote.of(local, self._role)
        try:
            status, answer = remote.call_mcp(local.token(self._role), line, CALL_SECONDS, **origin)
        except OSError as error:
            raise remote.trouble(error) from None
        if not (isinstance(answer, dict) and "jsonrpc" in answer):
            raise remote.refusal(status, answer)
        return status, answer

    def _send(self, message: Message) -> None:
        with self._output, suppress(BrokenPipeError):
            print(json.dumps(message, separators=(",", ":")), flush=True)


def _signal_result(arguments: object) -> Message:
    """The transcript is the signal's record, so it needs no server and no project."""
    try:
        signal = session_signal.checked_signal(arguments)
    except Refusal as refusal:
        return wire.tool_error(refusal.coded)
    return _succeeded(signal)


def _why(folder: Path, path: str, session: str) -> Message:
    """The history is in this machine's repository, so the command reads it, and asks the shared server the rest."""
    if "\0" in path:
        raise Invalid("`path` must be PATH or PATH:LINE.")
    command = [*own_command(), "why", "--json", "--", path]
    top, as_agent = place_of(folder).get("worktree", folder), os.environ | {CODEX_SESSION: session or "relay"}
    done = subprocess.run(
        command, cwd=top, env=as_agent, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=CALL_SECONDS
    )
    return wire.tool_error(done.stderr.strip()) if done.returncode else _succeeded(json.loads(done.stdout))


def _succeeded(result: object) -> Message:
    return wire.tool_result(result, json.dumps(result))


def _start_server_early() -> None:
    with suppress(Refusal, OSError):  # the first call tries again, and reports it
        ensure_server(check=True)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("throughline mcp", description="Serve MCP on standard input and output.")
    parser.add_argument("--project", type=Path, default=Path(), metavar="PATH", help="default: the current folder")
    parser.add_argument("--role", choices=["agent", "human"], default="agent")
    options = parser.parse_args(arguments)
    with suppress(KeyboardInterrupt):
        Relay(options.project.expanduser().resolve(), options.role).run()
    return 0
