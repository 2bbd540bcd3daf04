"""The ci-checks gate: the project's own tests, type checker and linter, on a clean checkout of one commit."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gates_app.checker_settings import as_on_base
from gates_app.replay.checkout import PROGRAM_FOLDERS, Checkout, SetupFailed
from gates_app.replay.shell import Ended
from gates_app.replay.suite import RERUNS, Suite
from gates_app.toolchains import Toolchain, detect_languages
from gates_app.verdicts import Confine, GateFinding, GateResult, unconfined
from throughline_site.core.branches import CHECKS, SETTINGS_FILE, git, settings_at
from throughline_site.core.refusals import Invalid

_NO_TESTS = re.compile(r"(?i)\b(ran 0 tests|no test(s| files)? (ran|found))\b")


def checks_at(root: Path, commit: str) -> dict[str, str]:
    """Each command as that commit defines it, and detected where it does not. "" is off."""
    stated = settings_at(root, commit, f"at {commit[:10]}").checks
    detected = [] if stated.keys() >= set(CHECKS) else _detect(root, commit)
    return {
        name: stated.get(name, " && ".join(dict.fromkeys(found[name] for found in detected if name in found)))
        for name in CHECKS
    }


def missing_programs(root: Path, checks: Mapping[str, str]) -> list[str]:
    """Those that a check starts with, and that a checkout would not find. A setup command may install any."""
    if checks.get("setup", "").strip():
        return []
    path = os.pathsep.join([*(str(root / folder) for folder in PROGRAM_FOLDERS), *os.get_exec_path()])
    names = dict.fromkeys(found[1] for one in checks.values() if (found := re.match(r"\s*(\w[\w.-]*)(\s|$)", one)))
    return [name for name in names if not shutil.which(name, path=path) and not _is_the_shells_own(name)]


def _is_the_shells_own(name: str) -> bool:
    asked = subprocess.run(["/bin/sh", "-c", 'command -v "$0"', name], capture_output=True, check=False)
    return asked.returncode == 0


def judge_checks(
    root: Path,
    head: str,
    *,
    checks: Mapping[str, str],
    base: str = "",
    confine: Confine = unconfined,
    env: Mapping[str, str] | None = None,
) -> GateResult:
    findings: list[GateFinding] = []
    ran: list[dict[str, Any]] = []
    commands = {name: command for name in CHECKS[1:] if (command := checks.get(name, "").strip())}
    if "test" not in commands:
        findings.append(GateFinding("no-tests", SETTINGS_FILE, "No test command is set; add `test` under [checks]."))
    static = [command for name, command in commands.items() if name != "test"]
    restored = as_on_base(root, base, head, static) if base and static else {}
    for path in git(root, "diff", "--name-only", base, head, "--", *PROGRAM_FOLDERS).splitlines() if base else ():
        findings.append(GateFinding("runner-tampered", path, "It would run in place of the project's tool; remove it."))
    try:
        with Checkout(root, head, checks.get("setup", ""), confine, env) as checkout:
            checkout.install()
            for name, command in commands.items():
                if name == "test":
                    ended = _test(checkout, command, findings)
                else:
                    with checkout.edited(restored, keep_new_files=True):
                        ended = checkout.run(command)
                ran.append({"name": name, "command": command, "status": ended.status, "output": ended.tail})
                ran[-1]["seconds"] = round(ended.seconds, 2)
                if ended.status != 0:
                    findings.append(GateFinding(f"{name}-failed", "", f"`{command}` {ended.summary}:\n{ended.tail}"))
    except (SetupFailed, Invalid) as failure:
        findings.append(GateFinding("setup-failed", "", str(failure)))
    not_run = [f"{name}: no command" for name in CHECKS[1:] if name not in commands]
    evidence = {"commit": head, "checks": ran, "not_run": not_run, "as_on_base": sorted(restored)}
    return GateResult("ci-checks", "fail" if any(one.stops for one in findings) else "pass", findings, evidence)


def inherited(findings: Sequence[GateFinding]) -> list[GateFinding]:
    """Those of a base that any branch would get too. An author adds the first test, and setup has its own halt."""
    return [
        one
        for one in findings
        if one.stops
        and one.rule not in ("no-tests", "setup-failed")
        and not (one.rule == "test-failed" and _NO_TESTS.search(one.message))
    ]


def _test(checkout: Checkout, command: str, findings: list[GateFinding]) -> Ended:
    suite = Suite(checkout, command)
    run = suite.run(reruns=RERUNS)
    findings += [GateFinding("flaky", "", f"{test} failed, then passed.", "minor") for test in sorted(run.flaky)]
    if run.ended.status != 0:
        return run.ended
    if run.results.readable and not run.is_green:
        failed = ", ".join(sorted([*run.results.having("failed"), *run.results.unloaded])[:10])
        findings.append(GateFinding("test-failed", "", f"`{command}` ended with status 0, but these failed: {failed}."))
    elif run.results.readable or suite.names_a_known_runner:
        if not run.results.having("passed"):
            findings.append(GateFinding("no-tests", "", f"`{command}` reported no passing test, which is not a pass."))
    elif not run.ended.tail or _NO_TESTS.search(run.ended.tail):
        findings.append(GateFinding("no-tests", "", f"`{command}` shows no sign of running a test."))
    else:
        message = f"`{command}` gives no per-test results, so only its exit status was read. Have it write JUnit XML."
        findings.append(GateFinding("weak-evidence", "", message, "minor"))
    return run.ended


def _detect(root: Path, commit: str) -> list[dict[str, str]]:
    with Checkout(root, commit) as checkout:
        return [Toolchain(checkout.folder, language).checks() for language in detect_languages(checkout.folder)]
