"""The test-first verdict on one branch."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gates_app.replay import cheats
from gates_app.replay.change import Change
from gates_app.replay.checkout import SetupFailed
from gates_app.replay.declarations import FIRST, declared_between
from gates_app.replay.mutation import Mutation
from gates_app.replay.old_tests import OldTests
from gates_app.replay.reports import path_of
from gates_app.replay.runs import NoReport, Runs
from gates_app.verdicts import Confine, GateFinding, GateResult, unconfined
from throughline_site.core.branches import SETTINGS_FILE, GitFailed, git
from throughline_site.core.globs import covers
from throughline_site.core.refusals import Invalid

MOST_FINDINGS = 100


def judge_tests(
    root: Path,
    base: str,
    head: str,
    *,
    checks: Mapping[str, str],
    declared_files: Sequence[str] = (),
    confine: Confine = unconfined,
    env: Mapping[str, str] | None = None,
) -> GateResult:
    """Judge `head` against its merge base with `base`. Raises Invalid if they have none."""
    try:
        change = Change(root, base, head, checks.get("test", "").strip())
    except GitFailed:
        raise Invalid(f"{base[:40]} and {head[:40]} share no history here; in a shallow clone, fetch it all.") from None
    declarations = declared_between(root, change.base, change.head)
    evidence: dict[str, Any] = {"base": change.base, "head": change.head, "command": change.command}
    evidence |= {"declarations": list(map(str, declarations)), "red": [], "lines": _lines(change)}
    findings = [*_out_of_scope(change, declared_files), *cheats.tampering(change), *cheats.runner_detection(change)]
    with ExitStack() as stack:
        runs = Runs(change, declarations, checks.get("setup", ""), confine, env, stack)
        try:
            for finding in _replay(runs, evidence):
                findings.append(finding)
        except NoReport as failure:
            findings.append(GateFinding("no-report", "", str(failure)))
        except (SetupFailed, Invalid, OSError) as failure:
            findings.append(GateFinding("setup-failed", "", str(failure)))
    for test in sorted(runs.flaky):
        findings.append(GateFinding("flaky", path_of(test), f"{test} failed, then passed.", "minor"))
    if runs.by_status:
        message = "The command gives no per-test results, so only exit statuses were compared. Have it write JUnit XML."
        findings.append(GateFinding("weak-evidence", "", message, "minor"))
    findings.sort(key=lambda finding: not finding.stops)
    evidence |= {"runs": runs.log, "not_run": runs.not_run}
    evidence |= {"findings_left_out": max(0, len(findings) - MOST_FINDINGS)}
    is_stopped = any(finding.stops for finding in findings)
    return GateResult("test-first", "fail" if is_stopped else "pass", findings[:MOST_FINDINGS], evidence)


def _replay(runs: Runs, evidence: dict[str, Any]) -> Iterator[GateFinding]:
    change = runs.change
    if not change.command:
        yield GateFinding("no-report", SETTINGS_FILE, "No test command is set; add `test` under [checks].")
        return
    if failures := list(_head_failures(runs)):
        yield from failures
        return
    faults = list(OldTests(runs).findings())
    yield from faults
    is_skipped = any(one.kind == FIRST and one.subject == "skip" and one.reason for one in runs.declarations)
    is_owed = bool(change.grown) and not is_skipped
    red = runs.red if is_owed or (change.grown and change.test_side("head")) else set()
    evidence["red"] = sorted(red)[:200]
    if is_owed and not red:
        message = "Code changed, and no test fails on the base and passes here. Add one that needs the change"
        yield GateFinding("no-red", change.grown[0], f"{message}; or, for a refactor, `{FIRST}: skip -- REASON`.")
        return
    yield from cheats.hard_coding(change, red)
    if not any(fault.stops for fault in faults):
        yield from Mutation(runs, red).findings()


def _head_failures(runs: Runs) -> Iterator[GateFinding]:
    results, ended = runs.head.results, runs.head.ended
    for test in sorted(results.having("failed")):
        yield GateFinding("head-failed", path_of(test), f"{test} fails: {results.cases[test].message[:300]}".strip())
    for path, why in results.unloaded.items():
        yield GateFinding("head-failed", path, f"The tests do not load: {why[-600:]}")
    if runs.head.is_green and ended.status != 0:
        yield GateFinding("head-failed", "", f"`{runs.change.command}` {ended.summary}:\n{ended.tail}")


def _out_of_scope(change: Change, declared: Sequence[str]) -> Iterator[GateFinding]:
    for path in [*change.on("code"), *change.on("project")] if declared else ():
        if not covers(declared, path):
            message = "The package does not declare this file. Undo the change, or have a person add it to the package."
            yield GateFinding("out-of-scope", path, message, "major" if path in change.on("code") else "minor")


def _lines(change: Change) -> dict[str, int]:
    """Lines added and removed in each file, for the reviewer to hold against the design's estimate."""
    listed = git(change.root, "diff-tree", "-r", "--numstat", "-z", "--no-renames", change.base, change.head)
    rows = (row.split("\t", 2) for row in listed.split("\0") if row)
    return {path: int(added) + int(removed) for added, removed, path in rows if added.isdigit()}
