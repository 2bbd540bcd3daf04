"""Finds what recurred across a run's packages, and proposes the accepted ones for LEARNINGS.md."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from decisions_app.documents import layout
from gates_app import forges
from gates_app.builds import commits
from gates_app.builds.publishing import publish
from gates_app.models import Learning, Run, Verdict
from gates_app.verdicts import GateFinding
from throughline_site.core import branches
from throughline_site.core.callers import Caller
from throughline_site.core.markdown import inline

FEWEST_PACKAGES, KEPT_FINDINGS = 2, 20
_SEVERITIES = ("nit", "minor", "major", "blocker")


def offer(caller: Caller, run: Run) -> None:
    seen: dict[str, list[tuple[str, GateFinding]]] = defaultdict(list)
    for verdict in Verdict.objects.filter(build__run=run).select_related("build__package"):
        for finding in verdict.found:
            # Every finding of a review has the same few rules, so only its tags tell a kind.
            for tag in finding.tags or [finding.rule] * (verdict.gate == "test-first"):
                if finding.severity != "nit":
                    seen[layout.slug(tag)].append((verdict.build.package.key, finding))
    for tag, found in seen.items():
        packages = list(dict.fromkeys(key for key, _ in found))
        if len(packages) >= FEWEST_PACKAGES and not run.learnings.filter(tag=tag).exists():
            findings = msgspec.to_builtins([finding for _, finding in found[:KEPT_FINDINGS]])
            run.learnings.create(tag=tag, packages=packages, findings=findings).announce(caller)


def propose(accepted: Sequence[Learning]) -> tuple[str, str | None, str | None]:
    """The branch, its pull request, and why it could not be published."""
    run = accepted[-1].run
    root, branch = Path(run.root), f"docs/learnings/{run.key}"
    integration = branches.integration(root)
    parent = commits.tip_of(root, branch) or integration.commit
    earlier = commits.read_file(root, parent, layout.LEARNINGS).rstrip() or b"# Learnings"
    last = max(map(int, re.findall(rb"(?mi)^## L-([0-9]{1,9})", earlier)), default=0)
    entries = "\n\n".join(_entry(number, one) for number, one in enumerate(accepted, last + 1))
    title = f"Record what run {run.key} taught"
    commit = commits.commit_files(root, parent, {layout.LEARNINGS: earlier + f"\n\n{entries}\n".encode()}, title)
    commits.advance(root, branch, commit)
    try:
        return (
            branch,
            publish(root, commit, forges.PullRequest(branch, integration.branch, title, entries))[1] or None,
            None,
        )
    except (branches.GitFailed, forges.ForgeFailed) as failure:
        return branch, None, str(failure)


def _entry(number: int, learning: Learning) -> str:
    found = msgspec.convert(learning.findings, list[GateFinding])
    severities = sorted({one.severity for one in found}, key=_SEVERITIES.index)
    files = sorted({re.sub(r":[0-9-]+$|[\[\],]", "", one.path) for one in found if one.path})
    flags = f"structural={any(one.structural for one in found)} rework={any(one.stops for one in found)}"
    return "\n".join(
        [
            f"## L-{number:03}: {learning.tag}",
            f"- Pattern class: {learning.tag}",
            f"- Recurred across: {inline(', '.join(learning.packages))} (first observed run {learning.run.key})",
            f"- Severity range: {severities[0]}\N{EN DASH}{severities[-1]}",
            f"- Subject-area hints: files=[{inline(', '.join(files))}] tags=[{learning.tag}]",
            f"- Flags: {flags.lower()}",
            f"- Summary: {inline(learning.summary, 300)}",
            f"- Representative evidence: {inline(found[-1].message, 300)}",
        ]
    )
