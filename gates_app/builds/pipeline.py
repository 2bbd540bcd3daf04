"""One package, from its first step to its pull request. Each stage starts from what the database says is done."""

import time
from contextlib import ExitStack
from pathlib import Path

from gates_app import confinement, forges
from gates_app.builds import commits, documents, states
from gates_app.builds.halts import Cause, Halt
from gates_app.builds.ledger import Ledger
from gates_app.builds.publishing import publish
from gates_app.builds.report import pull_request_body
from gates_app.builds.workshop import Workshop
from gates_app.ci_checks import inherited
from gates_app.gates import GATES
from gates_app.models import Build, BuildStatus, Mode, Verdict
from gates_app.verdicts import GateFinding
from packages_app.models import Package
from throughline_site.core import config
from throughline_site.core.branches import GitFailed, git
from throughline_site.core.markdown import clip, printable

OVERSIZED_TRIES = 2


class Pipeline:
    def __init__(self, ledger: Ledger, build: Build, below: Build | None, stack: ExitStack) -> None:
        self.ledger, self.build, self.below, self.run = ledger, build, below, ledger.run
        self.root, self.is_ours = Path(self.run.root), self.run.mode != Mode.SUBMITTED
        self.workshop = Workshop(ledger, build, stack)

    def try_base(self) -> None:
        """A check that fails before any change would fail every package, so no agent is started for it.

        It halts once for each base and its commands, since the package may be the one that mends it.
        """
        build, commit = self.build, self.run.base_commit
        baseline = {"commit": commit, "checks": self.run.checks}
        if self.run.baseline == baseline:
            return
        self.ledger.save(build, status=BuildStatus.BUILDING)
        self.ledger.enter(build, "baseline")
        faults = inherited(self.workshop.judge("ci-checks", commit, commit).findings)
        with self.ledger.writing() as caller:
            self.run.change(caller, baseline=baseline)
        if faults:
            where = f"{_line(self.run.base_branch, 100)} fails its own checks at {commit[:7]}, before any change."
            raise Halt(Cause.BASE, "\n".join([where, *(one.message for one in faults)]))

    def carry_out(self) -> None:
        build = self.build
        self._begin()
        if not build.verified_commit:
            self._take_steps()
            while failed := next(
                (one for gate in GATES if not (one := self._verdict(gate, build.base)).is_cleared), None
            ):
                self._rework(failed)
            self.ledger.enter(build, "flip")
            diff = commits.lines_changed(self.root, build.base, build.head)
            closing = documents.flip(self.root, build) if self.is_ours else build.head
            self._move_to(closing, verified_commit=build.head, diff=diff)
        if self.is_ours:
            self._publish()
        with self.ledger.writing() as caller:
            build.change(caller, status=BuildStatus.DONE, stage="")
            build.package.log(caller, f"The gates passed on {build.verified_commit[:12]}; merge {build.branch}.")

    def _begin(self) -> None:
        build = self.build
        with self.ledger.writing() as caller:
            if self.is_ours:
                states.claim(caller, build)
            base = build.base or (self.below.head if self.below else self.run.base_commit)
            build.change(caller, status=BuildStatus.BUILDING, base=base, head=build.head or base)
        if not self.is_ours:
            return
        tip = commits.tip_of(self.root, build.branch)
        if tip and tip != build.head and commits.contains(self.root, tip, build.head):
            self.ledger.save(build, head=tip, verified_commit="")  # a person's commits, which the gates must see
        elif tip or build.head != build.base:
            commits.advance(self.root, build.branch, build.head)
        if not build.verified_commit:
            self._catch_up()

    def _catch_up(self) -> None:
        """The base takes in the integration branch as the head does, so that the gates see only this package's work."""
        build, name = self.build, _line(self.run.base_branch, 100)
        if commits.contains(self.root, build.base, self.run.base_commit):
            return
        base = self.workshop.merged(build.base, self.run.base_commit, f"Merge {name} into the packages below")
        if build.head == build.base:
            self.ledger.progress(build, base=base, head=base)
        else:
            head = self.workshop.merged(build.head, base, f"Merge {name} into {build.branch}")
            own = git(self.root, "rev-list", "--first-parent", build.head, f"^{build.base}").split()
            if commits.contains(self.root, base, own[-1]) or not commits.lines_changed(self.root, base, head):
                raise Halt(Cause.MERGED, f"{name} already has work from {build.branch}, so the gates cannot judge it.")
            self._move_to(head, base=base, reviewed_through="")

    def _take_steps(self) -> None:
        build, steps = self.build, self.build.steps
        while build.steps_done < len(steps):
            if build.steps_reviewed < build.steps_done:  # the last step is covered by the review of the whole
                since = build.reviewed_through or build.base
                while (
                    since != build.head and not (verdict := self._verdict("review", since, build.steps_done)).is_cleared
                ):
                    self._rework(verdict)
                self.ledger.progress(build, steps_reviewed=build.steps_done, reviewed_through=build.head)
            number, step = build.steps_done + 1, steps[build.steps_done]
            task = f"Step {number} of {len(steps)}: {step}"
            subject = step if len(steps) > 1 else build.package.title
            self._move_to(self._write("author", f"step({number})", subject, task), steps_done=number)

    def _verdict(self, gate: str, base: str, step: int = 0) -> Verdict:
        """A failure stands too, or killing the runner would buy another try at a review."""
        earlier = self.build.verdicts.filter(gate=gate, base=base, commit=self.build.head, step=step).last()
        if (
            earlier
            and self.build.still_holds(earlier)
            and (earlier.is_cleared or earlier.created_at >= self.run.attempt_at)
        ):
            return earlier
        self.ledger.require_tokens()
        self.ledger.enter(self.build, gate)
        began = time.monotonic()
        result = self.workshop.judge(gate, base)
        result.evidence["sandbox"] = confinement.available() or "none"
        return self.ledger.record(self.build, result, base, step, time.monotonic() - began)

    def _rework(self, failed: Verdict) -> None:
        build, gate = self.build, failed.gate
        stopping = [one for one in failed.found if one.stops] or failed.found
        stopping.sort(key=lambda one: not one.structural)
        findings = "\n".join(f"{one.path}: {one.message}".removeprefix(": ") for one in stopping) or str(failed)
        if failed.verdict != "fail":
            raise Halt(Cause.GATE_BLOCKED, findings, gate)
        if not self.is_ours:
            raise Halt(Cause.GATE_FAILED, findings, gate)
        if any(one.structural for one in stopping):
            raise Halt(Cause.STRUCTURAL, findings, gate)
        place = f"{gate} {failed.step}"
        if (made := build.attempts.get(place, 0)) >= config.most_reworks():
            raise Halt(Cause.REWORK_EXHAUSTED, findings, gate)
        head = self._mend(gate, findings, sum(map(_allowance, stopping)) or config.rework_scope_floor())
        self._move_to(head, reworks=build.reworks + 1, attempts=build.attempts | {place: made + 1})

    def _mend(self, gate: str, findings: str, most_lines: int) -> str:
        """An attempt that is too large is thrown away, and is not counted."""
        rule = f"Mend these findings, and change nothing else: at most {most_lines} lines of code, apart from tests."
        excess = ""
        for _ in range(OVERSIZED_TRIES):
            task = f"Rework: the {gate} gate failed. {rule} {excess}\n{clip(findings, 20_000)}"
            kind = f"rework({self.build.reworks + 1})"
            head = self._write("rework", kind, f"mend what {gate} found", task, gate, findings)
            if (size := self.workshop.size_of_rework(head)) <= most_lines:
                return head
            self.workshop.tree.go_back(self.build.head)
            excess = f"A rework of {size} lines, against a bound of {most_lines}, was discarded."
            self.ledger.log(self.build, excess)
        raise Halt(Cause.REWORK_TOO_LARGE, f"{excess}\n{findings}", gate)

    def _write(self, stage: str, kind: str, subject: str, task: str, gate: str = "", findings: str = "") -> str:
        self.ledger.require_tokens()
        authored = self.workshop.write(stage, task)
        self.ledger.save(self.build, tokens=self.build.tokens + authored.tokens, session=authored.session_id[:120])
        if authored.outcome == "blocked":
            raise Halt(Cause.DESIGN, authored.reason, gate)
        head = self.workshop.commit(kind, _line(subject, 72), authored.declarations)
        if head == self.build.head:
            left = f"{gate} found: {clip(findings, 20_000)}" if findings else task
            raise Halt(Cause.NO_CHANGE, f"The author reported success, and changed nothing.\n{left}", gate)
        return head

    def _move_to(self, head: str, **values: object) -> None:
        """The database first: a branch that lags behind it is caught up by the next runner."""
        self.ledger.progress(self.build, head=head, **values)
        if self.is_ours:
            commits.advance(self.root, self.build.branch, head)

    def _publish(self) -> None:
        build, is_combined = self.build, self.run.mode == Mode.COMBINED
        together = list(self.run.builds.all()) if is_combined else [build]
        if together[-1] != build:
            return
        self.ledger.enter(build, "publish")
        titles = Package.objects.filter(builds__in=together).order_by("builds").values_list("key", "title")
        title = _line("; ".join(f"{key}: {title}" for key, title in titles), 200)
        # After a halt, the one below may have been merged and its branch deleted.
        base = self.below.branch if self.below and not (is_combined or self.below.merged_at) else self.run.base_branch
        request = forges.PullRequest(build.branch, base, title, pull_request_body(together))
        try:
            pushed, address = publish(self.root, build.head, request)
        except (GitFailed, forges.ForgeFailed) as failure:
            raise Halt(Cause.PUBLISH, str(failure)) from None
        for one in together:
            self.ledger.progress(one, pushed=pushed, pull_request=address)


def _allowance(finding: GateFinding) -> int:
    return max(config.rework_scope_floor(), config.rework_scope_factor() * finding.region_lines)


def _line(text: str, limit: int) -> str:
    return clip(" ".join(printable(text).split()), limit)
