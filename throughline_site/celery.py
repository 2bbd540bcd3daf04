"""The Celery app. A message only wakes a worker: what is to be done is in the database, or on disk."""

import threading
from contextlib import suppress
from typing import Any

from celery import Celery
from kombu.transport import memory

_sent = threading.Event()


class WakingChannel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)  # type: ignore[no-untyped-call]
        _sent.set()


class WakingTransport(memory.Transport):
    """The in-memory broker polls, which costs either delay or idle CPU. This one sleeps until a message is sent."""

    Channel = WakingChannel

    def drain_events(self, connection: Any, timeout: float | None = None, **options: Any) -> None:
        _sent.clear()
        with suppress(TimeoutError):
            super().drain_events(connection, timeout=0)  # type: ignore[no-untyped-call]
            return
        if not _sent.wait(timeout):
            raise TimeoutError


app = Celery("throughline", broker="memory://localhost/", fixups=[])
app.conf.update(
    broker_transport=f"{__name__}:WakingTransport",
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=0,  # with a limit, messages would wait for acknowledgements that a sleeping loop holds
)
# Without this, other threads send their tasks to a default app that has no worker.
app.set_default()


@app.task  # type: ignore[untyped-decorator]
def run_job(job_id: int) -> None:
    from throughline_site.core import jobs

    jobs.run(job_id)


@app.task  # type: ignore[untyped-decorator]
def index_sessions() -> None:
    from sessions_app.watcher import watcher

    watcher.index_pending()
