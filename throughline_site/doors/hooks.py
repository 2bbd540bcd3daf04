"""What client hooks run. A hook never fails or stalls the agent: with nothing to say, it says nothing."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from sessions_app import marks
from throughline_site.core import config
from throughline_site.core.files import read_json_object
from throughline_site.core.git import find_repository
from throughline_site.core.local import (
    AFTER_EDIT,
    AFTER_EDIT_EVENT,
    HOOK_EVENTS,
    REPOSITORY_MARKER,
    STATUS_LINE,
    LocalState,
    own_command,
)
from throughline_site.core.running import announced_server

SERVER_SECONDS = 1
COMMAND_SECONDS = 4
MOST_CHARACTERS = 6000  # clients cut what is much longer
NAMES = (*HOOK_EVENTS, AFTER_EDIT, STATUS_LINE)

_READ_CONTEXT = b'{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"throughline://active-context"}}'


def main(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name not in NAMES:
        # Not exit status 2, with which a client blocks what the agent was doing.
        print(f"throughline hook takes one of: {', '.join(NAMES)}.", file=sys.stderr)
        return 0
    sent = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        _handle(name, _as_event(sent), has_own_line=len(arguments) > 1)
    except Exception as error:
        print(f"Throughline's hook failed ({error}); try `throughline doctor`.", file=sys.stderr)
    if name == STATUS_LINE and len(arguments) > 1:
        return _run_own_status_line(arguments[1], sent)
    return 0


def _as_event(sent: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(sent), dict):
            return event
    return {}


def _handle(name: str, event: dict[str, Any], *, has_own_line: bool) -> None:
    if name == STATUS_LINE:
        if not has_own_line:
            print(marks.plain_status_line(event))
        marks.note_status_line(event)
    elif name == "permission-request":
        marks.note_waiting(event)
    elif name == "session-end":
        marks.note_ended(event)
    elif name == AFTER_EDIT:
        _tell_agent(
            AFTER_EDIT_EVENT, "\n\n".join(filter(None, map(_check_edit, _edited_files(event))))[:MOST_CHARACTERS]
        )
    elif local := LocalState.holding(_folder_of(event)):
        _refresh_after_upgrade(local)
        _tell_agent(HOOK_EVENTS[name], _from_server(local) or _without_server(local))


def _folder_of(event: dict[str, Any]) -> Path:
    return Path(event["cwd"]) if isinstance(event.get("cwd"), str) else Path.cwd()


def _tell_agent(event_name: str, context: str) -> None:
    if context:
        print(json.dumps({"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": context}}))


def _edited_files(event: dict[str, Any]) -> list[Path]:
    match event.get("tool_input"):
        case {"file_path": str(name)}:
            names = [name]
        case {"command": str(patch)}:  # Codex's apply_patch
            names = re.findall(r"(?m)^\*\*\* (?:Add File|Update File|Move to): (.+?)\r?$", patch)
        case _:
            names = []
    return list(dict.fromkeys((_folder_of(event) / name).resolve() for name in names))


def _check_edit(path: Path) -> str:
    """Codex has one hook for all projects, so the project that holds the file says whether it wants this."""
    from gates_app.edit_checks import check_edited_file

    local = LocalState.holding(path.parent)
    if not (local and local.marker().get("format_on_edit")):
        return ""
    repository = find_repository(path.parent)
    return check_edited_file(path, repository.worktree if repository else local.root(), local.folder)


def _run_own_status_line(command: str, sent: bytes) -> int:
    """As Claude Code would have: the same input, and its output and exit status untouched."""
    import subprocess

    return subprocess.run(command, shell=True, input=sent).returncode


def _from_server(local: LocalState) -> str:
    with suppress(OSError, KeyError, TypeError):
        if server := announced_server():
            _, answer = server.call_mcp(local.token("agent"), _READ_CONTEXT, SERVER_SECONDS)
            return str(answer["result"]["contents"][0]["text"])
    return ""


def _without_server(local: LocalState) -> str:
    """The last render, unless the server died before it could render the last change."""
    saved = read_json_object(local.context_path)
    if not saved or _journal_moved(saved["project"], saved["through"]):
        _run(local, "render", "--context-only")
        saved = read_json_object(local.context_path)
    return str(saved.get("text", ""))


def _journal_moved(project_id: int, through: int) -> bool:
    import sqlite3

    later = "SELECT 1 FROM core_journalentry WHERE project_id = ? AND id > ? LIMIT 1"
    with suppress(sqlite3.Error):
        database = sqlite3.connect(f"{config.database_path().as_uri()}?mode=rw", uri=True, timeout=0.2)
        return database.execute(later, (project_id, through)).fetchone() is not None
    return False


def _refresh_after_upgrade(local: LocalState) -> None:
    """Either marker is enough: a pull can change one, and a new install the other."""
    marker = local.marker()
    committed = {} if marker.get("local_only") else read_json_object(local.root() / REPOSITORY_MARKER)
    versions = (marker.get("plugin_version_seen"), committed.get("plugin_version_applied", config.VERSION))
    if any(map(config.is_outdated, versions)):
        _run(local, "init", "--refresh")


def _run(local: LocalState, *arguments: str) -> None:
    import subprocess

    # Not killed when it is slow: it may be migrating, and the next session gains from its work.
    with suppress(OSError, subprocess.TimeoutExpired):
        silent = subprocess.DEVNULL
        command = [*own_command(), *arguments]
        subprocess.Popen(command, cwd=local.root(), stdin=silent, stdout=silent, stderr=silent).wait(COMMAND_SECONDS)
