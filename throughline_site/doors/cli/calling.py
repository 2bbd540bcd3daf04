"""How a command calls an operation: on this home's database, or on the shared server that its folder has joined."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from throughline_site.core import projects
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role
from throughline_site.core.clients import starter
from throughline_site.core.git import place_of
from throughline_site.core.local import LocalState
from throughline_site.core.models import Checkout
from throughline_site.core.operations import Operation
from throughline_site.core.refusals import Refusal
from throughline_site.core.running import announced_server
from throughline_site.doors.server.database import open_database
from throughline_site.workspace.design.following import follow_merges

R = TypeVar("R")
_AS_STORED = ("sync", "export")  # one reports what a merge changed, and the other writes nothing


def caller_here(operation: Operation[..., Any]) -> Caller:
    """With the project's records brought up to the last merge."""
    caller = _caller_of(operation)
    if not operation.machine_wide and operation.command not in _AS_STORED and follow_merges(caller.project_id):
        render_unless_served(caller)
    return caller


def _caller_of(operation: Operation[..., Any]) -> Caller:
    """Whoever can run a command is the owner. But clients let agents run the agent role's commands
    unasked, so inside an agent's session those get that role and no more.
    """
    open_database()
    project_id = EVERY_PROJECT if operation.machine_wide else projects.checkout_holding(Path.cwd()).project_id
    session = starter().session
    place: dict[str, Any] = place_of(Path.cwd())
    if session and operation.by is Role.AGENT and not operation.machine_wide:
        return Caller(project_id, Role.AGENT, "agent", "command", session, **place)
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        name = "owner"
    return Caller(project_id, Role.OWNER, name, "command", session, **place)


def render_unless_served(caller: Caller) -> None:
    if announced_server() is None:
        from throughline_site.workspace.scheduler import render_now

        render_now(Checkout.in_use().filter(project_id=caller.project_id))


def joined_here() -> LocalState | None:
    local = LocalState.holding(Path.cwd())
    return local if local and local.joined else None


def ask_there(local: LocalState, operation: Operation[..., R], /, **arguments: Any) -> R:
    """With the token's role, or inside an agent's session with the agent's."""
    from throughline_site.core.remote import Remote
    from throughline_site.workspace.link import ask

    origin = {"session": starter().session, **local.place(Path.cwd())}
    remote = Remote.of(local, "agent" if origin["session"] else "")
    return ask(remote, local.token("human"), operation, origin, **arguments)


def run_there(local: LocalState, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
    """Gives the result as plain values."""
    from throughline_site.workspace.link import Link
    from throughline_site.workspace.services.laptops import is_for_laptops, run_command

    if not is_for_laptops(operation):
        projects.refuse_if_joined(local)
    result = ask_there(local, run_command, name=operation.name, arguments=arguments).result
    if not operation.reads:
        with suppress(Refusal, OSError):  # the write has succeeded, and the files catch up
            Link(local).pull()
    return result
