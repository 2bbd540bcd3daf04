"""A run as every door shows it."""

from datetime import datetime
from typing import Any

import msgspec
from django.db.models import prefetch_related_objects

from gates_app.builds.halts import NEXT_ACTIONS, Cause
from gates_app.builds.machines import awaits_its_machine
from gates_app.gates import GATES
from gates_app.models import Build, BuildStatus, Learning, Run, RunState, Verdict
from gates_app.verdicts import GateFinding
from throughline_site.core import team
from throughline_site.core.models import Machine

_PERCENT = {name: gate.percent for name, gate in GATES.items()} | {"flip": 95, "publish": 95}


class GateView(msgspec.Struct):
    name: str
    verdict: str  # also pending and running
    commit: str = ""
    findings: list[GateFinding] = []
    evidence: dict[str, Any] = {}


class BuildView(msgspec.Struct):
    id: str
    title: str
    status: str
    stage: str
    branch: str
    commit: str
    percent: int
    steps: int
    steps_done: int
    reworks: int
    gates: list[GateView]
    pull_request: str | None
    merged: bool
    tokens: int
    session: str | None
    log: str


class HaltView(msgspec.Struct):
    cause: str
    package: str | None
    gate: str | None
    detail: str
    artifact: str
    next_action: str


class LearningView(msgspec.Struct):
    id: int
    run: str
    status: str
    tag: str
    summary: str
    packages: list[str]


class RunView(msgspec.Struct):
    id: str
    state: RunState
    mode: str
    halt_cause: str | None
    halt: HaltView | None
    resume_at: datetime | None
    percent: int
    seconds: int
    tokens: int
    base_branch: str
    agents: dict[str, str]
    packages: list[BuildView]
    learnings: list[LearningView]  # those that are pending
    started_by: str
    created_at: datetime
    ended_at: datetime | None
    machine: str | None  # in a team
    machine_is_silent: bool
    machine_is_busy: bool  # with another project's run, so this one waits


def run_view(run: Run) -> RunView:
    builds = list(run.builds.all())
    prefetch_related_objects(builds, "package", "verdicts")  # unless a list of runs has
    packages = [build_view(build) for build in builds]
    percent = sum(one.percent for one in packages) // max(len(packages), 1)
    return RunView(
        id=run.key,
        state=RunState(run.state),
        mode=run.mode,
        halt_cause=run.halt_cause or None,
        halt=halt_view(run, builds),
        resume_at=run.resume_at,
        percent=100 if run.state == RunState.DONE else min(percent, 99),
        seconds=round(run.seconds),
        tokens=sum(build.tokens for build in builds),
        base_branch=run.base_branch,
        agents=run.cast | ({"author": run.submitter} if run.submitter else {}),
        packages=packages,
        learnings=[learning_view(one) for one in run.learnings.all() if one.status == Learning.Status.PENDING],
        started_by=run.started_by,
        created_at=run.created_at,
        ended_at=run.ended_at,
        machine=Machine.name_of(run.machine) if team.services() else None,
        machine_is_silent=run.is_out_of_reach,
        machine_is_busy=awaits_its_machine(run),
    )


def halt_view(run: Run, builds: list[Build]) -> HaltView | None:
    if not run.halt_cause:
        return None
    cause = Cause(run.halt_cause)
    about = next((one for one in builds if one.package.key == run.halt_package and cause != Cause.RUNNER), run)
    package, gate = run.halt_package or None, run.halt_gate or None
    return HaltView(cause, package, gate, run.halt_detail, str(about.log_path), NEXT_ACTIONS[cause])


def build_view(build: Build) -> BuildView:
    return BuildView(
        id=build.package.key,
        title=build.package.title,
        status=build.status,
        stage=build.stage,
        branch=build.branch,
        commit=build.verified_commit or build.head,
        percent=_percent(build),
        steps=len(build.steps),
        steps_done=build.steps_done,
        reworks=build.reworks,
        gates=[_gate_view(build, name) for name in GATES],
        pull_request=build.pull_request or None,
        merged=build.merged_at is not None,
        tokens=build.tokens,
        session=build.session or None,
        log=str(build.log_path),
    )


def learning_view(learning: Learning) -> LearningView:
    return LearningView(
        learning.pk, learning.run.key, learning.status, learning.tag, learning.summary, learning.packages
    )


def standing_verdict(build: Build, gate: str) -> Verdict | None:
    """A new commit voids the verdicts before it. The flip, which follows the gates, does not."""
    commit = build.verified_commit or build.head
    at_commit = [
        one for one in build.verdicts.all() if (one.gate, one.commit) == (gate, commit) and build.still_holds(one)
    ]
    return next((one for one in reversed(at_commit) if not (one.step and one.is_cleared)), None)


def _gate_view(build: Build, name: str) -> GateView:
    verdict = standing_verdict(build, name)
    is_running = (build.run.state, build.status, build.stage) == (RunState.RUNNING, BuildStatus.BUILDING, name)
    if is_running and not (verdict and verdict.is_cleared):
        return GateView(name, "running")
    if verdict is None:
        return GateView(name, "pending")
    return GateView(name, verdict.verdict, verdict.commit, verdict.found, verdict.evidence)


def _percent(build: Build) -> int:
    if build.status == BuildStatus.DONE:
        return 100
    if build.stage in ("", "baseline"):
        return 0
    if build.steps_done < len(build.steps):
        return 20 + 20 * build.steps_done // len(build.steps)
    return _PERCENT.get(build.stage, 40)
