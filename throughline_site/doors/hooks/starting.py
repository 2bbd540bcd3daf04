"""The active context, for a session or a subagent that starts."""

import os
from contextlib import suppress
from types import SimpleNamespace

from sessions_app import marks
from throughline_site.core import config, relays, team
from throughline_site.core.clients import CLAUDE_SESSION
from throughline_site.core.files import read_json_object
from throughline_site.core.local import REPOSITORY_MARKER, LocalState, has_expired, own_command
from throughline_site.core.running import is_locked
from throughline_site.doors.hooks import memory
from throughline_site.doors.hooks.events import Event, folder_of, text_in
from throughline_site.doors.hooks.server import server_of
from throughline_site.workspace.leads import own_among

SERVER_SECONDS = 1
COMMAND_SECONDS = 4

_READ_CONTEXT = b'{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"throughline://active-context"}}'


def context_for(event: Event, *, is_subagent: bool) -> str:
    if not (local := LocalState.holding(folder_of(event))):
        return ""
    _refresh_after_upgrade(local)
    origin = {"session": text_in(event, "session_id"), **local.place(folder_of(event).resolve())}
    if not is_subagent:
        _note_start(local, event, origin["session"])
    return _from_server(local, origin) or _without_server(local, origin)


def _note_start(local: LocalState, event: Event, session: str) -> None:
    if event.get("source") in ("compact", "clear"):
        memory.Told(local, event).forget()
        return
    memory.drop_old(local)
    if session and session != os.environ.get(CLAUDE_SESSION) and (pid := marks.client_pid()):
        with suppress(OSError):
            relays.note_client(session, pid)


def _from_server(local: LocalState, origin: dict[str, str]) -> str:
    with suppress(OSError, KeyError, TypeError):
        if server := server_of(local):
            _, answer = server.call_mcp(local.token("agent"), _READ_CONTEXT, SERVER_SECONDS, **origin)
            return str(answer["result"]["contents"][0]["text"])
    return ""


def _without_server(local: LocalState, origin: dict[str, str]) -> str:
    """The last render, unless a decision has fallen due since, or the server died before it could render."""
    saved = read_json_object(local.context_path)
    if not local.joined and (not saved or _journal_moved(saved["project"], saved["through"]) or has_expired(saved)):
        _run(local, "render", "--context-only")
        saved = read_json_object(local.context_path)
    leads = [SimpleNamespace(**one) for one in saved.get("leads", [])]
    if found := own_among(leads, origin["session"], origin.get("worktree", ""), relays.liveness):
        return str(saved["head"] + found[1] + found[0].text + saved["rest"])
    return str(saved.get("text", ""))


def _journal_moved(project_id: int, through: int) -> bool:
    if team.record_path().exists():  # only Django can ask a team's database, and a worker keeps the render fresh
        return not is_locked(config.home() / "locks/duties.lock")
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
