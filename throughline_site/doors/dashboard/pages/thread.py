"""The page of `why`, and a thread as the links that are drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from throughline_site.core.refusals import Refusal
from throughline_site.doors.dashboard.regions import Visit, region
from throughline_site.workspace.services import thread
from throughline_site.workspace.thread.views import Gap, Strand, Thread

MOST_SHOWN = 12


class Drawn(NamedTuple):
    kind: str
    items: Sequence[Any]
    gaps: Sequence[Gap] = ()
    more: int = 0

    @property
    def state(self) -> str:
        return "broken" if any(gap.broken for gap in self.gaps) else "held" if self.items else "empty"


@region("why")
def why(visit: Visit) -> dict[str, Any]:
    path = visit.filters("path").get("path", "")
    context: dict[str, Any] = {"title": f"Why {path}".strip(), "path": path, "project": visit.project}
    try:
        found = thread.why(visit.in_project, path) if path else None
    except Refusal as refusal:
        return context | {"problem": str(refusal)}
    if found:
        context["links"] = [
            Drawn("commit", found.commits),
            Drawn("package", found.packages),
            Drawn("requirement", found.requirements),
            Drawn("decision", found.decisions),
            Drawn("session", found.sessions),
            Drawn("evidence", found.evidence),
        ]
    return context | {"found": found}


def drawn(one: Thread) -> list[list[Drawn]]:
    """A line for each package. A requirement that has none gets one line, which stops at once."""
    lines = []
    strands: list[Strand | None] = [*one.strands] or [None]
    for strand in strands:
        held: dict[str, Sequence[Any]] = {
            "requirement": [one],
            "package": [strand.package] if strand else [],
            "decision": strand.decisions if strand else [],
            "session": strand.sessions if strand else [],
            "commit": strand.commits if strand else [],
            "evidence": strand.evidence if strand else [],
        }
        gaps = [gap for gap in one.gaps if gap.package in (None, strand and strand.package.id)]
        lines.append(
            [
                Drawn(kind, items[:MOST_SHOWN], [gap for gap in gaps if gap.link == kind], len(items[MOST_SHOWN:]))
                for kind, items in held.items()
            ]
        )
    return lines
