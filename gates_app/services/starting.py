"""Operations that lead to commands being run: approving them, and starting or resuming a run."""

from typing import Annotated

from django.db import transaction
from msgspec import Meta

from gates_app.builds import states
from gates_app.builds.consent import Commands, approve, commands_here, commands_of, require_approval
from gates_app.builds.halts import Cause
from gates_app.builds.machines import a_builder, the_runs_own, the_submitters
from gates_app.builds.queue import Plan, Queue, refuse_second_run
from gates_app.builds.views import RunView, run_view
from gates_app.models import Mode, Run, RunState
from throughline_site.core import branches
from throughline_site.core.arguments import Glob, Name, Names, Number, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Checkout
from throughline_site.core.operations import operation
from throughline_site.core.refusals import Conflict, Invalid, WrongState


@operation(by=Role.HUMAN, reads=True, on=a_builder, route="POST build-plan")
def plan_build(
    caller: Caller, ids: Names | None = None, combined: bool = False, parallel: bool = False, rebuild: bool = False
) -> Plan:
    """Show what a build would take and run, and what stands in its way. Nothing is started."""
    return Queue(caller, ids or [], _mode(combined, parallel), rebuild=rebuild).plan()


@operation(by=Role.OWNER, atomic=False, runs_commands=True, on=a_builder, form=True)
def approve_commands(caller: Caller, digest: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]) -> Commands:
    """Allow builds to run the commands that were shown with this digest."""
    commands = commands_here(caller.project_id)
    if commands.digest != digest:
        raise Conflict("The commands have changed since they were shown; read them again, then approve those.")
    approve(caller, commands)
    return commands


@operation(by=Role.HUMAN, atomic=False, runs_commands=True, on=a_builder, route="POST runs", form=True)
def start_build(
    caller: Caller,
    ids: Names | None = None,
    combined: bool = False,
    parallel: bool = False,
    rebuild: bool = False,
    max_tokens: Number | None = None,
    max_minutes: Number | None = None,
) -> RunView:
    """Build these packages, or the first 50 that are ready, in a detached run."""
    queue = Queue(caller, ids or [], _mode(combined, parallel), rebuild=rebuild)
    return run_view(queue.start(max_tokens=max_tokens, max_minutes=max_minutes))


@operation(
    by=Role.AGENT,
    atomic=False,
    runs_commands=True,
    asked_tool=True,
    on=the_submitters,
    route="POST packages/{id}/submit",
)
def submit_branch(caller: Caller, id: Name, branch: Glob) -> RunView:
    """Run the gates on a committed branch that builds this package. See `throughline status` for verdicts."""
    return run_view(Queue(caller, [id], Mode.SUBMITTED, submitted=branch).start())


@operation(by=Role.HUMAN, atomic=False, runs_commands=True, on=the_runs_own, route="POST runs/resume", form=True)
def resume_build(
    caller: Caller, id: Name | None = None, max_tokens: Number | None = None, max_minutes: Number | None = None
) -> RunView:
    """Go on with a paused or halted run. After a halt, it takes in the integration branch and revised designs."""
    from gates_app.builds import lease, revisions

    root = Checkout.home_of(caller.project_id).root
    integration, run = branches.integration(root), Run.find(caller, id)
    commands, briefings = commands_of(root, integration), revisions.reread(run, integration)
    with transaction.atomic():
        run.refresh_from_db()
        if run.state == RunState.DONE or run.halt_cause == Cause.CANCELLED:
            raise WrongState(f"The {run} is {run.halt_cause or run.state}; `throughline build` starts another.")
        if run.state == RunState.RUNNING and lease.is_alive(run):
            raise WrongState(f"The {run} is running; `throughline status --follow` watches it.")
        refuse_second_run(caller.project_id, besides=run)
        require_approval(caller.project_id, commands)
        # A halt is often mended in throughline.toml, so the run takes the settings as they now stand.
        caps = given(max_tokens=max_tokens, max_minutes=max_minutes)
        run.change(
            caller, checks=commands.checks, agents=commands.agents, session=caller.session or run.session, **caps
        )
        revisions.take_in(caller, run, integration, briefings)
        states.requeue(caller, run)
        lease.request_runner(run)
    return run_view(run)


def _mode(combined: bool, parallel: bool) -> Mode:
    if combined and parallel:
        raise Invalid("A build is combined or parallel, not both; choose one.")
    return Mode.COMBINED if combined else Mode.PARALLEL if parallel else Mode.STACKED
