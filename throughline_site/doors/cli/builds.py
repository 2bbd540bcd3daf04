"""`build` and `status`, and the commands of `run` that ask a question or start a runner."""

import sys
import time
from typing import Any

import click
import msgspec

from gates_app.builds.consent import commands_here, is_approved
from gates_app.builds.machines import a_builder
from gates_app.builds.views import RunView
from gates_app.models import ACTIVE, Run, RunState
from gates_app.services.runs import Progress, get_build_status
from gates_app.services.starting import approve_commands, plan_build, resume_build, start_build
from throughline_site.core import errands, jobs
from throughline_site.core.callers import Caller
from throughline_site.core.local import LocalState
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Conflict, Invalid
from throughline_site.doors.cli import output
from throughline_site.doors.cli.build_output import commands_text, plan_text, progress_text, run_text
from throughline_site.doors.cli.calling import caller_here, joined_here, render_unless_served, run_there
from throughline_site.workspace.services.design import sync_documents

POLL_SECONDS, LAPTOP_POLL_SECONDS = 0.2, 2
_yes = click.option("--yes", is_flag=True, help="Approve the project's commands as they now stand.")


@output.with_json_option
@click.command()
@click.argument("ids", nargs=-1)
@_yes
@click.option("--wait", is_flag=True, help="Follow the run until it ends. Ctrl-C leaves it running.")
@click.option("--combined", is_flag=True, help="One branch and one pull request for all.")
@click.option("--parallel", is_flag=True, help="Side by side, for packages whose files do not meet.")
@click.option("--rebuild", is_flag=True, help="Also take packages that are built on an unmerged branch.")
@click.option("--recover", is_flag=True, help="Go on with the latest run, although it halted.")
@click.option("--dry-run", is_flag=True, help="Show what would run, and start nothing.")
@click.option("--max-tokens", type=int, help="Halt once the agents have used this many.")
@click.option("--max-minutes", type=int, help="Halt after running this long.")
def build(
    ids: tuple[str, ...], yes: bool, wait: bool, recover: bool, dry_run: bool, as_json: bool, **options: Any
) -> None:
    """Build ready packages in a detached, gated run, or resume one."""
    from gates_app.builds.lease import is_alive

    caller = caller_here(start_build)
    caps = {name: options.pop(name) for name in ("max_tokens", "max_minutes")}
    sync_documents(caller)
    if dry_run:
        plan = plan_build(caller, list(ids), **options)
        output.report(plan, plan_text(msgspec.to_builtins(plan)), as_json=as_json)
        sys.exit(bool(plan.problems))
    run = Run.current(caller.project_id)
    if run and (recover or run.state in ACTIVE):
        if not {*ids} <= {*run.builds.values_list("package__key", flat=True)}:
            raise Conflict(f"The {run} is {run.state}, with other packages; resume it, or `throughline run cancel` it.")
        if not (wait and run.state == RunState.RUNNING and is_alive(run)):
            _ask_for_approval(caller, yes=yes)
            resume_build(caller, run.key, **caps)
    elif recover:
        raise Invalid("There is no run to recover; leave out --recover to start one.")
    else:
        _ask_for_approval(caller, yes=yes, ids=list(ids), **options)
        start_build(caller, list(ids), **options, **caps)
    _launch(caller)
    _show(caller, None, follow=wait, as_json=as_json, revive=True)


@output.with_json_option
@click.command()
@click.option("--id", help="An earlier run.")
@click.option("--follow", is_flag=True, help="Show each change until the run ends.")
@click.option("--max-seconds", type=click.FloatRange(0), default=float("inf"), help="Stop following after this long.")
def status(id: str | None, follow: bool, max_seconds: float, as_json: bool) -> None:
    """Show the build: its packages, their gates, and why it stopped."""
    _show(joined_here() or caller_here(get_build_status), id, follow=follow, as_json=as_json, seconds=max_seconds)


@click.command()
@_yes
def approve(yes: bool) -> None:
    """Allow builds to run the project's commands, as they now stand."""
    if not _ask_for_approval(caller_here(approve_commands), yes=yes):
        raise Invalid("Nothing was approved; read the commands with `throughline build --dry-run`, then give --yes.")
    output.say("The commands are approved.")


@output.with_json_option
@click.command()
def resume(as_json: bool) -> None:
    """Go on with a paused or halted run, from where it stopped."""
    caller = caller_here(resume_build)
    sync_documents(caller)
    resume_build(caller)
    _launch(caller)
    _show(caller, None, follow=False, as_json=as_json)


def _ask_for_approval(caller: Caller, *, yes: bool, **queue: Any) -> bool:
    commands = errands.call(a_builder(caller, {}), commands_here, caller.project_id)
    if is_approved(caller.project_id, commands):
        return True
    if yes or sys.stdin.isatty():
        plan = plan_build(caller, **queue)
        click.echo(printable(f"Builds will run:\n{commands_text(msgspec.to_builtins(plan))}"), err=True)
        if yes or click.confirm("Approve these?", err=True):
            approve_commands(caller, plan.commands.digest)
            return True
    return False


def _launch(caller: Caller) -> None:
    """Does the job here, since there may be no server. If a server took it first, there is nothing to do."""
    from gates_app.builds.lease import launch_runner

    for job in jobs.jobs_of(launch_runner, Run.find(caller, None).pk):
        jobs.run(job.pk)
    render_unless_served(caller)


def _show(
    asker: Caller | LocalState,
    id: str | None,
    *,
    follow: bool,
    as_json: bool,
    seconds: float = float("inf"),
    revive: bool = False,
) -> None:
    from gates_app.builds.lease import revive_runners

    deadline, shown = time.monotonic() + seconds, None
    while (run := _run_for(asker, id)) and follow and _goes_on(run) and time.monotonic() < deadline:
        id = run.id
        now = run.state, [(one.status, one.stage, one.commit) for one in run.packages]
        if now != shown and not as_json:
            click.clear()
            # A pipe keeps all that it is sent, and an agent that follows a run reads it all.
            output.say((run_text if sys.stdout.isatty() else progress_text)(msgspec.to_builtins(run)))
        shown = now
        for job in revive_runners(asker.project_id) if revive and isinstance(asker, Caller) else ():
            jobs.run(job)
        time.sleep(POLL_SECONDS if isinstance(asker, Caller) else LAPTOP_POLL_SECONDS)
    if shown and isinstance(asker, Caller):
        render_unless_served(asker)
    if shown and not as_json:
        click.clear()
    output.report({"run": run}, run_text(msgspec.to_builtins(run)), as_json=as_json)
    sys.exit(run is not None and run.state == RunState.HALTED)


def _run_for(asker: Caller | LocalState, id: str | None) -> RunView | None:
    if isinstance(asker, Caller):
        return get_build_status(asker, id).run
    return msgspec.convert(run_there(asker, get_build_status, {"id": id}), Progress).run


def _goes_on(run: RunView) -> bool:
    return run.state in (RunState.QUEUED, RunState.RUNNING) or run.resume_at is not None
