"""The Celery app. A message only wakes a worker: what is to be done is in the database, or on disk."""

import os
import threading
from contextlib import suppress
from typing import Any

import django
from celery import Celery, signals
from kombu.transport import memory

from throughline_site.core import team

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


app = Celery("throughline", fixups=[])
app.conf.update(
    task_ignore_result=True,
    task_default_queue="throughline",
    worker_concurrency=4,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_prefetch_multiplier=0,  # with a limit, messages would wait for acknowledgements that a sleeping loop holds
)
if _services := team.services():
    app.conf.update(
        broker_url=_services.redis_url,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,  # or an error reply, as in a failover, ends the worker with status 0
        broker_transport_options={"socket_connect_timeout": 2, "socket_keepalive": True, "max_retries": 0},
    )
else:
    app.conf.update(
        broker_url="memory://localhost/",
        broker_transport=f"{__name__}:WakingTransport",
        worker_enable_remote_control=False,
    )
# Without this, other threads send their tasks to a default app that has no worker.
app.set_default()


@signals.celeryd_init.connect  # type: ignore[untyped-decorator]
def _work_for_this_machine(**signal: Any) -> None:
    """`celery worker` sends this. `serve` has its database open, and starts its worker's duties itself."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "throughline_site.settings"
    django.setup()
    from throughline_site.doors.server.worker import stand_alone

    stand_alone()


@app.task  # type: ignore[untyped-decorator]
def run_job(job_id: int) -> None:
    from throughline_site.core import jobs

    jobs.run(job_id)


@app.task  # type: ignore[untyped-decorator]
def index_sessions() -> None:
    from sessions_app.watcher import watcher

    watcher.index_pending()
