"""Claude Code, headless."""

import json
import os
import re
from pathlib import Path

from gates_app.agents.endings import Ending, Event, Outcome, Progress, ending_of_status
from gates_app.agents.jobs import Job
from gates_app.agents.process import Launch, ask_client
from throughline_site.core import config

_READING = "Read,Grep,Glob"
_TOOLS = {"reviewer": _READING, "verifier": f"{_READING},Bash", "author": f"{_READING},Bash,Edit,Write,NotebookEdit"}
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"  # a key in these serves a gateway, though the client calls that signed out
_COUNTED = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


def models() -> list[str]:
    """Strongest first. The client resolves these aliases, so they do not age."""
    return ["opus", "sonnet"]


def is_same_model(one: str, other: str) -> bool:
    """An alias is part of the full name: opus, claude-opus-5-6, and either with [1m]."""
    one, other = (name.lower().partition("[")[0] for name in (one, other))
    return one in other or other in one


def cheaper_model() -> str:
    return "haiku"


def sign_in_needed() -> str:
    """The command that signs in, if the client says that it has no sign-in, key or other provider."""
    settings = own_folder() / "settings.json"
    if os.environ.get(_HEADERS) or (settings.is_file() and _HEADERS.encode() in settings.read_bytes()):
        return ""
    is_signed_out = re.search(r'"loggedIn":\s*false', ask_client("claude", "auth", "status").output)
    return "claude auth login" if is_signed_out else ""


def own_folder() -> Path:
    return config.claude_dir()


def launch(job: Job, model: str, schema: Path) -> Launch:
    command = [
        *("claude", "-p", "--output-format", "stream-json", "--verbose"),
        # The branch's instructions, skills, hooks and servers stay out. The user's settings may hold the sign-in.
        *("--setting-sources", "user", "--strict-mcp-config", "--settings", '{"disableAllHooks": true}'),
        *("--permission-mode", "acceptEdits" if job.role == "author" else "dontAsk"),
        *("--tools", _TOOLS[job.role], "--json-schema", schema.read_text()),
        *(["--allowedTools", "Bash,mcp__throughline"] if job.role != "reviewer" else []),
        *([f"--add-dir={job.reading}"] if job.reading else []),
        *([f"--model={model}"] if model else []),
    ]
    if job.mcp_server:  # in a file, since any user can read a command line
        server = ({"type": "http"} if "url" in job.mcp_server else {}) | job.mcp_server
        (servers := schema.with_name("mcp.json")).write_text(json.dumps({"mcpServers": {"throughline": server}}))
        command.append(f"--mcp-config={servers}")
    # Otherwise an @path anywhere in the prompt attaches that file. Memory would pass from author to reviewer.
    variables = {"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
    return Launch(command, job.folder, variables)


def progress(event: Event) -> Progress:
    if event.get("type") == "system" and event.get("subtype") == "init":
        return Progress(session_id=event["session_id"])
    if event.get("type") == "result":
        return Progress(tokens=sum(event.get("usage", {}).get(name) or 0 for name in _COUNTED))
    blocks = event["message"]["content"] if event.get("type") == "assistant" else []
    notes = (
        block.get("text") or f"{block.get('name', '')} {block.get('input', {}).get('file_path', '')}".strip()
        for block in blocks
    )
    return Progress("\n".join(notes), commands=sum(block.get("name") == "Bash" for block in blocks))


def resets_at(events: list[Event]) -> int | None:
    limits = (event.get("rate_limit_info", {}) for event in reversed(events))
    return next((limit.get("resetsAt") for limit in limits if limit.get("status") == "rejected"), None)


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
    if ending is Ending.FAILED and re.search(r"connect|timed out", said, re.IGNORECASE):  # no status came at all
        ending = Ending.TRANSIENT
    is_spent = any(event.get("rate_limit_info", {}).get("status") == "rejected" for event in events)
    return Outcome(Ending.USAGE_LIMIT if ending is Ending.RATE_LIMIT and is_spent else ending, said)
