"""Operations that follow the thread, from code to requirement and back."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from decisions_app.models import Mirror
from throughline_site.core.arguments import CONTROL, rule
from throughline_site.core.callers import Caller, Role
from throughline_site.core.git import Repository, find_repository
from throughline_site.core.models import Checkout
from throughline_site.core.operations import BOTH, operation
from throughline_site.core.placing import a_checkout
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.thread.views import Trace, Why

Place = Annotated[str, Meta(max_length=4096, pattern=rule(rf"^[^{CONTROL}]+(?!\n)$", "must be PATH or PATH:LINE"))]


@operation(by=Role.AGENT, reads=True, on=a_checkout, tool_for=BOTH, route="GET why", command="why")
def why(caller: Caller, path: Place) -> Why:
    """What led to PATH[:LINE]: package, requirement, decisions."""
    from throughline_site.workspace.thread.blame import blame
    from throughline_site.workspace.thread.why import explain

    repository = _worktree_for(caller, Path(path))
    if caller.worktree and not Path(path).is_relative_to(repository.worktree):  # it may call from another machine
        path = path.removeprefix(f"{caller.worktree}/")
    found = blame(repository, path)
    found.notes += _catch_up(caller.project_id)
    return explain(caller.project_id, found)


@operation(by=Role.AGENT, reads=True, on=a_checkout, route="GET trace", command="trace")
def trace(caller: Caller) -> Trace:
    """Show each requirement's packages, decisions, sessions, commits and evidence, and where its thread breaks."""
    from throughline_site.workspace.thread.matrix import every_thread

    problems = _catch_up(caller.project_id)
    mirror = Mirror.objects.filter(project=caller.project_id).first() or Mirror()
    errors = mirror.errors
    notes = [f"The documents have errors ({errors}), so this may be incomplete; `throughline sync` and `lint` say why."]
    return Trace(mirror.commit, every_thread(caller.project_id), notes * bool(errors) + problems)


def _catch_up(project_id: int) -> list[str]:
    """The answer must not depend on whether a server has been watching."""
    from throughline_site.workspace.design.sync import sync_project
    from throughline_site.workspace.thread.sweep import sweep_project

    sync_project(project_id)
    return sweep_project(project_id)


def _worktree_for(caller: Caller, path: Path) -> Repository:
    """The one that holds an absolute path, or else the caller's, but only ever one of the project's own."""
    ours = set(Checkout.in_use().filter(project=caller.project_id).values_list("identity", flat=True))
    for folder in (path.parent, Path(caller.worktree)):
        with suppress(OSError, RuntimeError):  # unreadable, or a loop of links
            if folder.is_absolute() and (found := find_repository(folder.resolve())) and str(found.identity) in ours:
                return found
    root = Checkout.home_of(caller.project_id).root
    if found := find_repository(root):
        return found
    raise Invalid(f"{root} is not a git repository, so its files have no history; run `git init` there.")
