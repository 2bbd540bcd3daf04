"""Finds what recurred across a run's packages, and proposes the accepted ones for LEARNINGS.md."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce
from pathlib import Path

import msgspec

from decisions_app.documents import layout
from decisions_app.documents.outline import Section, read_outline
from gates_app import forges
from gates_app.builds import commits
from gates_app.builds.publishing import publish
from gates_app.builds.saved import edited
from gates_app.models import Learning, Run, Verdict
from gates_app.verdicts import GateFinding
from packages_app.designs.notes import HINT
from throughline_site.core import branches
from throughline_site.core.callers import Caller
from throughline_site.core.markdown import inline
from throughline_site.core.models import Checkout

FEWEST_PACKAGES, KEPT_FINDINGS = 2, 20
_SEVERITIES = ("nit", "minor", "major", "blocker")


def offer(caller: Caller, run: Run) -> None:
    seen: dict[str, list[tuple[str, GateFinding]]] = defaultdict(list)
    for verdict in Verdict.objects.filter(build__run=run).select_related("build__package"):
        for finding in verdict.found:
            # Every finding of a review has the same few rules, so only its tags tell a kind.
            for tag in finding.tags or [finding.rule] * (verdict.gate == "test-first" and finding.stops):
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
    root = Path(run.root) if run.is_here and run.root else Checkout.home_of(run.project_id).root
    branch = f"docs/learnings/{run.key}"
    integration = branches.integration(root)
    parent = commits.tip_of(root, branch) or integration.commit
    content = edited(commits.read_file(root, parent, layout.LEARNINGS), partial(reduce, recorded_in, accepted))
    title, body = (
        f"Record what run {run.key} taught",
        "\n".join(f"- {one.tag}: {inline(one.summary, 300)}" for one in accepted),
    )
    commit = commits.commit_files(root, parent, {layout.LEARNINGS: content}, title)
    commits.advance(root, branch, commit)
    try:
        return (
            branch,
            publish(root, commit, forges.PullRequest(branch, integration.branch, title, body))[1] or None,
            None,
        )
    except (branches.GitFailed, forges.ForgeFailed) as failure:
        return branch, None, str(failure)


def recorded_in(text: str, learning: Learning) -> str:
    """A kind that is known already reinforces its entry."""
    lines = text.rstrip().split("\n") if text.strip() else ["# Learnings"]
    outline = read_outline("\n".join(lines))
    if known := next((one for one in outline.sections if _is_about(one, learning.tag)), None):
        _reinforce(lines, known, learning)
    else:
        last = max(map(int, re.findall(r"(?mi)^## L-([0-9]{1,9})", text)), default=0)
        lines += ["", *_entry(last + 1, learning)]
    return "\n".join([*lines, ""])


def _is_about(section: Section, tag: str) -> bool:
    heading = re.match(r"(?i)L-[0-9]+:?(.*)", section.heading)
    classes = re.findall(r"(?im)^[-*+] +\**pattern class\W+(.+)", section.text)
    return heading is not None and tag in map(layout.slug, [heading[1], *classes])


def _reinforce(lines: list[str], section: Section, learning: Learning) -> None:
    found = msgspec.convert(learning.findings, list[GateFinding])

    def with_files(hint: re.Match[str]) -> str:
        named = HINT.findall(hint[2])
        # An entry that names no file applies to them all.
        return f"{hint[1]}{', '.join(dict.fromkeys([*named, *_files(found)])) if named else ''}]"

    for number, line in section.prose:
        if label := re.match(r"(?i)[-*+] +\**severity range[*: ]+", line):
            line = label[0] + _range(
                [*re.findall("|".join(_SEVERITIES), line.lower()), *(one.severity for one in found)]
            )
        lines[number - 1] = re.sub(r"(?i)(files\s*[=:]\s*\[)([^\[\]]*)\]", with_files, line)
    end = max((number for number, line in section.lines if line.strip()), default=section.line)
    lines.insert(end, f"- Recurred again: {inline(', '.join(learning.packages))} (run {learning.run.key})")


def _entry(number: int, learning: Learning) -> list[str]:
    found = msgspec.convert(learning.findings, list[GateFinding])
    flags = f"structural={any(one.structural for one in found)} rework={any(one.stops for one in found)}"
    return [
        f"## L-{number:03}: {learning.tag}",
        f"- Pattern class: {learning.tag}",
        f"- Recurred across: {inline(', '.join(learning.packages))} (first observed run {learning.run.key})",
        f"- Severity range: {_range([one.severity for one in found])}",
        f"- Subject-area hints: files=[{', '.join(_files(found))}] tags=[{learning.tag}]",
        f"- Flags: {flags.lower()}",
        f"- Summary: {inline(learning.summary, 300)}",
        f"- Representative evidence: {inline(found[-1].message, 300)}",
    ]


def _files(found: Sequence[GateFinding]) -> list[str]:
    paths = sorted({inline(re.sub(r":[0-9-]+$|[\[\],`]", "", one.path)) for one in found if one.path})
    return [f"`{path}`" if " " in path else path for path in paths]


def _range(severities: Sequence[str]) -> str:
    return f"{min(severities, key=_SEVERITIES.index)}\N{EN DASH}{max(severities, key=_SEVERITIES.index)}"
