"""The design of record: requirements and their coverage, documents, lint findings and drafts."""

from collections import Counter
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count

from decisions_app.models import Decision, Document, Draft, Mirror, Requirement
from decisions_app.services.drafts import list_drafts
from packages_app.models import Package
from throughline_site.core.paging import Page, paginate
from throughline_site.doors.dashboard.addresses import record_path
from throughline_site.doors.dashboard.pages.thread import drawn
from throughline_site.doors.dashboard.prose import file_as_html
from throughline_site.doors.dashboard.regions import Visit, region
from throughline_site.workspace.design.coverage import Coverage, Covered
from throughline_site.workspace.services.records import get_history
from throughline_site.workspace.thread.matrix import threads_of

PAGE, HISTORY_PAGE = 50, 15
_STANDINGS = ("uncovered", "changed", "designed", "implemented", "retired")


def _shared(visit: Visit, *kinds: str) -> dict[str, Any]:
    """What the heading of each list shows, and the topics: its own, and these kinds."""
    project = visit.project.pk
    mirror = Mirror.objects.filter(project=project).first()
    return {
        "mirror": mirror,
        "findings": mirror.findings if mirror else [],
        "draft_count": Draft.of(project).exclude(started_at=None).count(),
        "topics": {f"{kind} {project}" for kind in ("mirror", "draft", "document", *kinds)},
    }


def _standings(covered: Covered) -> tuple[str, ...]:
    """The tabs that list it."""
    if covered.status in (Requirement.Status.RETIRED, Requirement.Status.REMOVED):
        return ("retired",)
    return ("all", covered.status, *["changed"] * covered.changed)


@region("requirements")
def requirements(visit: Visit) -> dict[str, Any]:
    rows, coverage = Requirement.of(visit.project.pk), Coverage(visit.project.pk)
    tabs_of = {row.pk: _standings(coverage.of(row)) for row in rows}
    counts = Counter(tab for tabs in tabs_of.values() for tab in tabs)
    chosen = visit.query["status"] if visit.query.get("status") in _STANDINGS else "all"
    shown = rows.filter(pk__in=[pk for pk, tabs in tabs_of.items() if chosen in tabs])
    page = paginate(
        shown, ("number",), lambda row: (row, coverage.of(row)), cursor=visit.query.get("cursor"), limit=PAGE
    )
    threads = threads_of(visit.project.pk, [row for row, _ in page.results])
    return _shared(visit, "requirement", "package") | {
        "title": "Requirements",
        "broken": {one.id for one in threads if one.state == "broken"},
        "page": page,
        "tabs": [(tab, counts[tab]) for tab in ("all", *_STANDINGS)] if tabs_of else [],
        "chosen": chosen,
    }


@region("requirement")
def requirement(visit: Visit) -> dict[str, Any]:
    record = Requirement.find(visit.in_project, visit.route["id"])
    paging = {"reverse": True, "limit": HISTORY_PAGE, "cursor": visit.query.get("history")}
    return {
        "title": f"{record.key}: {record.title}",
        "r": record,
        "covered": Coverage(record.project_id).of(record),
        "thread": (thread := threads_of(record.project_id, [record])[0]),
        "drawn": drawn(thread),
        "history": get_history.run(visit.in_project, {"kind": "requirement", "id": record.key, **paging}),
        "topics": {f"{kind} {record.project_id}" for kind in ("requirement", "document", "package", "decision", "run")},
    }


@region("documents")
def documents(visit: Visit) -> dict[str, Any]:
    rows = Document.of(visit.project.pk).defer("text", "reading", "designed")
    present, removed = rows.filter(removed=False), rows.filter(removed=True)
    kinds = dict(present.values_list("kind").annotate(count=Count("*")).order_by("kind"))
    tabs = {"all": (present, sum(kinds.values()))}
    tabs |= {kind: (present.filter(kind=kind), count) for kind, count in kinds.items()}
    tabs |= {"removed": (removed, count)} if (count := removed.count()) else {}
    chosen = visit.query["status"] if visit.query.get("status") in tabs else "all"
    return _shared(visit) | {
        "title": "Documents",
        "page": paginate(tabs[chosen][0], ("number",), lambda row: row, cursor=visit.query.get("cursor"), limit=PAGE),
        "tabs": [(name, count) for name, (_, count) in tabs.items()] if len(tabs) > 1 else [],
        "chosen": chosen,
    }


@region("document")
def document(visit: Visit) -> dict[str, Any]:
    record, shared = Document.find(visit.in_project, visit.route["id"]), _shared(visit, "package", "decision")
    mirrored = Decision if record.kind == "adr" else Package
    cited = Requirement.of(record.project_id).filter(key__in=list(record.designed)).order_by("number")
    return shared | {
        "title": record.title,
        "doc": record,
        "html": file_as_html(record.text, record.path, _pages(record.project_id)),
        "record": mirrored.lookup(record.project_id, record.record),
        "cited": cited,
        "findings": [one for one in shared["findings"] if one["path"] == record.path and not record.removed],
    }


@region("findings")
def findings(visit: Visit) -> dict[str, Any]:
    shared, pages = _shared(visit), _pages(visit.project.pk)
    errors_first = sorted(shared["findings"], key=lambda one: one["severity"] != "error")
    # A merge may leave fewer pages than the address asks for; the last is shown then.
    page = Paginator(errors_first, PAGE).get_page(visit.query.get("cursor"))
    shown = [(one, pages.get(one["path"])) for one in page]
    return shared | {"title": "Findings", "page": Page(shown, str(page.number + 1) if page.has_next() else None)}


@region("drafts")
def drafts(visit: Visit) -> dict[str, Any]:
    return _shared(visit) | {"title": "Drafts", "drafts": list_drafts(visit.in_project).results}


def _pages(project_id: int) -> dict[str, str]:
    numbers = Document.of(project_id).filter(removed=False).values_list("path", "number")
    return {path: record_path(project_id, "document", number) for path, number in numbers}
