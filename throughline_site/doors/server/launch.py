"""Starts a server in the background. The relay imports this, so it stays light."""

import os
import threading
import time

from throughline_site.core import config
from throughline_site.core.detaching import detach
from throughline_site.core.local import own_command
from throughline_site.core.refusals import WrongState
from throughline_site.core.running import RunningServer, announced_server, log_path

START_SECONDS, HANDOVER_SECONDS = 45, 3
MAX_LOG_BYTES = 5_000_000

_starting = threading.Lock()


def ensure_server(*, check: bool = False) -> RunningServer:
    """The server of this home, started if need be. Without `check`, its announcement is taken at its word."""
    with _starting:
        server = announced_server()
        if server and not config.is_outdated(server.version) and (not check or server.is_healthy()):
            return server
        return launch(["--on-demand"], str(config.home()), {})


def relaunch(earlier: RunningServer) -> RunningServer:
    """As it was started before, except for what this environment sets."""
    folder = earlier.folder if os.path.isdir(earlier.folder) else str(config.home())  # noqa: PTH112
    return launch([*earlier.options, *["--on-demand"] * earlier.on_demand], folder, earlier.environment)


def launch(options: list[str], folder: str, defaults: dict[str, str]) -> RunningServer:
    if log_path().exists() and log_path().stat().st_size > MAX_LOG_BYTES:
        log_path().replace(log_path().with_suffix(".log.1"))
    env = defaults | dict(os.environ) | config.pinned_environment()
    process = detach([*own_command(), "serve", "--background", *options], folder, env, log_path())
    deadline, last_sign = time.monotonic() + START_SECONDS, time.monotonic()
    while time.monotonic() < min(deadline, last_sign + HANDOVER_SECONDS):
        server = announced_server()
        if server and not config.is_outdated(server.version) and server.is_healthy():
            return server
        if (process.returncode or 0) > 0:
            break
        # Ours may have given way to another, or been ended by one that is taking over. That one will do.
        if server or process.returncode is None:
            last_sign = time.monotonic()
        time.sleep(0.03)
    last_line = log_path().read_text(errors="replace").strip().rpartition("\n")[2]
    raise WrongState(f"The server did not start: {last_line} (from {log_path()})")
