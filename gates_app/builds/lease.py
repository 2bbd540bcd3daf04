"""Starting a runner, and knowing whether one is alive. The lease is a file lock, which dies with its holder."""

import os
import subprocess
import sys
import threading
from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone
from filelock import FileLock, Timeout

from gates_app.builds import states
from gates_app.builds.halts import Cause, Halt
from gates_app.builds.ledger import caller_of
from gates_app.models import ACTIVE, Run, RunState
from throughline_site.core import config, jobs

START_SECONDS, MOST_LAUNCHES = 5, 5


def lease_of(run: Run) -> FileLock:
    return FileLock(config.private_folder("locks") / f"run-{run.pk}.lock", thread_local=False)


def is_alive(run: Run) -> bool:
    try:
        with lease_of(run).acquire(timeout=0):
            return False
    except Timeout:
        return True


def runner_command(run_id: int) -> list[str]:
    return [sys.executable, "-P", "-m", "gates_app.builds", str(run_id)]


def launch_runner(run_id: int) -> None:
    """The job. A second runner for one run is harmless: it finds the lease taken, and leaves."""
    run = Run.objects.get(pk=run_id)
    if run.state not in ACTIVE:
        return
    if run.launches >= MOST_LAUNCHES and not is_alive(run):
        states.halt(caller_of(run), run, Halt(Cause.RUNNER, f"Its runner died {run.launches} times without progress."))
        return
    Run.objects.filter(pk=run_id).update(heartbeat_at=timezone.now(), launches=F("launches") + 1)
    config.private_folder(*run.log_path.parent.relative_to(config.home()).parts)
    with run.log_path.open("ab") as log:
        process = subprocess.Popen(
            runner_command(run_id),
            cwd=config.home(),
            env=dict(os.environ) | config.pinned_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    # Collects it when it ends, or it would linger as a process that looks alive.
    threading.Thread(target=process.wait, daemon=True).start()


def request_runner(run: Run) -> int:
    return jobs.request(launch_runner, run.pk)


def revive_runners(project_id: int | None = None) -> list[int]:
    """Asks for a runner for each run that should have one and has none. Gives the jobs."""
    now = timezone.now()
    wanted = Q(state__in=[RunState.QUEUED, RunState.RUNNING]) | Q(state=RunState.PAUSED, resume_at__lte=now)
    silent = Run.objects.filter(wanted, heartbeat_at__lt=now - timedelta(seconds=START_SECONDS))
    return [request_runner(run) for run in silent if project_id in (None, run.project_id) and not is_alive(run)]
