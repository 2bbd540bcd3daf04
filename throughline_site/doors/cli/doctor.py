"""Tries each link in the way that its client would use it."""

import json
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from django.db import DatabaseError, connection

from sessions_app.indexer import Indexer
from sessions_app.models import Session, Source
from throughline_site.core import branches, config, databases, jobs, projects, team
from throughline_site.core.files import read_json_object
from throughline_site.core.local import AFTER_TOOL, LocalState
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Refusal
from throughline_site.core.running import log_path
from throughline_site.doors.cli.setup import setup_of
from throughline_site.doors.server import control
from throughline_site.doors.server.database import open_database
from throughline_site.workspace.render import render_checkout
from throughline_site.workspace.scheduler import render_now
from throughline_site.workspace.wiring import clients

PROBE_SECONDS, MOST_PROBLEMS = 30, 20
RUN_INIT = "run `throughline init`"


class Finding(NamedTuple):
    link: str
    status: Literal["ok", "note", "fail"]
    detail: str
    mend: str = ""


def examine(folder: Path) -> Iterator[Finding]:
    yield (database := _database())
    if database.status == "fail":
        return
    yield _git()
    yield from _redis()
    yield from _generated_files()
    yield from _transcripts()
    try:
        if not (local := projects.local_state_of(folder)).joined:
            projects.checkout_holding(folder)
    except Refusal:
        yield Finding("project", "fail", f"{folder} is not in a project", f"{RUN_INIT} in the repository")
        return
    if local.joined:
        yield from _shared_server(local)
    yield from _wiring(folder)
    yield _hook(local)
    yield _tool_hook(local)
    yield from _server_and_relay(local)
    yield _claude_trust(local)
    yield _codex_trust(local)


def _database() -> Finding:
    name = databases.name()
    try:
        open_database()
        with connection.cursor() as cursor:
            verdict = cursor.execute("SELECT 'ok'" if team.services() else "PRAGMA quick_check").fetchone()[0]
    except (DatabaseError, OSError, Refusal) as error:
        verdict = str(error).partition("\n")[0]
    if verdict == "ok":
        return Finding("database", "ok", name)
    remedy = f"check {team.DATABASE_URL}" if team.services() else "check its permissions and free space"
    return Finding("database", "fail", f"{name}: {verdict}", f"{remedy}, or use `throughline restore`")


def _git() -> Finding:
    if problem := branches.unfit_git():
        return Finding("git", "fail", *problem.rstrip(".").split("; "))
    version = ".".join(map(str, branches.git_version()))
    if branches.git_version() < (2, 38):  # merge-tree --write-tree
        return Finding("git", "note", f"{version} cannot tell that a build was squashed or rebased", "install git 2.38")
    return Finding("git", "ok", version)


def _redis() -> Iterator[Finding]:
    if team.redis_answers():
        yield Finding("redis", "ok", "it answers")
    elif team.services():
        yield Finding("redis", "fail", "it does not answer, so files and pages lag", f"check {team.REDIS_URL}")


def _generated_files() -> Iterator[Finding]:
    render_now(Checkout.in_use())
    for checkout in Checkout.in_use().select_related("project"):
        link = f"generated files of {checkout.project}"
        if failed := jobs.jobs_of(render_checkout, checkout.pk).exclude(error="").first():
            moved = f"run `throughline init --project {checkout.project}` where it is now"
            moved += f", or `throughline init --undo {checkout.identity}` to let it go"
            writable = f"make {checkout.docs} a folder that you can write to; it then heals by itself"
            yield Finding(link, "fail", failed.error, writable if checkout.root.is_dir() else moved)
        else:
            yield Finding(link, "ok", str(checkout.docs))


def _transcripts() -> Iterator[Finding]:
    problems = [*Indexer().index_all(), *Source.here().exclude(problem="").values_list("problem", flat=True)]
    skipped = Session.here().filter(skipped_lines__gt=0).count()
    detail = f"{Session.here().count():,} sessions indexed" + f"; {skipped:,} have lines that are not JSON" * bool(
        skipped
    )
    yield Finding("transcripts", "ok", detail)
    for problem in problems[:MOST_PROBLEMS]:
        yield Finding("not indexed", "note", problem, "make the file readable, or remove it")
    if len(problems) > MOST_PROBLEMS:
        yield Finding(
            "not indexed", "note", f"{len(problems) - MOST_PROBLEMS:,} more; the admin lists them under Sources"
        )


def _shared_server(local: LocalState) -> Iterator[Finding]:
    from throughline_site.workspace.link import Link

    try:
        Link(local).push()
        receipt = Link(local).push()  # a new link asks for all that the server has
        Link(local).pull()
    except (Refusal, OSError) as error:
        yield Finding("shared server", "fail", str(error), "hooks use their last copy until then, and all catches up")
        return
    if receipt:
        about = f"{local.joined['url']}: {receipt.project}, with {receipt.count:,} of this folder's sessions"
        yield Finding("shared server", "ok", about)
        if receipt.version != config.VERSION:
            yield Finding("version", "note", f"the server has {receipt.version}", "install the same one here")
        yield from (Finding("not shared", "note", problem) for problem in receipt.problems[:MOST_PROBLEMS])


