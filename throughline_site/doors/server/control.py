"""Who may be the server of a home. The lock is the truth: the system releases it however its holder dies."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from throughline_site.core import config
from throughline_site.core.refusals import Conflict, WrongState
from throughline_site.core.running import RunningServer, announced_server, record_path

STOP_SECONDS = 8


def _lock(name: str) -> FileLock:
    return FileLock(config.private_folder("locks") / f"{name}.lock", is_singleton=True)


@contextmanager
def exclusive_start() -> Iterator[None]:
    """Held while the server or the database's layout is being changed, so that no other process cuts in."""
    with _lock("start"):
        yield


def current_server() -> RunningServer | None:
    """Another process that is the server of this home."""
    return None if _lock("server").is_locked else announced_server()


def gives_way(other: RunningServer, me: RunningServer) -> bool:
    return config.is_outdated(other.version) or (other.on_demand and not me.on_demand)


def become_server(me: RunningServer) -> FileLock:
    """Take the home, from another server if that one has to give way. Call inside `exclusive_start`."""
    other = current_server()
    if other and not gives_way(other, me):
        raise Conflict(
            f"Throughline is already running for this home at {other.url} (process {other.pid}); "
            "use `throughline login` to open it or `throughline restart` to replace it."
        )
    if other is None or other.port != me.port:
        require_free_port(me.host, me.port)
    if other:
        stop(other)
    record_path().unlink(missing_ok=True)  # a dead server's, which would look alive once the lock is taken
    lock = _lock("server")
    try:
        lock.acquire(timeout=STOP_SECONDS)
    except Timeout:
        raise Conflict(f"Another process holds {lock.lock_file}; end it, then try again.") from None
    return lock


def stop(server: RunningServer) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(server.pid)
        for end in (process.terminate, process.kill):
            end()
            deadline = time.monotonic() + STOP_SECONDS
            while time.monotonic() < deadline:
                if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                    return record_path().unlink(missing_ok=True)
                time.sleep(0.02)
        raise WrongState(f"The server (process {server.pid}) did not end; look at it with `ps`.")


def require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "unknown host"
        raise Conflict(
            f"Cannot listen on {host} port {port} ({cause}); end the program that has it, "
            "or choose another with THROUGHLINE_PORT or THROUGHLINE_HOST."
        ) from None
