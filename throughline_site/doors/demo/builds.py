"""A run that has halted, so that no server takes it up."""

from django.utils import timezone

from gates_app.builds.halts import Cause
from gates_app.models import BuildStatus, Run, RunState, Verdict
from gates_app.verdicts import GateFinding, GateResult
from packages_app.models import Package

_BASE, _FIRST, _SECOND = "4be1c07" + "0" * 33, "9d3f2a1" + "0" * 33, "c71e58b" + "0" * 33
_FAULT = "Focus cannot leave the payment frame, which the provider owns. The design must choose hosted fields."
_LOG = (
    "Read checkout/payment.js\nEdit tests/keyboard.test.js\nBash\nEdit checkout/payment.js\nTab reaches each field.\n"
)
_SEEN = {"expected": "$ shop cart --after-sign-in\n2 items\n[0]", "observed": "2 items\n[0]", "holds": True}
_CLEARED = [
    GateResult("test-first", "pass", evidence={"red": ["tests/test_cart.py::test_survives_sign_in"]}),
    GateResult("ci-checks", "pass", evidence={"test": "214 passed", "lint": "clean"}),
    GateResult("runtime-verify", "pass", evidence={"observations": [_SEEN]}),
]


def fill(project_id: int) -> None:
    run = Run.objects.create(
        project_id=project_id,
        key=f"{timezone.localtime():%Y%m%d-%H%M%S}",
        state=RunState.HALTED,
        base_branch="main",
        agents={"author": "claude:opus", "verifier": "claude", "reviewer": "codex"},
        started_by="planner",
        seconds=1520,
        ended_at=timezone.now(),
        halt_cause=Cause.STRUCTURAL,
        halt_gate="review",
        halt_package="WEB-2",
        halt_detail=_FAULT,
    )
    finding = GateFinding("review", "checkout/payment.js", _FAULT, "blocker", structural=True)
    for key, status, head, review in (
        ("WEB-1", BuildStatus.DONE, _FIRST, GateResult("review", "pass", evidence={"agent": "codex"})),
        ("WEB-2", BuildStatus.HALTED, _SECOND, GateResult("review", "fail", [finding], {"agent": "codex"})),
        ("PAY-3", BuildStatus.BLOCKED, "", None),
    ):
        package = Package.of(project_id).get(key=key)
        begun = {"stage": "review", "head": head, "tokens": 412_000} if review else {}
        build = run.builds.create(package=package, status=status, branch=f"build/{run.key}/{key.lower()}", **begun)
        if review:
            for result in (*_CLEARED, review):
                build.verdicts.create(base=_BASE, commit=head, **Verdict.columns(result))
            build.log_path.parent.mkdir(parents=True, exist_ok=True)
            build.log_path.write_text(_LOG)
    run.learnings.create(
        tag="swallowed-error",
        packages=["WEB-1", "WEB-2"],
        findings=[{"message": "A failed request is caught, and the page carries on as if it had worked."}],
    )