def _wiring(folder: Path) -> Iterator[Finding]:
    outdated: dict[str, list[Path]] = {}
    current: dict[str, list[Path]] = {}
    for change in setup_of(folder).changes():
        link, path = change.file.purpose, change.file.path
        if change.problem:
            yield Finding(link, "fail", f"{path}: {change.problem}", f"correct that, then {RUN_INIT}")
        elif change.kept_because:
            yield Finding(link, "note", f"{path}: {change.kept_because}")
        else:
            (outdated if change.is_needed else current).setdefault(link, []).append(path)
    for link, paths in (current | outdated).items():
        if link in outdated:
            yield Finding(link, "fail", f"missing or out of date in {os.path.commonpath(paths)}", RUN_INIT)
        else:
            yield Finding(link, "ok", os.path.commonpath(paths))


def _hook(local: LocalState) -> Finding:
    event = json.dumps({"cwd": str(local.root())})
    done = subprocess.run(
        clients.hook_command("session-start"), shell=True, input=event, capture_output=True, text=True
    )
    if "additionalContext" in done.stdout:
        return Finding("hook", "ok", "it prints the active context")
    return Finding("hook", "fail", done.stderr.strip() or "it prints nothing", RUN_INIT)


def _tool_hook(local: LocalState) -> Finding:
    event = json.dumps({"cwd": str(local.root()), "tool_name": "Read", "tool_input": {"file_path": "README.md"}})
    done = subprocess.run(clients.hook_command(AFTER_TOOL), shell=True, input=event, capture_output=True, text=True)
    guide = read_json_object(local.guide_path)
    if done.returncode or done.stderr.strip() or "decisions" not in guide:
        return Finding("file hook", "fail", done.stderr.strip() or "it has no copy of the decisions", RUN_INIT)
    return Finding("file hook", "ok", f"decisions that govern paths: {len(guide['decisions']):,}")


def _server_and_relay(local: LocalState) -> Iterator[Finding]:
    server = control.current_server()
    if server is None:
        yield Finding("server", "note", "not running; the relay starts it when a client needs it")
    elif server.is_healthy():
        yield Finding("server", "ok", f"{server.url}, version {server.version}")
    else:
        yield Finding("server", "fail", f"process {server.pid} does not answer", "run `throughline restart`")
        return
    relay = clients.relay_definition()
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_context"}}
    result = _ask([relay["command"], *relay["args"]], local.root(), [call]) or {}
    if result.get("structuredContent"):
        yield Finding("relay", "ok", "a tool call reaches the server")
    else:
        detail = result["content"][0]["text"] if result else "it gave no answer"
        yield Finding("relay", "fail", detail, f"do as that says; the server's log is {log_path()}")
    with control.exclusive_start():
        if server is None and not local.joined and (started := control.current_server()) and started.on_demand:
            control.stop(started)


def _claude_trust(local: LocalState) -> Finding:
    known = read_json_object(config.claude_state_path()).get("projects")
    for folder in (local.root(), *local.root().parents):
        match known.get(folder.as_posix()) if isinstance(known, dict) else None:
            case {"hasTrustDialogAccepted": True}:
                return Finding("Claude Code", "ok", "it trusts this folder")
    return Finding("Claude Code", "note", "it has not been told to trust this folder", "start `claude` here and accept")


def _codex_trust(local: LocalState) -> Finding:
    if not (codex := shutil.which("codex")):
        return Finding("Codex", "note", "not on PATH, so its trust in the hooks is unknown")
    hello = {"clientInfo": {"name": "throughline", "version": config.VERSION}}
    messages: list[dict[str, Any]] = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "initialized"},
        {"id": 1, "method": "hooks/list", "params": {"cwds": [str(local.root())]}},
    ]
    if not (result := _ask([codex, "app-server"], local.root(), messages)):
        return Finding("Codex", "note", "it did not list its hooks", "upgrade Codex")
    hooks = [hook for folder in result["data"] for hook in folder["hooks"] if "THROUGHLINE_HOME" in str(hook)]
    if hooks and all(hook["trustStatus"] == "trusted" for hook in hooks):
        return Finding("Codex", "ok", "it trusts the hooks")
    return Finding("Codex", "note", "it skips the hooks until you trust them", "start `codex` here and accept them")


def _ask(command: list[str], folder: Path, messages: list[dict[str, Any]]) -> Any:
    """Send JSON-RPC lines to a program, and give the result of the last."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    ) as program:
        assert program.stdin
        assert program.stdout
        watchdog = threading.Timer(PROBE_SECONDS, program.terminate)
        watchdog.start()
        try:
            program.stdin.write("".join(json.dumps(message) + "\n" for message in messages))
            program.stdin.flush()
            answers = map(json.loads, program.stdout)
            return next((one.get("result") for one in answers if one.get("id") == messages[-1]["id"]), None)
        except (OSError, ValueError):
            return None
        finally:
            watchdog.cancel()
            program.terminate()
