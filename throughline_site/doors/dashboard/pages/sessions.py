"""A session, the history of sessions, and usage."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any
from urllib.parse import quote

from django.db.models import Q
from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from sessions_app import services
from sessions_app.facts import moment
from sessions_app.models import Session
from sessions_app.ownership import project_namer
from sessions_app.providers import PROVIDERS
from sessions_app.usage import Usage, usage_by
from throughline_site.core import config
from throughline_site.core.paging import paginate
from throughline_site.core.refusals import Refusal
from throughline_site.doors.browsers import paired_only
from throughline_site.doors.dashboard import charts
from throughline_site.doors.dashboard.regions import Elsewhere, Visit, refused, region

RECENT_IN_RAIL, PAST_IN_A_PROJECT, HISTORY_PAGE = 40, 5, 40
MOST_AGENTS, MOST_WARNINGS, MOST_CHANGES, MOST_ROWS = 40, 10, 200, 10
PERIODS = ("7", "30", "90")


@region("no_sessions")
def chosen(visit: Visit) -> dict[str, Any]:
    """The pinned session, else one that needs input, else an active one, else the latest."""
    pinned = config.pinned_session_file()
    ids = [
        *visit.sessions.filter(id=pinned.stem if pinned else "").values_list("id", flat=True),
        *(one.id for one in visit.attention.waiting),
        *(one.id for one in visit.attention.live if one.status in ("active", "waiting")),
        *visit.sessions.order_by("-recency").values_list("id", flat=True)[:1],
    ]
    if ids:
        raise Elsewhere(f"/sessions/{quote(ids[0], safe='')}/")
    return {"title": "Sessions", "topics": {"sessions"}}


@region("rail", "rail", varies=False)
def rail(visit: Visit) -> dict[str, Any]:
    live, project_of = visit.attention.live, project_namer()
    flagged = {session.id for session, _ in visit.attention.warnings}
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for one in sorted(live, key=lambda session: session.started_at, reverse=True):
        groups[one.project].append(
            {"id": one.id, "title": one.title, "status": one.status, "warned": one.id in flagged}
        )
    for past in visit.sessions.exclude(id__in=[one.id for one in live]).order_by("-recency")[:RECENT_IN_RAIL]:
        groups[project_of(past.machine, past.repository, past.cwd)].append(
            {"id": past.id, "title": past.title, "at": moment(past.ended_at)}
        )
    projects = [
        (name, rows[: len(live) + PAST_IN_A_PROJECT], any(row.get("status") == "needs_input" for row in rows))
        for name, rows in groups.items()
    ]
    return {"projects": projects, "topics": {"sessions", "presence", "dismissal"}}


@region("session")
def session(visit: Visit) -> dict[str, Any]:
    view = services.get_session(visit.caller, visit.route["id"])
    bars = view.timeline.bars
    when = "%H:%M" if view.timeline.bucket_seconds < 3600 else "%d %b %H:%M"
    labels = [timezone.localtime(bar.start).strftime(when) for bar in bars]
    stacks = [
        (f"{label}: +{bar.rise:,} to {bar.context:,}", charts.parts_of(bar.parts))
        for label, bar in zip(labels, bars, strict=True)
    ]
    parts = charts.parts_of(view.composition)
    # In a very large tree, the agents that are still at work matter most.
    kept = sorted(view.agents, key=lambda agent: agent.status in ("finished", "stopped"))[:MOST_AGENTS]
    return {
        "title": view.title,
        "s": view,
        "agents": view.agents if "all" in visit.query else [agent for agent in view.agents if agent in kept],
        "names": {agent.id: agent.description or agent.id for agent in view.agents[1:]},
        "warnings": view.warnings[: None if "all" in visit.query else MOST_WARNINGS],
        "changes": view.git.changes[: None if "all" in visit.query else MOST_CHANGES] if view.git else [],
        "composition": charts.strip(parts, sum(parts)),
        "legend": list(zip(charts.PARTS, charts.PARTS.values(), parts, strict=True)),
        "chart": charts.columns(stacks),
        "axis": (labels[0], labels[-1]),
        "running_shells": sum(shell.status == "running" for shell in view.shells),
        "steps_done": sum(item.status == "completed" for item in view.plan),
        "limits": [
            one
            for one in services.get_plan_limits(visit.caller).limits
            if (one.provider, one.machine) == (view.provider, view.machine)
        ]
        if view.live
        else [],
        "topics": {f"session {view.id}", "presence"},
    }


@region("report")
def report(visit: Visit) -> dict[str, Any]:
    text = services.get_session_report(visit.caller, visit.route["id"]).markdown
    _heading, _, body = text.partition("\n")
    return {
        "title": "Retrospective",
        "id": visit.route["id"],
        "text": text,
        "body": body,
        "name": services.find_session(visit.caller, visit.route["id"]).title,
    }


@paired_only
def report_file(request: Any, id: str) -> HttpResponse:
    try:
        text = services.get_session_report(request.caller, id).markdown
    except Refusal as refusal:
        return refused(request, refusal)
    saved_as = {"Content-Disposition": str(content_disposition_header(True, f"session-{id[:8]}.md"))}
    return HttpResponse(text, content_type="text/markdown; charset=utf-8", headers=saved_as)


@region("history")
def history(visit: Visit) -> dict[str, Any]:
    filters, project_of = visit.filters("q", "provider", "folder", "cursor"), project_namer()
    rows = visit.sessions.filter(**{"provider": filters["provider"]} if "provider" in filters else {})
    if words := filters.get("q"):
        rows = rows.filter(Q(title__icontains=words) | Q(branch__icontains=words) | Q(id__startswith=words))
    places: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
    for place in visit.sessions.values_list("machine", "repository", "cwd").distinct():
        places[project_of(*place)].append(place)
    if "folder" in filters:
        folders: dict[str, list[str]] = defaultdict(list)
        for machine, _, cwd in places.get(filters["folder"], ()):
            folders[machine].append(cwd)
        rows = rows.filter(
            Q(*(Q(machine=one, cwd__in=cwds) for one, cwds in folders.items()), pk__in=[], _connector=Q.OR)
        )

    def present(one: Session) -> tuple[Session, str, Any]:
        return one, project_of(one.machine, one.repository, one.cwd), moment(one.ended_at)

    page = paginate(rows, ("recency",), present, cursor=filters.get("cursor"), limit=HISTORY_PAGE, reverse=True)
    return {
        "title": "History",
        "page": page,
        "folders": sorted(places),
        "providers": PROVIDERS,
        "filtered": bool(filters),
        "topics": {"sessions"},
    }


@region("usage")
def usage(visit: Visit) -> dict[str, Any]:
    period = visit.query["days"] if visit.query.get("days") in PERIODS else "30"
    days = [date.today() - timedelta(back) for back in reversed(range(int(period)))]
    report = usage_by(["day", "model", "project"], visit.sessions.all(), days[0], days[-1])
    by_day = {row.name: row for row in report["day"]}
    daily = [by_day.get(str(day), Usage(str(day))) for day in days]
    stacks = [
        (f"{day:%d %b}: {row.total:,} tokens, ${row.cost_usd or 0:,.2f}", charts.parts_of(row))
        for day, row in zip(days, daily, strict=True)
    ]

    def ranked(rows: list[Usage]) -> list[tuple[Usage, str]]:
        return [(row, charts.strip(charts.parts_of(row), rows[0].total)) for row in rows[:MOST_ROWS]]

    total = report["total"][0]
    return {
        "title": "Usage",
        "period": period,
        "periods": PERIODS,
        "total": total,
        "legend": list(zip(charts.PARTS, charts.PARTS.values(), charts.parts_of(total), strict=True)),
        "chart": charts.columns(stacks),
        "axis": (f"{days[0]:%d %b}", "Today"),
        "rankings": [(name, ranked(report[name]), len(report[name][MOST_ROWS:])) for name in ("model", "project")],
        "limits": services.get_plan_limits(visit.caller).limits,
        "topics": {"presence"},  # and the clock: adding everything up is too much to do for each record
    }
