"""One gate in a process of its own, with a limit on its whole time. It has no database, and answers on its stdout."""

import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec

from gates_app import confinement
from gates_app.agents import process
from gates_app.agents.endings import Ending, Interrupted, cause_of
from gates_app.briefing import Briefing
from gates_app.gates import GATES
from gates_app.verdicts import GateFinding, GateResult
from throughline_site.core import config
from throughline_site.core.branches import GitFailed

COMMAND = [sys.executable, "-P", "-m", __name__]
# One command or agent gets this much of the gate's time, so that a gate can still say which of them hung.
COMMAND_SHARE = 0.9


class Order(msgspec.Struct):
    gate: str
    root: str
    base: str
    head: str
    briefing: Briefing
    checks: dict[str, str]
    agents: dict[str, str]
    files: list[str]  # in scope
    sandbox: str
    log: str
    checkout: str = ""  # for a gate that asks for one
    python_path: str = ""
    declarations: list[str] = []
    runner: int = msgspec.field(default_factory=os.getpid)


class _Answer(msgspec.Struct):
    """One of the three."""

    result: GateResult | None = None
    git_failure: str = ""
    interruption: tuple[str, str, int | None, int] | None = None


def judge(order: Order, folder: Path, seconds: float) -> GateResult:
    """`folder` takes the gate's temporary files, so no other agent may be able to write there."""
    for_a_command = {"THROUGHLINE_GATE_TIMEOUT": str(max(1, int(seconds * COMMAND_SHARE)))}
    launch = process.Launch(COMMAND, folder, config.pinned_environment() | for_a_command)
    ended = process.run(launch, msgspec.json.encode(order).decode(), seconds)
    if ended.status is None:
        said = f"The {order.gate} gate was stopped at its limit of {config.gate_seconds()} seconds."
        if GATES[order.gate].agent:
            raise Interrupted(cause_of(Ending.TIMED_OUT), f"{said} THROUGHLINE_GATE_TIMEOUT sets that.")
        return GateResult(order.gate, "fail", [GateFinding("timed-out", "", f"{said} Look for a test that hangs.")])
    if ended.status < 0 or ended.status == 128 + signal.SIGTERM:
        raise Interrupted(cause_of(Ending.TRANSIENT), f"The {order.gate} gate's process was killed.")
    if ended.status:
        raise RuntimeError(f"The {order.gate} gate's process ended with status {ended.status}:\n{ended.errors[-3000:]}")
    answer = msgspec.json.decode(ended.output, type=_Answer)
    if answer.interruption:
        cause, message, resets_at, tokens = answer.interruption
        raise Interrupted(cause, message, resets_at=resets_at, tokens=tokens)
    if answer.result is None:
        raise GitFailed(answer.git_failure)
    return answer.result


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    tempfile.tempdir = str(Path.cwd())
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that its commands are ended
    threading.Thread(target=_end_with, args=[order.runner], daemon=True).start()
    try:
        answer = _Answer(_observe(order))
    except Interrupted as stop:
        answer = _Answer(interruption=(stop.cause, str(stop), stop.resets_at, stop.tokens))
    except GitFailed as failure:
        answer = _Answer(git_failure=str(failure))
    sys.stdout.buffer.write(msgspec.json.encode(answer, enc_hook=str))


def _end_with(runner: int) -> None:
    """A runner that is killed can end nothing, and nobody would read the answer."""
    while os.getppid() == runner:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


def _observe(order: Order) -> GateResult:
    confine = confinement.confiner(Path(order.root), order.sandbox)
    return GATES[order.gate].observe(order, confine, confinement.clean_environment())


if __name__ == "__main__":
    main()
