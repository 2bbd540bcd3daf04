"""Starts a process that outlives this one. The relay imports this, so it stays light."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path


def detach(command: Sequence[str], folder: Path | str, env: Mapping[str, str], log: Path) -> subprocess.Popen[bytes]:
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    # Collects it when it ends, or it would linger as a process that looks alive.
    threading.Thread(target=process.wait, daemon=True).start()
    return process
