"""Commands that close a phase of design: the critique, and the pull requests."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from throughline_site.core.markdown import printable
from throughline_site.doors.cli.output import report, with_json_option

if TYPE_CHECKING:  # imported where they are used, so that other commands do not pay for them
    from gates_app.phases.proposals import Proposal
    from gates_app.phases.worktree import Worktree
    from throughline_site.core.callers import Caller


def _worktree() -> "Worktree":
    from gates_app.phases.worktree import Worktree

    worktree = Worktree(Path.cwd())
    if worktree.offline:
        click.echo(printable(f"Going on with what was last fetched: {worktree.offline}"), err=True)
    if outdated := worktree.outdated():
        warning = (
            f"This worktree lacks what was merged to {', '.join(outdated)}; merge {worktree.integration.branch} in."
        )
        click.echo(printable(warning), err=True)
    return worktree


def _caller() -> "Caller":
    from decisions_app.services.drafts import discard_draft
    from throughline_site.doors.cli.calling import caller_here

    return caller_here(discard_draft)


@with_json_option
@click.command()
@click.option("--author", metavar="CLIENT:MODEL", default="", help="Who wrote the design, such as claude:opus.")
def critique(author: str, as_json: bool) -> None:
    """Have another model judge the TDDs and ADRs that are not merged yet.

    Lint runs first. Exits with 0 for a pass, 1 for a block, and 2 if there is no verdict. It can take minutes.
    """
    from gates_app.phases.critique import critique as judge

    # Unwinding stops the reviewer, which would otherwise go on spending after we are gone.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    result = judge(_worktree(), author)
    findings = [
        f"{one.path}: {'blocking' if one.blocking else 'advice'}: {one.problem} Fix: {one.fix}"
        for one in result.findings
    ]
    by = f" ({result.reviewer})" if result.reviewer else ""
    # One line each, so that the reviewer's words cannot pose as the verdict's line.
    lines = [" ".join(line.split()) for line in (*findings, f"{result.verdict.upper()}{by}: {result.summary}")]
    report(result, "\n".join([*result.lint, *lines]), as_json=as_json)
    sys.exit(0 if result.verdict == "pass" else 1)


@click.group()
def propose() -> None:
    """Open the pull request for a PRD or a design. Merging it is left to a person."""


@with_json_option
@propose.command()
@click.argument("slug")
def prd(slug: str, as_json: bool) -> None:
    """Commit the PRD on docs/prd/SLUG, and open or update its pull request."""
    from gates_app.phases.proposals import propose_prd

    _report(propose_prd(_caller(), _worktree(), slug), as_json=as_json)


@with_json_option
@propose.command()
@click.argument("slug")
@click.option("--waive", metavar="REASON", help="Go on although the critique has not passed, and say why.")
def design(slug: str, waive: str | None, as_json: bool) -> None:
    """Commit the TDDs and ADRs on docs/design/SLUG, and open or update their pull request."""
    from gates_app.phases.proposals import propose_design

    _report(propose_design(_caller(), _worktree(), slug, waive), as_json=as_json)


def _report(proposal: "Proposal", *, as_json: bool) -> None:
    lines = [f"Committed on {proposal.branch}, which is now checked out" + (" and pushed." if proposal.pushed else ".")]
    if proposal.url is not None:
        lines.append(f"Pull request: {proposal.url}")
    else:
        if proposal.problem:
            lines += [proposal.problem, "Mend that and run this again, or open the pull request yourself:"]
        elif proposal.pushed:
            lines.append(f"Neither gh nor glab serves origin here. Open a pull request into {proposal.base} with this:")
        else:
            lines.append(f"There is no origin. Review the branch with this text, and merge it into {proposal.base}:")
        lines += ["", proposal.title, "", proposal.body]
    report(proposal, "\n".join(lines), as_json=as_json)
    sys.exit(1 if proposal.problem else 0)
