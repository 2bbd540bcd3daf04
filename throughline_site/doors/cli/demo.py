"""`throughline demo`: the dashboard on made-up data, in a home that is thrown away."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from throughline_site.core import config
from throughline_site.core.local import own_command

STEP_SECONDS = 3


@click.command()
@click.option("--lan", is_flag=True, help="Also listen on the local network, to try it on a phone.")
@click.option("--fill", type=Path, hidden=True)
def demo(lan: bool, fill: Path | None) -> None:
    """Serve the dashboard with made-up projects and sessions. Your own home and settings are not touched."""
    from throughline_site.doors.demo import projects, sessions

    if fill:
        return projects.fill(fill)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="throughline-demo-") as name, suppress(KeyboardInterrupt):
        root = Path(name).resolve()
        kept = {
            name: value
            for name, value in os.environ.items()
            if name not in config.SETTINGS and not name.startswith("XDG_")
        }
        folders = {"THROUGHLINE_HOME": "data", "CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex"}
        env = (
            kept
            | {name: str(root / folder) for name, folder in folders.items()}
            | {"THROUGHLINE_PORT": str(_free_port())}
        )
        subprocess.run([*own_command(), "demo", "--fill", root], env=env, check=True)
        working = sessions.write_all(root)
        with subprocess.Popen([*own_command(), "serve", *["--lan"] * lan], env=env, cwd=root) as server:
            try:
                while server.poll() is None:
                    with suppress(subprocess.TimeoutExpired):
                        server.wait(STEP_SECONDS)
                    working.step()
            finally:
                server.terminate()
    return None


def _free_port() -> int:
    """The one that was asked for; otherwise any, so that the demo never takes the real server's."""
    if "THROUGHLINE_PORT" in config.pinned_environment():
        return config.port()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
