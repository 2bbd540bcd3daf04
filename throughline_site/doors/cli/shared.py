"""Commands in a folder that has joined a shared server."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from throughline_site.core import projects
from throughline_site.core.local import LocalState
from throughline_site.core.operations import Operation
from throughline_site.core.refusals import Refusal

R = TypeVar("R")

# A Codex subagent has a thread of its own in its parent's session. Older versions name only the thread.
_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID")


def agents_session() -> str:
    """Of the client that runs this command, if one does."""
    return next(filter(None, map(os.environ.get, _SESSION_VARIABLES)), "")


def joined_here() -> LocalState | None:
    local = LocalState.holding(Path.cwd())
    return local if local and local.joined else None


def ask_there(local: LocalState, operation: Operation[..., R], /, **arguments: Any) -> R:
    """With the token's role, or inside an agent's session with the agent's."""
    from throughline_site.core.remote import Remote
    from throughline_site.workspace.link import ask

    origin = {"session": agents_session(), **local.place(Path.cwd())}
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
