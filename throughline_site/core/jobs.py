"""A job is a database row, and a Celery message only wakes a worker: losing or repeating one is harmless."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string
from filelock import FileLock, Timeout

from throughline_site.core import config, team
from throughline_site.core.models import Job, Period, Queue

logger = logging.getLogger(__name__)

Task = Callable[[int], object]
LONGEST_RETRY_SECONDS = 5
_HANDOVER_SECONDS = 0.05  # for a run that has finished, and is about to let go

_wakers: list[Callable[[Job], object]] = []


def wake_with(send: Callable[[Job], object]) -> None:
    """For a process that has Celery. What a command asks for, it runs itself or leaves to a worker's sweep."""
    _wakers[:] = [send]


def _name(task: Task) -> str:
    return f"{task.__module__}.{task.__name__}"


def jobs_of(task: Task, subject: int) -> QuerySet[Job]:
    return Job.here().filter(task=_name(task), subject=subject)


@transaction.atomic
def request(task: Task, subject: int, *, queue: Queue = Queue.RENDER, machine: str = "") -> int:
    """Have `task(subject)` run once more from now, on this machine or that. Waiting requests share one run."""
    key = {"task": _name(task), "subject": subject, "machine": machine or team.machine_id()}
    job, created = Job.objects.get_or_create(**key, defaults={"queue": queue})
    if not created:
        Job.objects.filter(pk=job.pk).update(requests=F("requests") + 1, due_at=timezone.now())
    wake_after_commit(job)
    return job.pk


def wake_after_commit(job: Job) -> None:
    transaction.on_commit(partial(wake, job))


def wake(job: Job) -> None:
    for send in _wakers:
        send(job)


def due() -> list[Job]:
    """This machine's, with those that are running."""
    return list(Job.here().filter(due_at__lte=timezone.now()))


def is_our_turn(name: str, seconds: float) -> bool:
    """True for one caller in each period, however many machines ask."""
    now = timezone.now()
    period = Period.objects.get_or_create(name=name, defaults={"due_at": now})[0]
    turn = Period.objects.filter(pk=name, due_at=period.due_at)
    return period.due_at <= now and bool(turn.update(due_at=now + timedelta(seconds=seconds)))


def run(job_id: int, *, by_command: bool = False) -> None:
    """A command waits for a run that is under way, and has no log to write to.

    A file lock says that a job is running, since it ends with its holder however that dies.
    """
    row = Job.here().filter(pk=job_id)
    if job := row.first():
        lock = FileLock(config.private_folder("locks") / _lock_name(job.task, job.subject))
        with suppress(Timeout), lock.acquire(-1 if by_command else _HANDOVER_SECONDS, poll_interval=0.01):
            _run_while_due(row, quietly=by_command)


def forget_locks(task: Task) -> None:
    """For a task whose every subject is new, and that two runs at once would not harm."""
    for path in config.private_folder("locks").glob(_lock_name(_name(task), "*")):
        with suppress(OSError):
            path.unlink()


def _lock_name(task: str, subject: object) -> str:
    return f"job-{task.rpartition('.')[2]}-{subject}.lock"


def _run_while_due(row: QuerySet[Job], *, quietly: bool) -> None:
    while job := row.filter(due_at__lte=timezone.now()).first():
        try:
            import_string(job.task)(job.subject)
        except Exception as error:
            said = str(error) or type(error).__name__  # a job with no error counts as sound
            if said != job.error and not quietly:
                logger.warning("%s failed and will be retried: %s", job, said, exc_info=not isinstance(error, OSError))
            retry_at = timezone.now() + timedelta(seconds=min(job.failures + 1, LONGEST_RETRY_SECONDS))
            row.update(failures=job.failures + 1, error=said, due_at=retry_at)
            return
        # A request that came during the run keeps the row, and the loop goes round again.
        if not row.filter(requests=job.requests).delete()[0]:
            row.update(failures=0, error="")
