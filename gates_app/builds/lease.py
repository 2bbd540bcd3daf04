"""Starting a runner, and knowing whether one is alive. The lease is a file lock, which dies with its holder."""

import os
import sys
from datetime import timedelta

from django.db.models import F
from django.utils import timezone
from filelock import FileLock, Timeout

from gates_app.builds import processes, states
from gates_app.builds.halts import Cause, Halt
from gates_app.builds.ledger import caller_of
from gates_app.models import ACTIVE, Run, RunState
from throughline_site.core import config, jobs, team
from throughline_site.core.detaching import detach
from throughline_site.core.models import Queue

START_SECONDS, MOST_LAUNCHES = 5, 5


def lease_of(run: Run) -> FileLock:
    return FileLock(config.private_folder("locks") / f"run-{run.pk}.lock", thread_local=False)


def is_alive(run: Run) -> bool:
    if not run.is_here:
        return run.state == RunState.RUNNING and run.has_pulse
    try:
        with lease_of(run).acquire(timeout=0):
            return False
    except Timeout:
        return True


def runner_command(run_id: int) -> list[str]:
    return [sys.executable, "-P", "-m", "gates_app.builds", str(run_id)]


def launch_runner(run_id: int) -> None:
    """The job. A second runner for one run is harmless: it finds the lease taken, and leaves."""
    run = Run.here().filter(pk=run_id, state__in=ACTIVE).first()
    if run is None:
        return
    if run.launches >= MOST_LAUNCHES and not is_alive(run):
        states.halt(caller_of(run), run, Halt(Cause.RUNNER, f"Its runner died {run.launches} times without progress."))
        return
    Run.objects.filter(pk=run_id).update(heartbeat_at=timezone.now(), launches=F("launches") + 1)
    config.private_folder(*run.log_path.parent.relative_to(config.home()).parts)
    # It finds the team's addresses in the home. So git, gh and whatever else it starts cannot inherit them.
    team.remember()
    inherited = {name: value for name, value in os.environ.items() if name not in config.SECRETS}
    detach(runner_command(run_id), config.home(), inherited | config.pinned_environment(), run.log_path)


def request_runner(run: Run) -> int:
    return jobs.request(launch_runner, run.pk, queue=Queue.BUILDS, machine=run.machine)


def end_orphans(run_id: int) -> None:
    """Ends what a dead runner left. A live one ends its own."""
    if (run := Run.here().filter(pk=run_id).first()) and not is_alive(run):
        processes.end(processes.recorded(run.processes), grace=0)


def revive_runners(project_id: int | None = None) -> list[int]:
    """Asks for a runner for each run of this machine that should have one and has none. Gives the jobs."""
    now = timezone.now()
    wanted = Run.here().filter(Run.UNDER_WAY).exclude(resume_at__gt=now)
    silent = wanted.filter(heartbeat_at__lt=now - timedelta(seconds=START_SECONDS))
    return [request_runner(run) for run in silent if project_id in (None, run.project_id) and not is_alive(run)]
