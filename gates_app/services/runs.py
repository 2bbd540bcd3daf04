"""Operations that show a run, or stop it."""

from typing import Unpack

import msgspec

from gates_app.builds import states
from gates_app.builds.halts import Cause, Halt
from gates_app.builds.views import RunView, run_view
from gates_app.models import ACTIVE, Run, RunState
from throughline_site.core import jobs
from throughline_site.core.arguments import Name
from throughline_site.core.callers import Caller, Role
from throughline_site.core.markdown import Markdown
from throughline_site.core.models import Queue
from throughline_site.core.operations import operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.refusals import WrongState


class Progress(msgspec.Struct):
    run: RunView | None


@operation(by=Role.AGENT, reads=True, route="GET build-status", command="status")
def get_build_status(caller: Caller, id: Name | None = None) -> Progress:
    """Show the active run, or else the latest: its packages, their gates, and why it stopped."""
    run = Run.find(caller, id) if id else Run.current(caller.project_id)
    return Progress(run_view(run) if run else None)


@operation(by=Role.AGENT, reads=True, route="GET runs", command="run list")
def list_runs(caller: Caller, **paging: Unpack[Paging]) -> Page[RunView]:
    """List the project's runs, oldest first."""
    runs = Run.of(caller.project_id).prefetch_related("builds__package", "builds__verdicts", "learnings")
    return paginate(runs, ("id",), run_view, **paging)


@operation(by=Role.AGENT, reads=True, route="GET build-report", command="run report")
def get_build_report(caller: Caller, id: Name | None = None) -> Markdown:
    """Show a run's report: files, lines, scope, verdicts, tokens and the merge plan."""
    from gates_app.builds.report import run_report

    return Markdown(run_report(Run.find(caller, id)))


@operation(by=Role.HUMAN, route="POST runs/pause", command="run pause", form=True)
def pause_build(caller: Caller, id: Name | None = None) -> RunView:
    """Stop the run until it is resumed. Commits and cleared gates are kept."""
    run = _active(caller, id, "paused")
    states.pause(caller, run, Cause.PAUSED, f"Paused by {caller.name}.")
    return run_view(run)


@operation(by=Role.HUMAN, route="POST runs/cancel", command="run cancel", form=True)
def cancel_build(caller: Caller, id: Name | None = None) -> RunView:
    """End the run and all that it started. Its branches are kept."""
    from gates_app.builds import lease

    run = _active(caller, id, "cancelled")
    states.halt(caller, run, Halt(Cause.CANCELLED, f"Cancelled by {caller.name}."))
    if run.is_here:
        lease.end_orphans(run.pk)
    else:
        jobs.request(lease.end_orphans, run.pk, queue=Queue.BUILDS, machine=run.machine)
    return run_view(run)


def _active(caller: Caller, id: str | None, purpose: str) -> Run:
    run = Run.find(caller, id)
    if RunState(run.state) not in ACTIVE:
        raise WrongState(f"The {run} is {run.state}, so it cannot be {purpose}; `throughline build` starts another.")
    return run
