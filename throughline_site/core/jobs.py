"""A job is a database row, and a Celery message only wakes a worker: losing or repeating one is harmless."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from throughline_site.core.models import Job

logger = logging.getLogger(__name__)

Task = Callable[[int], object]
LONGEST_RETRY_SECONDS = 5


def _name(task: Task) -> str:
    return f"{task.__module__}.{task.__name__}"


def jobs_of(task: Task, subject: int) -> QuerySet[Job]:
    return Job.objects.filter(task=_name(task), subject=subject)


@transaction.atomic
def request(task: Task, subject: int) -> int:
    """Have `task(subject)` run once more from now. Requests that wait together share one run."""
    job, created = Job.objects.get_or_create(task=_name(task), subject=subject)
    if not created:
        Job.objects.filter(pk=job.pk).update(requests=F("requests") + 1, due_at=timezone.now())
    return job.pk


def due() -> list[int]:
    return list(Job.objects.filter(running=False, due_at__lte=timezone.now()).values_list("pk", flat=True))


def release_all() -> None:
    """For a server that is starting: whatever was running died with the last one."""
    Job.objects.update(running=False, due_at=timezone.now())


def run(job_id: int, *, take_over: bool = False) -> None:
    """`take_over` is for a command: it cannot wait for a process that may be dead, and it has no log to write to."""
    row = Job.objects.filter(pk=job_id)
    if take_over:
        row.update(running=False)
    while row.filter(running=False, due_at__lte=timezone.now()).update(running=True):
        if (job := row.first()) is None:
            return
        try:
            import_string(job.task)(job.subject)
        except Exception as error:
            if str(error) != job.error and not take_over:
                logger.warning("%s failed and will be retried: %s", job, error, exc_info=not isinstance(error, OSError))
            retry_at = timezone.now() + timedelta(seconds=min(job.failures + 1, LONGEST_RETRY_SECONDS))
            row.update(running=False, failures=job.failures + 1, error=str(error), due_at=retry_at)
            return
        # A request that came during the run keeps the row, and the loop goes round again.
        if not row.filter(requests=job.requests).delete()[0]:
            row.update(running=False, failures=0, error="")
