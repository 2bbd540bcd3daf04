"""`throughline gate`. It starts without Django, so that it fits any CI."""

import signal
import sys
from pathlib import Path

import click

from gates_app.verdicts import GateFinding, GateResult
from throughline_site.core import branches
from throughline_site.core.git import find_repository
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli.output import print_json, say, with_json_option


@with_json_option
@click.command()
@click.option("--base", required=True, metavar="REF", help="The branch to merge into. Its settings are used.")
@click.option("--head", default="HEAD", metavar="REF", help="The branch to judge, as committed. Default: HEAD.")
@click.option("--test-command", metavar="CMD", help="Run the tests with this, whatever the settings say.")
def gate(base: str, head: str, test_command: str | None, as_json: bool) -> None:
    """Replay a branch's tests and run the project's checks, with no model."""
    from gates_app.ci_checks import checks_at, inherited, judge_checks
    from gates_app.replay.judge import judge_tests

    if not (repository := find_repository(Path.cwd())):
        raise Invalid(f"{Path.cwd()} is not in a git repository; run this in the project to judge.")
    root = repository.worktree
    base, head = _commit(root, base), _commit(root, head)
    checks = checks_at(root, base) | ({} if test_command is None else {"test": test_command})
    if not checks["test"].strip():
        raise Invalid("The base names no test command; pass --test-command, or set [checks] test in throughline.toml.")
    # CI cancels with this signal. As an exception, it ends the tests and removes the checkouts.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gates = [judge_tests(root, base, head, checks=checks), judge_checks(root, head, checks=checks, base=base)]
    if base != head and (failed := {one.rule for one in inherited(gates[1].findings)}):
        for one in inherited(judge_checks(root, base, checks=checks).findings):
            if one.rule in failed:
                message = f"{one.rule} on the base too; mend it there, or change the command in its throughline.toml."
                gates[1].findings.append(GateFinding("base-failed", "", message, "minor"))
    verdict = "pass" if all(one.verdict == "pass" for one in gates) else "fail"
    if as_json:
        print_json({"verdict": verdict, "gates": gates})
    else:
        say("\n".join([*(line for one in gates for line in _lines(one)), f"Verdict: {verdict}"]))
    sys.exit(0 if verdict == "pass" else 1)


def _commit(root: Path, name: str) -> str:
    try:
        return branches.git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except branches.GitFailed:
        raise Invalid(f"{name} is not a commit in this clone; check the name, or fetch it.") from None


def _lines(result: GateResult) -> list[str]:
    lines = [f"{result.name}: {result.verdict}"]
    for finding in result.findings:
        label = finding.rule if finding.stops else f"warning, {finding.rule}"
        message = finding.message.replace("\n", "\n      ")
        lines.append(f"  [{label}] {finding.path}{': ' * bool(finding.path)}{message}")
    lines += [f"  Declared: {line}" for line in result.evidence.get("declarations", [])]
    return lines + [f"  Not run: {line}" for line in result.evidence.get("not_run", [])]
