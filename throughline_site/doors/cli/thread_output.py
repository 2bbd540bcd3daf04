"""Words for `why`, and the matrix of `trace` as Markdown and as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from throughline_site.core.markdown import clip, inline, printable
from throughline_site.workspace.thread.views import (
    CommitLink,
    DecisionLink,
    Gap,
    PackageLink,
    SessionLink,
    Trace,
    Why,
)

_HEADING = (
    "Requirement",
    "Title",
    "Thread",
    "Package",
    "Status",
    "Decisions",
    "Sessions",
    "Commits",
    "Evidence",
    "Gaps",
)
_MOST_IN_A_CELL = 5
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def why_text(found: Why) -> str:
    blocks = {
        "Commit": [_commit(one, found) for one in found.commits],
        "Looked past": [f"{one.id[:7]} {one.subject} ({one.reason})" for one in found.looked_past],
        "Package": [f"{one.id} {one.title} ({_standing(one)}){_inferred(one.inferred)}" for one in found.packages],
        "Requirement": [
            f"{one.id} {one.title}{f' ({one.status})' * (one.status != 'live')}{_inferred(one.inferred)}"
            for one in found.requirements
        ],
        "Decision": [f"{one.id} {one.title} ({_decided(one)}; {one.reason})" for one in found.decisions],
        "Session": list(map(_session, found.sessions)),
        "Evidence": [f"{one.gate}: {one.verdict} on {one.commit[:7]} ({one.package})" for one in found.evidence],
        "Note": found.notes,
    }
    rows = (
        f"{label * (not at):<13}{_one_line(text)}" for label, texts in blocks.items() for at, text in enumerate(texts)
    )
    return "\n".join([f"{found.path}{f':{found.line}' * bool(found.line)}", *rows])


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _inferred(is_inferred: bool) -> str:
    return " [inferred]" * is_inferred


def _commit(commit: CommitLink, found: Why) -> str:
    about = [commit.author, f"{commit.at:%Y-%m-%d}"]
    about += [f"in {commit.path}"] * (commit.path != found.path)
    about += [f"{commit.lines} line{'s' * (commit.lines != 1)}"] * bool(commit.lines and not found.line)
    link = f" → {commit.package}, {commit.basis}" * bool(commit.package)
    return f"{commit.id[:7]} {clip(commit.subject, 100)} ({', '.join(about)}){link}"


def _standing(package: PackageLink) -> str:
    return package.status + (", verified" if package.verified else ", unverified" * (package.status == "done"))


def _decided(decision: DecisionLink) -> str:
    return decision.status + f" by {decision.superseded_by}" * bool(decision.superseded_by)


def _session(session: SessionLink) -> str:
    about = filter(None, [session.provider, session.role, "no transcript" * (not session.indexed)])
    return f"{session.id} {session.title} ({', '.join(about)}){_inferred(session.inferred)}"


def _rows(trace: Trace, most: int | None) -> Iterator[list[str]]:
    """One for each requirement and package."""

    def listed(items: list[str]) -> str:
        return "; ".join([*items[:most], f"{len(items) - most} more"] if most and len(items) > most else items)

    for thread in trace.requirements:
        start = [thread.id, thread.title, thread.state]
        if not thread.strands:
            yield [*start, *[""] * 6, listed([gap.rule for gap in thread.gaps])]
        for one in thread.strands:
            yield [
                *start,
                one.package.id + _inferred(one.package.inferred),
                _standing(one.package) if trace.has_verdicts else one.package.status,
                listed([d.title + f" ({d.status})" * (d.status != "ratified") for d in one.decisions]),
                listed(list(dict.fromkeys(s.id[: 8 if most else None] for s in one.sessions))),
                # With its subject, or a spreadsheet would read an id such as 1234e56 as a number.
                listed([(c.id[:7] if most else f"{c.id} {c.subject}") + _inferred(c.inferred) for c in one.commits]),
                listed([f"{e.gate}: {e.verdict}" for e in one.evidence]),
                listed([gap.rule for gap in thread.gaps if gap.package in (None, one.package.id)]),
            ]


def trace_markdown(trace: Trace) -> str:
    if not trace.requirements:
        return "\n".join(["There are no requirements: they come from docs/PRD.md, or from spec-kit.", *trace.notes])
    cells = ([_table_cell(cell) for cell in row] for row in _rows(trace, _MOST_IN_A_CELL))
    table = "\n".join(f"| {' | '.join(row)} |" for row in (_HEADING, ["---"] * len(_HEADING), *cells))
    states = ", ".join(f"{count} {state}" for state, count in Counter(one.state for one in trace.requirements).items())
    breaks = [f"- {inline(one.id)}: {inline(g.message)}" for one in trace.requirements for g in one.gaps if g.broken]
    blocks = [table, f"Threads at {trace.commit[:7]}: {states}.", "\n".join(breaks), *trace.notes]
    return "\n\n".join(filter(None, blocks))


def _table_cell(text: str) -> str:
    return inline(text.replace("\\", "\\\\").replace("|", "\\|").replace("](", "]\\("))


def trace_csv(trace: Trace) -> bytes:
    """With a byte order mark, without which Excel does not take it for UTF-8."""
    written = io.StringIO()
    rows = ([_text_cell(cell) for cell in row] for row in _rows(trace, None))
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows([_HEADING, *rows])
    return written.getvalue().encode("utf-8-sig")


def _text_cell(text: str) -> str:
    """A spreadsheet runs a formula, and rewrites a number or a date. Some also split a line at its semicolons."""
    text = re.sub(rf"(?<=;)(?=[\s\"]*[{re.escape(''.join(_FORMULA))}])", "'", _one_line(text))
    is_value = re.fullmatch(
        r"(?i)[\d\s.,:/%$e-]*\d%?|true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-\d+", text
    )
    return f"'{text}" if text.startswith(_FORMULA) or is_value else text


def failures_text(failing: list[tuple[str, Gap]]) -> str:
    return "\n".join(_one_line(f"{id}: {gap.rule}: {gap.message}") for id, gap in failing)
