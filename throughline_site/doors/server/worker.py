"""What a Celery worker does for its machine, whether `serve`, `worker` or `celery` started it."""

import logging
import socket
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from celery import signals
from django.db import DatabaseError
from django.utils import timezone
from filelock import FileLock, Timeout

from sessions_app.publishing import Publisher, WorktreeFollower
from sessions_app.watcher import watcher
from throughline_site.celery import index_sessions, run_job
from throughline_site.core import config, jobs, team
from throughline_site.core.models import Job, Machine, Queue
from throughline_site.core.refusals import Invalid, Refusal
from throughline_site.doors.server.database import open_database
from throughline_site.doors.server.waking import queue_name, wake, wake_for
from throughline_site.workspace.link import Links
from throughline_site.workspace.scheduler import Scheduler

logger = logging.getLogger(__name__)

BEAT_SECONDS = 1
_LATE = timedelta(seconds=1)


class Duties(threading.Thread):
    """Following the journal and the transcripts. One worker of a home does it, and another takes over if it dies."""

    def __init__(self, worker: Any) -> None:
        super().__init__(name="duties", daemon=True)
        self._worker = worker
        self._lock = FileLock(config.private_folder("locks") / "duties.lock", thread_local=False)
        self._stopping = threading.Event()
        self._late = ThreadPoolExecutor(1, "late")
        self._catching_up: Future[Any] = self._late.submit(list)
        jobs.wake_with(wake_for)
        for queue in (Queue.RENDER, Queue.BUILDS, *[Queue.INDEX] * self._take()):
            worker.app.amqp.queues.select_add(queue_name(queue))

    def run(self) -> None:
        while not self._lock.is_locked:
            if self._stopping.wait(BEAT_SECONDS):
                return
            if self._take():  # only the process that watches the transcripts can index them
                self._worker.consumer.call_soon(self._worker.consumer.add_task_queue, queue_name(Queue.INDEX))
        scheduler = Scheduler()
        scheduler.start()
        Links().start()
        watcher.start(wake=lambda: wake(index_sessions.s(), Queue.INDEX))
        if team.services():
            self._keep_in_touch()
        self._stopping.wait()
        scheduler.stop()
        watcher.stop()

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def _take(self) -> bool:
        try:
            return bool(self._lock.acquire(timeout=0))
        except Timeout:
            return False

    def _keep_in_touch(self) -> None:
        from throughline_site.doors.dashboard.across import Announcer

        Announcer().start()
        Publisher().start()
        WorktreeFollower().start()
        while not self._stopping.is_set():
            try:
                Machine.beat(socket.gethostname())
                if self._catching_up.done():
                    self._catching_up = self._late.submit(_run_late_work)
            except DatabaseError as error:
                logger.warning("The database cannot be reached, and will be tried again: %s", error)
            self._stopping.wait(BEAT_SECONDS)


def stand_alone() -> None:
    """Makes the worker that this process is about to start one of ours."""

    def start_duties(sender: Any, **signal: Any) -> None:
        sender.pool_cls = "threads"  # tasks share the watcher's state, and what is long has a process of its own
        Duties(sender).start()

    try:
        if not team.services():
            raise Invalid(
                f"A worker is for a team: set {team.DATABASE_URL} and {team.REDIS_URL}, or run `throughline serve`."
            )
        open_database()
    except Refusal as refusal:  # Celery would log any other exception, and carry on
        print(refusal.coded, file=sys.stderr)
        sys.exit(2)
    signals.worker_init.connect(start_duties, weak=False)


def _run_late_work() -> None:
    """Redis may lose a message, and after an outage Celery takes a while to come back. The work does not wait."""
    index_sessions()
    for job_id in Job.here().filter(due_at__lte=timezone.now() - _LATE).order_by("pk").values_list("pk", flat=True):
        run_job(job_id)
