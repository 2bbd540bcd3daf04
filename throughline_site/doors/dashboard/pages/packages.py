"""The board, the dependency graph, and a package's page and form."""

from typing import Any

from django.db.models import Count, Q, QuerySet

from decisions_app.models import Requirement
from packages_app.graph import QUEUE_ORDER
from packages_app.models import DEFAULT_PRIORITY, OPEN, Package, PackageLabel, Status, Wait
from packages_app.services.log import list_log
from throughline_site.core.paging import paginate
from throughline_site.doors.dashboard.graph import lay_out
from throughline_site.doors.dashboard.regions import Visit, region
from throughline_site.workspace.services.records import get_history
from throughline_site.workspace.thread.matrix import commits_of
from throughline_site.workspace.thread.strands import Designs
from throughline_site.workspace.thread.work import effort_of

CARDS_IN_A_COLUMN, CARDS_IN_A_PAGE = 12, 60
MOST_LABELS, MOST_EDGES, MOST_RELATED, LOG_PAGE, HISTORY_PAGE = 40, 60, 30, 30, 15
PRIORITIES = ("Urgent", "High", "Normal", "Low", "Someday")

_CARD = ("project_id", "key", "title", "status", "priority", "labels", "holder", "waiting", "verified", "number")
_TEXTS = {
    "goal": "Goal",
    "acceptance_criteria": "Acceptance criteria",
    "out_of_scope": "Out of scope",
    "decisions_made": "Decisions made",
    "verification": "Verification",
}


def _filtered(visit: Visit) -> QuerySet[Package]:
    filters, rows = visit.filters("q", "label", "priority"), Package.of(visit.project.pk)
    if words := filters.get("q"):
        rows = rows.filter(Q(title__icontains=words) | Q(key__icontains=words))
    if "label" in filters:
        rows = rows.filter(pk__in=PackageLabel.objects.filter(name=filters["label"]).values("package"))
    return rows.filter(priority=filters["priority"]) if filters.get("priority") in tuple("01234") else rows


def _toolbar(visit: Visit) -> dict[str, Any]:
    # The labels of the latest packages: counting all of a large project's would take longer than the page.
    latest = Package.of(visit.project.pk).order_by("-number").values_list("labels", flat=True)[:300]
    labels = sorted({label for some in latest for label in some})[:MOST_LABELS]
    labels += [visit.query["label"]] if visit.query.get("label") and visit.query["label"] not in labels else []
    filtered = bool(visit.filters("q", "label", "priority"))
    return {"labels": labels, "priorities": PRIORITIES, "filtered": filtered, "topics": {f"package {visit.project.pk}"}}


@region("board")
def board(visit: Visit) -> dict[str, Any]:
    rows = _filtered(visit)
    counts = dict(rows.values_list("status").annotate(count=Count("*")).order_by())
    cards = rows.values_list(*_CARD, named=True)
    context = {
        "title": "Board",
        "statuses": [(status, counts.get(status, 0)) for status in Status],
        "total": sum(counts.values()),
    }
    if (chosen := visit.query.get("status")) in Status.values:
        order, cursor = QUEUE_ORDER if chosen == Status.READY else ("number",), visit.query.get("cursor")
        page = paginate(
            cards.filter(status=chosen),
            order,
            lambda card: card,
            cursor=cursor,
            limit=CARDS_IN_A_PAGE,
            reverse=chosen != Status.READY,
        )
        return context | {"page": page} | _toolbar(visit)
    orders = {Status.READY: ("waiting", *QUEUE_ORDER)}
    columns = [
        (
            status,
            counts.get(status, 0),
            cards.filter(status=status).order_by(*orders.get(status, ["-updated_at"]))[:CARDS_IN_A_COLUMN],
        )
        for status in (*OPEN, Status.DONE)
    ]
    return context | {"columns": columns, "most": CARDS_IN_A_COLUMN} | _toolbar(visit)


@region("graph")
def graph(visit: Visit) -> dict[str, Any]:
    waiting = _filtered(visit).filter(status__in=OPEN)
    edges = Wait.objects.filter(waiter__in=waiting).order_by("waiter").values_list("waiter", "awaited", "for_child")
    waits = list(edges[: MOST_EDGES + 1])
    ends = {end for wait in waits[:MOST_EDGES] for end in wait[:2]}
    packages = {row.id: row for row in Package.objects.filter(pk__in=ends).values_list("id", *_CARD, named=True)}
    layout = lay_out(packages, waits[:MOST_EDGES])
    return {"title": "Dependencies", "layout": layout, "cut": MOST_EDGES * (len(waits) > MOST_EDGES)} | _toolbar(visit)


@region("package")
def package(visit: Visit) -> dict[str, Any]:
    caller, record = visit.in_project, Package.find(visit.in_project, visit.route["id"])
    related = {
        "Depends on": Package.objects.filter(awaited_by__waiter=record, awaited_by__for_child=False),
        "Children": Package.of(caller.project_id).filter(parent=record.key),
        "Needed by": Package.objects.filter(waits__awaited=record, waits__for_child=False),
    }
    cards = {
        name: list(rows.order_by("number").values_list(*_CARD, named=True)[:MOST_RELATED])
        for name, rows in related.items()
    }
    keys = [record.key, *(card.key for some in cards.values() for card in some)]
    paging = {"reverse": True, "id": record.key}
    cited, _ = Designs(record.project_id, [record.key]).requirements_of(record)
    return {
        "title": f"{record.key}: {record.title}",
        "p": record,
        "texts": [(label, getattr(record, name)) for name, label in _TEXTS.items() if getattr(record, name).strip()],
        "related": cards,
        "effort": effort_of(record),
        "commits": commits_of(record.project_id, [record.key]).get(record.key, []),
        "requirements": Requirement.of(record.project_id).filter(key__in=cited).order_by("number"),
        "priorities": PRIORITIES,
        "priority": PRIORITIES[record.priority],
        "discoveries": record.discoveries.order_by("status", "-number")[:MOST_RELATED],
        "log": list_log.run(
            caller, {"package_id": record.key, "reverse": True, "limit": LOG_PAGE, "cursor": visit.query.get("log")}
        ),
        "history": get_history.run(
            caller, paging | {"kind": "package", "limit": HISTORY_PAGE, "cursor": visit.query.get("history")}
        ),
        "topics": {
            *(f"package {caller.project_id} {key}" for key in keys),
            *(
                f"log {caller.project_id} {record.key}",
                f"discovery {caller.project_id}",
                f"new package {caller.project_id}",
            ),
        },
    }


@region("package_form")
def package_form(visit: Visit) -> dict[str, Any]:
    record = (
        Package.find(visit.in_project, visit.route["id"]) if "id" in visit.route else Package(priority=DEFAULT_PRIORITY)
    )
    record.refuse_if_mirrored()
    record.require([Status.DRAFT], "to be edited", "A ready package can be returned to draft first.")
    return {"title": f"Edit {record.key}" if record.pk else "New package", "p": record, "priorities": PRIORITIES}
