"""Codex, headless."""

import json
import re
import tomllib
from pathlib import Path

from gates_app.agents.endings import Ending, Event, Outcome, ending_of_status
from gates_app.agents.process import Launch, run
from throughline_site.core import config

_CATALOGUE_SECONDS = 30
_PHRASES = {
    "hit your usage limit": Ending.USAGE_LIMIT,
    "at capacity": Ending.TRANSIENT,
    "high demand": Ending.TRANSIENT,
    "stream disconnected": Ending.TRANSIENT,
}


def models() -> list[str]:
    """Strongest first. Codex has no aliases, so the installed version is asked for its catalogue."""
    listing = run(Launch(["codex", "debug", "models", "--bundled"], Path.home(), {}), "", _CATALOGUE_SECONDS)
    try:
        offered = [model for model in json.loads(listing.output)["models"] if model["visibility"] == "list"]
        return [model["slug"] for model in sorted(offered, key=lambda model: model["priority"])]
    except (ValueError, KeyError, TypeError):
        return []


def is_same_model(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def as_reviewer(model: str, folder: Path, schema: Path) -> Launch:
    """Inside `folder` Codex would obey the branch and start its servers, so it starts beside the schema instead."""
    # The sandbox does not hold MCP servers, so the user's own are turned off too.
    servers = ", ".join(f"{json.dumps(name)} = {{enabled = false}}" for name in _users_servers())
    command = [
        *("codex", "exec", "--json", "--skip-git-repo-check", "-s", "read-only", "--output-schema", str(schema)),
        *("-c", 'approval_policy="never"', "-c", f"mcp_servers={{{servers}}}"),
        "--ignore-rules",  # a command that a rule allows runs outside the sandbox
        *([f"--model={model}"] if model else []),
        "-",
    ]
    return Launch(command, schema.parent, {})


def _users_servers() -> list[str]:
    try:
        return list(tomllib.loads((config.codex_home() / "config.toml").read_text("utf-8-sig")).get("mcp_servers", {}))
    except (OSError, ValueError):
        return []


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
