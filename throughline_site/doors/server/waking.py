"""Sends the messages that wake workers, from a thread of its own, so that no caller waits for Redis."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from throughline_site.celery import run_job
from throughline_site.core import team
from throughline_site.core.models import Job

logger = logging.getLogger(__name__)

REST_SECONDS = 5

_sender = ThreadPoolExecutor(1, "waking")
_failed_at = -float("inf")


def queue_name(queue: str, machine: str = "") -> str:
    return f"{queue}.{machine or team.machine_id()}"


def wake_for(job: Job) -> None:
    wake(run_job.s(job.pk), job.queue, job.machine)


def wake(task: Any, queue: str, machine: str = "") -> None:
    _sender.submit(_send, task, queue_name(queue, machine))


def _send(task: Any, queue: str) -> None:
    global _failed_at
    if time.monotonic() - _failed_at > REST_SECONDS:
        try:
            task.apply_async(queue=queue, retry=False)
        except Exception as error:
            _failed_at = time.monotonic()
            logger.warning("Redis cannot be reached (%s), so workers find their jobs in the database.", error)
