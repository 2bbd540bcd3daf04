"""Codex, headless."""

import contextlib
import json
import os
import re
import tomllib
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from gates_app.agents.endings import Ending, Event, Outcome, Progress, ending_of_status
from gates_app.agents.jobs import Job
from gates_app.agents.process import Launch, ask_client
from throughline_site.core import config

_KEY_VARIABLES = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL")
_OWN_PROVIDER = ("model_provider", "openai_base_url", "profile")
_PHRASES = {
    "hit your usage limit": Ending.USAGE_LIMIT,
    "at capacity": Ending.TRANSIENT,
    "high demand": Ending.TRANSIENT,
    "stream disconnected": Ending.TRANSIENT,
}


def models() -> list[str]:
    """Strongest first. Codex has no aliases, so the installed version is asked for its catalogue."""
    listing = ask_client("codex", "debug", "models", "--bundled")
    try:
        offered = [model for model in json.loads(listing.output)["models"] if model["visibility"] == "list"]
        return [model["slug"] for model in sorted(offered, key=lambda model: model["priority"])]
    except (ValueError, KeyError, TypeError):
        return []


def is_same_model(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def cheaper_model() -> str:
    """The catalogue has no prices. Without a small model, the default serves."""
    return next((model for model in models() if re.search(r"mini|nano|luna", model)), "")


def sign_in_needed() -> str:
    """Codex says "Not logged in" even where a key or another provider would serve, so then it is not asked."""
    has_provider = any(_users_settings().get(name, "openai") != "openai" for name in _OWN_PROVIDER)
    may_have_more = (own_folder() / ".env").exists() or Path("/etc/codex").exists()
    if has_provider or may_have_more or any(map(os.environ.get, _KEY_VARIABLES)):
        return ""
    status = ask_client("codex", "login", "status")
    return "codex login" if status.status and "Not logged in" in status.output + status.errors else ""


def own_folder() -> Path:
    return config.codex_home()


def launch(job: Job, model: str, schema: Path) -> Launch:
    """Inside the branch Codex would obey it and start its servers, so a judge starts beside the schema instead."""
    # The sandbox does not hold MCP servers, so the user's own are turned off too.
    servers: dict[str, Any] = {name: {"enabled": False} for name in _users_settings().get("mcp_servers", {})}
    variables: dict[str, str] = {}
    if job.mcp_server:
        # Settings merge, so under the name of a server of the user's ours would be mixed with it.
        name = "throughline_build" if "throughline" in servers else "throughline"
        servers[name], variables = _server(job.mcp_server)
    own_sandbox = "read-only" if job.role == "reviewer" else "workspace-write"
    command = [
        *("codex", "exec", "--json", "--skip-git-repo-check", "--output-schema", str(schema)),
        *("-s", "danger-full-access" if job.in_seatbelt else own_sandbox),
        *("-c", 'approval_policy="never"', "-c", f"mcp_servers={_toml(servers)}"),
        *("-c", "sandbox_workspace_write.network_access=true"),  # tests and plans use loopback
        # It would wait one second for ours. Were ours `required`, a server that is down would stop the build.
        *("-c", "mcp_optional_startup_grace_ms=10000"),
        "--ignore-rules",  # a command that a rule allows runs outside the sandbox
        *([f"--add-dir={job.folder}"] if job.role == "verifier" else []),
        *([f"--model={model}"] if model else []),
        "-",
    ]
    return Launch(command, job.folder if job.role == "author" else schema.parent, variables)


def _server(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Its settings, and the variables that keep its token off the command line."""
    common: dict[str, Any] = {"default_tools_approval_mode": "approve"}
    if "url" not in given:
        variables = given.get("env", {})
        program = {"command": given["command"], "args": given.get("args", []), "env_vars": list(variables)}
        return common | program, variables
    headers = given.get("headers", {})
    names = {header: f"MCP_HEADER_{number}" for number, header in enumerate(headers)}
    return common | {"url": given["url"], "env_http_headers": names}, {names[key]: headers[key] for key in headers}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def progress(event: Event) -> Progress:
    match event:
        case {"type": "thread.started", "thread_id": thread}:
            return Progress(session_id=thread)
        case {"type": "turn.completed", "usage": usage}:
            return Progress(tokens=usage.get("input_tokens", 0) + usage.get("output_tokens", 0))
        case {"type": "item.completed", "item": item}:
            paths = (change.get("path", "") for change in item.get("changes", []))
            return Progress(item.get("text") or " ".join([item["type"], *paths]))
        case {"type": "item.started", "item": {"type": "command_execution"}}:
            return Progress(commands=1)
    return Progress()


def resets_at(events: list[Event]) -> int | None:
    """Codex prints only a local time, to the minute, with a date unless it is today's."""
    ended = outcome(events)
    found = re.search(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", ended.said if ended else "")
    if found:
        day = f"{found[1]} {found[2]}" if found[1] else f"{datetime.now():%b %d %Y}"
        with contextlib.suppress(ValueError):
            return int((datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)).timestamp())
    return None


def _users_settings() -> dict[str, Any]:
    try:
        return tomllib.loads((config.codex_home() / "config.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}


def outcome(events: list[Event]) -> Outcome | None:
    """An `error` event may be followed by success, so only the end of the turn counts."""
    last = next((event for event in reversed(events) if event.get("type") in ("turn.completed", "turn.failed")), None)
    if last is None:
        return None
    if last["type"] == "turn.completed":
        items = (event["item"] for event in reversed(events) if event.get("type") == "item.completed")
        return Outcome(Ending.DONE, next((item["text"] for item in items if item["type"] == "agent_message"), ""))
    said = str(last.get("error", {}).get("message", ""))
    status = re.search(r"status:? (\d{3})\b", said)
    by_status = ending_of_status(int(status[1]) if status else None)
    return Outcome(next((ending for phrase, ending in _PHRASES.items() if phrase in said), by_status), said)
