"""Decisions, discoveries and free sections."""

from typing import Any

from django.db.models import Count, QuerySet

from decisions_app.models import Decision, DecisionStatus
from packages_app.models import Discovery, DiscoveryKind, DiscoveryStatus, Section
from packages_app.services.sections import FOCUS
from throughline_site.core.paging import paginate
from throughline_site.doors.dashboard.regions import Visit, region
from throughline_site.workspace.services.records import get_history

PAGE, HISTORY_PAGE, MOST_CHOICES, MOST_SECTIONS = 20, 15, 100, 50
_TEXTS = ("decision", "context", "alternatives", "consequences")


def _by_status(visit: Visit, rows: QuerySet[Any], statuses: list[str], default: str) -> dict[str, Any]:
    counts = dict(rows.values_list("status").annotate(count=Count("*")).order_by())
    chosen = visit.query.get("status", default)
    shown = rows.filter(status=chosen) if chosen in statuses else rows
    return {
        "page": paginate(
            shown, ("number",), lambda row: row, cursor=visit.query.get("cursor"), limit=PAGE, reverse=True
        ),
        "tabs": [("all", sum(counts.values())), *((status, counts.get(status, 0)) for status in statuses)],
        "chosen": chosen if chosen in statuses else "all",
    }


def _history(visit: Visit, kind: str) -> Any:
    paging = {"reverse": True, "limit": HISTORY_PAGE, "cursor": visit.query.get("history")}
    return get_history.run(visit.in_project, {"kind": kind, "id": str(visit.route["id"]), **paging})


@region("decisions")
def decisions(visit: Visit) -> dict[str, Any]:
    listed = _by_status(visit, Decision.of(visit.project.pk), DecisionStatus.values, "all")
    return listed | {"title": "Decisions", "topics": {f"decision {visit.project.pk}"}}


@region("decision")
def decision(visit: Visit) -> dict[str, Any]:
    record, rows = Decision.find(visit.in_project, visit.route["id"]), Decision.of(visit.project.pk)
    successor: dict[int, Any] = dict(
        rows.filter(status=DecisionStatus.SUPERSEDED).values_list("number", "superseded_by")
    )

    def onward(number: int) -> list[int]:
        chain = [number]
        while chain[-1] in successor:
            chain.append(successor[chain[-1]])
        return chain

    # Each with its distance from the decision that now stands, farthest first.
    chains = [onward(number) for number in (*successor, *onward(record.number))]
    steps = {chain[0]: len(chain) for chain in chains if record.number in chain or chain[0] in onward(record.number)}
    chain = sorted(rows.filter(number__in=list(steps)[:MOST_CHOICES]), key=lambda one: (-steps[one.number], one.number))
    binding = rows.filter(status=DecisionStatus.RATIFIED).exclude(pk=record.pk).order_by("-number")
    return {
        "title": record.title,
        "d": record,
        "texts": [(name.capitalize(), getattr(record, name)) for name in _TEXTS if getattr(record, name).strip()],
        "chain": chain if len(chain) > 1 else [],
        "successors": binding.values_list("number", "title")[:MOST_CHOICES],
        "history": _history(visit, "decision"),
        "topics": {f"decision {visit.project.pk}"},
    }


@region("decision_form")
def decision_form(visit: Visit) -> dict[str, Any]:
    record = Decision.find(visit.in_project, visit.route["id"]) if "id" in visit.route else Decision()
    record.refuse_if_mirrored()
    record.require([DecisionStatus.PROPOSED], "to be edited", "Propose a new decision that supersedes it.")
    return {"title": f"Edit decision {record.number}" if record.pk else "Propose a decision", "d": record}


@region("discoveries")
def discoveries(visit: Visit) -> dict[str, Any]:
    rows = Discovery.of(visit.project.pk).filter(**visit.filters("kind")).select_related("package")
    listed = _by_status(visit, rows, DiscoveryStatus.values, DiscoveryStatus.OPEN)
    return listed | {"title": "Discoveries", "kinds": DiscoveryKind.values, "topics": {f"discovery {visit.project.pk}"}}


@region("discovery")
def discovery(visit: Visit) -> dict[str, Any]:
    record = Discovery.find(visit.in_project, visit.route["id"])
    topic = f"discovery {visit.project.pk} {record.number}"
    return {"title": record.title, "found": record, "history": _history(visit, "discovery"), "topics": {topic}}


@region("sections")
def sections(visit: Visit) -> dict[str, Any]:
    rows = list(Section.of(visit.project.pk).order_by("number")[:MOST_SECTIONS])
    focus = next((row for row in rows if row.name == FOCUS), None) or Section(name=FOCUS, version=0)
    ordered = [focus, *(row for row in rows if row is not focus)]
    return {"title": "Sections", "sections": ordered, "topics": {f"section {visit.project.pk}"}}
