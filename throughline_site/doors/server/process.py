"""The server process: Daphne, a Celery worker and the scheduler."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from daphne.server import Server
from django.conf import settings
from django.db import connection

from throughline_site.celery import app as celery_app
from throughline_site.core import team
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Conflict
from throughline_site.core.running import RunningServer, record_path
from throughline_site.doors.mcp import catalogue
from throughline_site.doors.server.worker import Duties
from throughline_site.workspace.render import save_context_of

DRAIN_SECONDS = 3
_NO_CHATTER = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}


class DrainingServer(Server):  # type: ignore[misc]
    """On a signal it stops listening, answers what it has accepted, and only then ends."""

    port: Any = None
    failure = ""

    def listen_success(self, port: Any) -> None:
        self.port = port

    def listen_error(self, failure: Any) -> None:
        self.failure = failure.getErrorMessage()
        self.stop()

    async def drain(self) -> None:
        self.port.stopListening()
        for _ in range(DRAIN_SECONDS * 20):
            await asyncio.sleep(0.05)
            requests = (details.get("application_instance") for details in self.connections.values())
            if all(request is None or request.done() for request in requests):
                break
        self.stop()

    def kill_all_applications(self) -> None:
        """Daphne's version fails on a connection that has sent nothing yet. Ours are drained by now."""


def run(me: RunningServer, keyless_project_id: int | None, on_ready: Callable[[], None]) -> None:
    settings.KEYLESS_PROJECT_ID = keyless_project_id
    # A call gives up the interpreter at each query, and by default would wait 5 ms for a render to give it back.
    sys.setswitchinterval(0.0003)
    # DRF tries this for fields that we never use, and it would load 9 MB of PostgreSQL's driver.
    sys.modules["django.contrib.postgres"] = None  # type: ignore[assignment]
    from throughline_site.asgi import application
    from throughline_site.doors.server import intake

    catalogue.save()
    worker = celery_app.WorkController(pool_cls="threads", hostname=f"serve@{team.machine_id()}", **_NO_CHATTER)
    duties = Duties(worker)
    threading.Thread(target=worker.start, name="celery", daemon=True).start()

    def ready() -> None:
        loop = asyncio.get_event_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: asyncio.run_coroutine_threadsafe(server.drain(), loop))
        intake.bound(server)
        duties.start()
        on_ready()
        gc.freeze()  # what start-up made lives for ever, and need not be scanned on each collection

    interface = me.host.replace(":", r"\:")
    server = DrainingServer(
        application, [f"tcp:{me.port}:interface={interface}:backlog=1024"], signal_handlers=False, ready_callable=ready
    )
    server.run()
    if server.failure:
        raise Conflict(f"Cannot listen: {server.failure} Choose another port with THROUGHLINE_PORT.")
    duties.stop()
    for checkout in Checkout.in_use():
        save_context_of(checkout)
    record_path().unlink(missing_ok=True)
    connection.close()
    os._exit(0)  # Celery's threads would hold up an ordinary exit; an unfinished job's row waits for the next start
