"""The third gate: the verification plan, driven against the build. Doubt fails."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from gates_app import plans
from gates_app.agents import process
from gates_app.agents.choice import CLIENTS, Agent
from gates_app.agents.jobs import Job
from gates_app.agents.logs import note
from gates_app.agents.runner import TYPED, Attempt
from gates_app.briefing import Briefing, for_verifier
from gates_app.verdicts import Confine, GateFinding, GateResult
from throughline_site.core import config
from throughline_site.core.branches import git_bytes
from throughline_site.core.markdown import clip, printable

COMMAND_SECONDS = 300
_SHOWN = 2000


class Observation(msgspec.Struct, forbid_unknown_fields=True):
    expected: str
    observed: str
    holds: bool


class Verification(msgspec.Struct, forbid_unknown_fields=True):
    observations: list[Observation]
    reason: str
    verdict: Annotated[Literal["pass", "fail", "blocked", "skip"], TYPED]


def verify(
    agent: str, checkout: Path, briefing: Briefing, *, author: str = "", log: Path, confine: Confine
) -> GateResult:
    plan = plans.read(briefing.verification_plan)
    if plan.skip:
        return GateResult("runtime-verify", "skip", evidence={"reason": plan.skip})
    # With no plan, the criteria are what a person approved. They were not approved as commands.
    prose = plan.prose if plan.prose or plan.checks else briefing.criteria
    if plan.skip is not None or not (plan.checks or prose.strip()):
        finding = _finding("no-plan", "The plan has nothing to observe; write observations, or `SKIP: why`.")
        return GateResult("runtime-verify", "blocked", [finding])
    ran = [_run(check, checkout, log, confine) for check in plan.checks]
    evidence: dict[str, Any] = {"observations": msgspec.to_builtins(ran)} if ran else {}
    if findings := _failures(ran):
        return GateResult("runtime-verify", "fail", findings, evidence)
    if not prose:
        return GateResult("runtime-verify", "pass", evidence=evidence)

    verifier = Agent.named(agent)
    if not verifier.model and plans.is_mechanical(prose):
        verifier = verifier._replace(model=CLIENTS[verifier.client].cheaper_model())
    elif not verifier.model and author.partition(":")[0] == verifier.client:
        verifier = Agent.named(author)
    job = Job("verifier", checkout, subject=briefing.package_id)
    attempt, before = Attempt(verifier, job, log, confine), _edits(checkout)
    prompt = for_verifier(briefing, checkout, briefing.verification_plan.strip() or prose)
    answer = attempt.ask(prompt, Verification, config.gate_seconds())
    seen = [Observation(_shown(one.expected), _shown(one.observed), one.holds) for one in answer.observations[:100]]
    evidence = attempt.evidence | {"reason": _shown(answer.reason), "observations": msgspec.to_builtins(ran + seen)}
    result = _judge(answer, attempt.commands, _edits(checkout) != before)
    return msgspec.structs.replace(result, evidence=evidence, tokens=attempt.tokens)


def _judge(answer: Verification, commands: int, has_edited: bool) -> GateResult:
    reason = _shown(answer.reason)
    if answer.verdict == "blocked":
        return GateResult("runtime-verify", "blocked", [_finding("unobservable", reason or "No reason was given.")])
    findings = _failures(answer.observations)
    if has_edited:
        findings.append(_finding("unverified", "Tracked files changed during verification, so it saw other code."))
    if answer.verdict == "fail" and not findings:
        findings.append(_finding("observed-wrong", reason or "The verifier failed it, and gave no reason."))
    if answer.verdict == "pass" and not (commands and answer.observations):
        findings.append(_finding("unverified", "The verifier passed it without observing anything."))
    if answer.verdict == "skip" and not reason:
        findings.append(_finding("unverified", "The verifier skipped it, and gave no reason."))
    return GateResult("runtime-verify", "fail" if findings else answer.verdict, findings)


def _run(check: plans.Check, checkout: Path, log: Path, confine: Confine) -> Observation:
    note(log, f"$ {check.command}")
    path = os.pathsep.join([str(checkout / ".venv/bin"), str(checkout / "node_modules/.bin"), *os.get_exec_path()])
    command = confine(["/bin/sh", "-c", f"exec 2>&1\n{check.command}"], [checkout])
    seconds = min(COMMAND_SECONDS, config.gate_seconds())
    ended = process.run(process.Launch(command, checkout, {"PATH": path, "NO_COLOR": "1"}), "", seconds)
    ending = f"[stopped after {seconds} seconds]" if ended.status is None else f"[{ended.status}]"
    observed = f"{_shown(ended.output + ended.errors)}\n{ending}".strip()
    note(log, observed)
    # Of a flood only the end is kept, which must not pass for the whole.
    is_whole = len(ended.output.encode()) < process.KEPT_BYTES or not check.expected
    holds = ended.status == check.status and is_whole and check.accepts(ended.output)
    expected = "\n".join(filter(None, [f"$ {check.command}", check.expected, f"[{check.status}]"]))
    return Observation(expected, observed, holds)


def _edits(checkout: Path) -> bytes:
    return git_bytes(checkout, "diff", "--binary", "--no-ext-diff", "--no-textconv", "HEAD")


def _failures(observations: list[Observation]) -> list[GateFinding]:
    return [
        _finding("observed-wrong", f"Expected:\n{_shown(one.expected)}\nObserved:\n{clip(one.observed, 2 * _SHOWN)}")
        for one in observations
        if not one.holds
    ]


def _finding(rule: str, message: str) -> GateFinding:
    return GateFinding(rule, "", message)


def _shown(text: str) -> str:
    return clip(printable(text[: 2 * _SHOWN]).strip(), _SHOWN)
