"""The text of a phase's pull request."""

import re
from collections.abc import Collection, Iterable, Mapping

from decisions_app.documents.requirements import compare
from gates_app.phases.critique import Critique
from gates_app.phases.worktree import Worktree
from throughline_site.core.markdown import clip, printable

_ITEM_LIMIT = 1000
_SECTION_LIMIT = 14_000  # four sections then fit GitHub's 65,536 characters
_RETIRED = ("superseded", "deprecated", "rejected")
_MARKUP = re.compile(r"^[#>/+-]|[\\`*~$<\[@]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")  # snake_case is none
_REFERENCE = re.compile(r"(?i)@|(#|\bGH-|/(issues|work_items|pull)/)(?=\d)")


def prd_body(worktree: Worktree, assumptions: Mapping[str, str]) -> str:
    delta = compare(worktree.forked.requirements, worktree.library.requirements)
    kinds = {"Added": delta.added, "Changed": delta.changed, "Removed": delta.removed}
    changes = [f"{label}: {', '.join(ids)}" for label, ids in kinds.items() if ids]
    merged, moved = worktree.merged, [*delta.changed, *delta.removed]
    citing = [(one.path, one.status, one.requirements) for one in merged.designs]
    citing += [(one.path, one.status, one.mentions) for one in merged.decisions]
    stale = [
        f"{path} ({status}) cites {', '.join(ids)}"
        for path, status, cited in citing
        if not status.startswith(_RETIRED) and (ids := [one for one in moved if one in cited])
    ]
    return "\n".join(
        [
            _section("Requirements", changes, "No requirement changes."),
            _section("Open assumptions & waivers", _open(assumptions)),
            _section("TDDs and ADRs made stale", stale, "Cascade: none"),
        ]
    )


def design_body(
    worktree: Worktree, paths: Collection[str], assumptions: Mapping[str, str], critique: Critique | None, waiver: str
) -> str:
    library = worktree.library
    described = {
        one.path: f"{one.title} ({one.status}), for {', '.join(one.requirements) or 'no requirement'}"
        for one in library.designs
    } | {one.path: f"{one.title} ({one.status})" for one in library.decisions}

    def listed(kind: str) -> list[str]:
        return [f"{path}: {described.get(path, 'removed')}" for path in paths if worktree.kind_of(path) == kind]

    waived = [f"The design critique — waived: {waiver}"] if waiver else []
    return "\n".join(
        [
            _section("TDDs", listed("tdd")),
            _section("ADRs", listed("adr")),
            _section("Design critique", _verdict(critique, waiver)),
            _section("Open assumptions & waivers", [*waived, *_open(assumptions)]),
        ]
    )


def _verdict(critique: Critique | None, waiver: str) -> list[str]:
    if critique is None:
        return ["Verdict: none for this content, waived"]
    unknown = "" if ":" in critique.author else ", model not stated"
    return [
        f"Verdict: {critique.verdict.upper()}" + ", waived" * bool(waiver),
        f"Reviewer: {critique.reviewer}. Author: {critique.author}{unknown}.",
        f"Summary: {critique.summary}",
        *(
            f"{'Blocking' if one.blocking else 'Advice'}, {one.path}: {one.problem} Fix: {one.fix}"
            for one in critique.findings
        ),
    ]


def _open(assumptions: Mapping[str, str]) -> list[str]:
    return [f"{name} — {answer}" for name, answer in assumptions.items() if not re.match(r"(?i)\s*resolved\b", answer)]


def _section(heading: str, items: Iterable[str], otherwise: str = "None.") -> str:
    lines = [f"- {_inert(item)}" for item in items]
    shown, room = [], _SECTION_LIMIT
    for line in lines:
        if (room := room - len(line) - 1) >= 0:
            shown.append(line)
    if left_out := len(lines) - len(shown):
        shown.append(f"- And {left_out} more, for which there is no room.")
    return "\n".join([f"## {heading}", "", *(shown or [otherwise]), ""])


def _inert(text: str) -> str:
    """One line, since GitLab obeys a line such as /merge. A word joiner stops mentions, and "closes #1"."""
    line = _MARKUP.sub(r"\\\g<0>", printable(clip(" ".join(text.split()), _ITEM_LIMIT)))
    return _REFERENCE.sub("\\g<0>\u2060", line)
