"""Operations on workers and their jobs."""

import socket
from datetime import datetime

import msgspec
from django.db.models import Count
from django.utils import timezone

from gates_app.models import ACTIVE, Run
from throughline_site.core import config, jobs, team
from throughline_site.core.arguments import Name, Number
from throughline_site.core.callers import Caller, Role
from throughline_site.core.logs import redacted
from throughline_site.core.models import Checkout, Job, Machine, Queue
from throughline_site.core.operations import operation
from throughline_site.core.refusals import NotFound, WrongState
from throughline_site.core.running import announced_server

MOST_FAILED = 100


class WorkerView(msgspec.Struct):
    id: str
    name: str
    status: str  # live or silent
    version: str
    seen_at: datetime | None
    queues: dict[str, int]
    projects: list[str]  # of which it has a checkout


class JobView(msgspec.Struct):
    id: int
    name: str
    machine: str
    failures: int
    title: str  # why it last failed


class Workers(msgspec.Struct):
    results: list[WorkerView]


class FailedJobs(msgspec.Struct):
    results: list[JobView]


@operation(by=Role.OWNER, reads=True, command="workers list", machine_wide=True)
def list_workers(caller: Caller) -> Workers:
    """List each machine's worker, with the jobs in its queues."""
    waiting = Job.objects.values_list("machine", "queue").annotate(Count("pk")).order_by()
    counts = {(machine, queue): count for machine, queue, count in waiting}
    held = sorted(set(Checkout.objects.filter(wired=True).values_list("machine", "project__name")))
    if team.services():
        machines, live = list(Machine.objects.order_by("name")), set(Machine.live())
    else:
        machines = [Machine(team.ONLY_MACHINE, socket.gethostname(), config.VERSION)]
        live = set(machines if announced_server() else ())
    return Workers(
        [
            WorkerView(
                one.pk,
                one.name,
                "live" if one in live else "silent",
                one.version,
                one.seen_at,
                {queue: counts.get((one.pk, queue), 0) for queue in Queue.values},
                [project for machine, project in held if machine == one.pk],
            )
            for one in machines
        ]
    )


@operation(by=Role.OWNER, command="workers forget", machine_wide=True, form=True)
def forget_worker(caller: Caller, id: Name) -> Workers:
    """Take a retired machine off the list, with its jobs. Its sessions and runs stay, and it may come back."""
    if not (machine := Machine.objects.filter(pk=id).first()):
        raise NotFound(f"The team has no machine {id}; `throughline workers list` gives their ids.")
    if Machine.live().filter(pk=id).exists():
        raise WrongState(f"The machine {machine} is live; stop its worker first.")
    if run := Run.objects.filter(machine=id, state__in=ACTIVE).first():
        raise WrongState(f"The {run} of {run.project} is on {machine}; end it with `throughline run cancel` first.")
    Job.objects.filter(machine=id).delete()
    machine.delete()
    return list_workers(caller)


@operation(by=Role.OWNER, reads=True, command="workers failed", machine_wide=True)
def list_failed_jobs(caller: Caller) -> FailedJobs:
    """List the jobs whose last try failed. Each is tried again every few seconds."""
    return FailedJobs([_view(job) for job in Job.objects.exclude(error="").order_by("pk")[:MOST_FAILED]])


@operation(by=Role.OWNER, command="workers retry", machine_wide=True, form=True)
def retry_job(caller: Caller, id: Number) -> JobView:
    """Try a failed job again now."""
    if not Job.objects.filter(pk=id).update(due_at=timezone.now(), failures=0):
        raise NotFound(f"There is no job {id}; it may have succeeded since.")
    jobs.wake_after_commit(job := Job.objects.get(pk=id))
    return _view(job)


def _view(job: Job) -> JobView:
    machine = Machine.objects.filter(pk=job.machine).first()
    return JobView(job.pk, str(job), str(machine or ""), job.failures, redacted(job.error))
