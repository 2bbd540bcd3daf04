"""Claude Code, headless."""

import json
from pathlib import Path

from gates_app.agents.endings import Ending, Event, Outcome, ending_of_status
from gates_app.agents.process import Launch


def models() -> list[str]:
    """Strongest first. The client resolves these aliases, so they do not age."""
    return ["opus", "sonnet"]


def is_same_model(one: str, other: str) -> bool:
    """An alias is part of the full name: opus, claude-opus-5-6, and either with [1m]."""
    one, other = (name.lower().partition("[")[0] for name in (one, other))
    return one in other or other in one


def as_reviewer(model: str, folder: Path, schema: Path) -> Launch:
    command = [
        *("claude", "-p", "--output-format", "stream-json", "--verbose"),
        # The branch's instructions, skills, hooks and servers stay out. The user's settings may hold the sign-in.
        *("--setting-sources", "user", "--strict-mcp-config", "--settings", '{"disableAllHooks": true}'),
        *("--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob", "--json-schema", schema.read_text()),
        *([f"--model={model}"] if model else []),
    ]
    # Otherwise an @path anywhere in the prompt attaches that file. Memory is the author's to write.
    return Launch(command, folder, {"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"})


def outcome(events: list[Event]) -> Outcome | None:
    result = next((event for event in reversed(events) if event.get("type") == "result"), None)
    if result is None:
        return None
    if result.get("is_error") is False:  # the subtype says "success" after API errors too
        return Outcome(Ending.DONE, json.dumps(result.get("structured_output")))
    said = str(result.get("result") or "; ".join(map(str, result.get("errors", []))))
    if result.get("subtype") == "error_max_structured_output_retries":
        return Outcome(Ending.NO_VERDICT, said)
    ending = ending_of_status(result.get("api_error_status"))
    is_spent = any(event.get("rate_limit_info", {}).get("status") == "rejected" for event in events)
    return Outcome(Ending.USAGE_LIMIT if ending is Ending.RATE_LIMIT and is_spent else ending, said)
