"""The runner's main thread: holds the lease, beats, and ends every process once the run stops."""

import os
import sys
import threading
import time
from contextlib import suppress

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from filelock import Timeout

from gates_app.builds import access, lease, processes, states, tails, worktrees
from gates_app.builds.halts import Cause, Halt, Stopped
from gates_app.builds.ledger import OUTAGES, Ledger, await_database, caller_of
from gates_app.builds.machines import awaits_its_machine
from gates_app.builds.runner import Runner
from gates_app.models import NO_HALT, Run, RunState

BEAT_SECONDS, HANDOVER_SECONDS, UNWIND_SECONDS = 0.5, 15, 3


def supervise(run_id: int) -> None:
    await_database()
    run = Run.here().get(pk=run_id)
    with suppress(Timeout), lease.lease_of(run).acquire(timeout=HANDOVER_SECONDS):
        run.refresh_from_db()
        processes.end(processes.recorded(run.processes))  # what a killed runner left behind
        _clear_up(run)
        if not _take(run):
            return
        worker = threading.Thread(target=Runner(Run.objects.get(pk=run_id)).work, daemon=True)
        worker.start()
        _watch(run, worker)
        _stop(worker)
        _clear_up(run)
        run.refresh_from_db()
        if run.state == RunState.QUEUED or (run.state == RunState.PAUSED and run.resume_at):
            # A fresh process, since this one's threads were stopped in mid-stride. The lease closes with it.
            os.execv(sys.executable, lease.runner_command(run_id))


def _clear_up(run: Run) -> None:
    access.revoke_tokens(run)
    tails.share(run)
    worktrees.remove_all(run)


def _take(run: Run) -> bool:
    """Sleeps through a pause that ends by itself, and through another's turn, so that no server is needed to go on."""
    while True:
        with transaction.atomic():
            run.refresh_from_db()
            if not _must_wait(run):
                if not Run.objects.filter(Run.UNDER_WAY, pk=run.pk).exists():
                    return False
                taken = {"state": RunState.RUNNING, "pid": os.getpid(), "resume_at": None, "halt_package": ""}
                run.change(caller_of(run), **taken, **NO_HALT)
                return True
        while _must_wait(run):
            time.sleep(1)
            await_database()
            run.refresh_from_db()


def _must_wait(run: Run) -> bool:
    is_paused = run.state == RunState.PAUSED and run.resume_at is not None and run.resume_at > timezone.now()
    return is_paused or awaits_its_machine(run)


def _watch(run: Run, worker: threading.Thread) -> None:
    last = time.monotonic()
    while worker.is_alive() and run.state == RunState.RUNNING:
        worker.join(BEAT_SECONDS)
        with suppress(*OUTAGES, Stopped):  # a busy or absent database costs one beat
            now = time.monotonic()
            started = processes.as_record(processes.descendants())
            beat = {"heartbeat_at": timezone.now(), "seconds": F("seconds") + now - last, "processes": started}
            Run.objects.filter(pk=run.pk).update(**beat)
            last = now
            tails.share(run)
            run.refresh_from_db()
            if run.max_minutes and run.seconds > run.max_minutes * 60:
                with Ledger(run).writing() as caller:
                    states.halt(caller, run, Halt(Cause.OVER_BUDGET, f"It reached its cap of {run.max_minutes} min."))


def _stop(worker: threading.Thread) -> None:
    def refuse_new_processes(event: str, _: object) -> None:
        if event == "subprocess.Popen" and threading.current_thread() is not threading.main_thread():
            raise Stopped

    # A gate whose command is ended would otherwise start its next one.
    sys.addaudithook(refuse_new_processes)
    processes.end(processes.descendants())
    worker.join(UNWIND_SECONDS)
    processes.end(processes.descendants(), grace=0)
