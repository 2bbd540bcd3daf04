"""The gates, in the order in which a build passes them. All that the runner knows of a gate is declared here.

The models import this, so each gate imports its own code late, in the process that `gate_process.py` starts.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from gates_app.verdicts import Confine, GateResult

if TYPE_CHECKING:
    from gates_app.gate_process import Order


class Gate(NamedTuple):
    name: str
    observe: Callable[["Order", Confine, dict[str, str]], GateResult]  # also gets the environment for commands
    percent: int  # how far along a package is when it gets here
    checkout: Literal["", "bare", "installed"] = ""  # what the runner makes for it, of the head
    agent: str = ""  # the role that judges. Its silence is the client's fault, and no verdict on the branch.
    reads_design: bool = True  # so a revised design voids its verdict
    may_skip: bool = False


def _test_first(order: "Order", confine: Confine, env: dict[str, str]) -> GateResult:
    from gates_app.replay.judge import judge_tests

    root, base, head = Path(order.root), order.base, order.head
    return judge_tests(root, base, head, checks=order.checks, declared_files=order.files, confine=confine, env=env)


def _ci_checks(order: "Order", confine: Confine, env: dict[str, str]) -> GateResult:
    from gates_app.ci_checks import judge_checks

    return judge_checks(Path(order.root), order.head, checks=order.checks, base=order.base, confine=confine, env=env)


def _runtime_verify(order: "Order", confine: Confine, env: dict[str, str]) -> GateResult:
    from gates_app.confinement import importing_from
    from gates_app.runtime_verify import verify

    verifier, author = order.agents["verifier"], order.agents["author"]
    confine = importing_from(order.python_path, confine)
    return verify(verifier, Path(order.checkout), order.briefing, author=author, log=Path(order.log), confine=confine)


def _review(order: "Order", confine: Confine, env: dict[str, str]) -> GateResult:
    from gates_app.review import review

    change = Path(order.checkout), order.base, order.head, order.briefing
    return review(
        order.agents["reviewer"], *change, declarations=order.declarations, log=Path(order.log), confine=confine
    )


GATES = {
    gate.name: gate
    for gate in (
        Gate("test-first", _test_first, 40),
        Gate("ci-checks", _ci_checks, 50, reads_design=False),
        Gate("runtime-verify", _runtime_verify, 70, checkout="installed", agent="verifier", may_skip=True),
        Gate("review", _review, 85, checkout="bare", agent="reviewer"),
    )
}
JUDGES = {name: gate.agent for name, gate in GATES.items() if gate.agent}
