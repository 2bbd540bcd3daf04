"""One client process, which ends by its deadline and leaves nothing running."""

import contextlib
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

_GRACE_SECONDS = 5
# An agent often starts us. With these, the new process would take itself for a part of that agent's session.
_OF_THE_CALLER = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CODEX_THREAD_ID")


class Launch(NamedTuple):
    command: list[str]
    folder: Path
    variables: dict[str, str]


class Exit(NamedTuple):
    status: int | None  # None when the time ran out
    output: str
    errors: str


def run(launch: Launch, prompt: str, seconds: float) -> Exit:
    env = {name: value for name, value in os.environ.items() if name not in _OF_THE_CALLER} | launch.variables
    # Files, since a pipe stays open for as long as any command that the agent left behind.
    with TemporaryFile() as sent, TemporaryFile() as output, TemporaryFile() as errors:
        sent.write(prompt.encode(errors="replace"))
        sent.seek(0)
        process = subprocess.Popen(launch.command, cwd=launch.folder, env=env, stdin=sent, stdout=output, stderr=errors)
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.poll() is None:
                _stop(process)
        output.seek(0)
        errors.seek(0)
        return Exit(status, output.read().decode(errors="replace"), errors.read().decode(errors="replace"))


def _stop(process: subprocess.Popen[bytes]) -> None:
    """SIGTERM first, on which a client ends its own commands. They leave its process group, so they are listed."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    for survivor in (process, *descendants):
        with contextlib.suppress(psutil.NoSuchProcess):
            survivor.kill()
    process.wait()
