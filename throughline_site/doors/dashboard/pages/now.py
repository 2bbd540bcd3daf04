"""Now, and search."""

from typing import Any

from packages_app.models import Package, Status
from sessions_app.indexer import progress
from sessions_app.services import get_plan_limits
from throughline_site.doors.dashboard.addresses import record_path
from throughline_site.doors.dashboard.regions import ATTENTION_TOPICS, Elsewhere, Visit, region
from throughline_site.workspace import search as full_text
from throughline_site.workspace.attention import MOST_OF_A_KIND

MOST_IN_PROGRESS, MOST_HITS, MOST_SESSION_HITS = 10, 20, 5
_LONGEST_QUERY = 500


@region("now")
def now(visit: Visit) -> dict[str, Any]:
    projects = list(visit.projects.values_list("pk", flat=True))
    if not (projects or visit.caller.is_member or visit.sessions.exists()):
        raise Elsewhere("/setup/")
    working = Package.objects.filter(project__in=projects, status=Status.IN_PROGRESS)
    needs = visit.attention
    return {
        "title": "Now",
        "needs": needs,
        "warnings": needs.warnings[:MOST_OF_A_KIND],
        "left_out": needs.count
        - len(needs.waiting)
        - len(needs.halts)
        - len(needs.blockers)
        - len(needs.proposals)
        - len(needs.stale)
        - len(needs.due)
        - len(needs.warnings[:MOST_OF_A_KIND]),
        # By start, not by last write, or the cards would change places with every record.
        "live": sorted(needs.live, key=lambda session: session.started_at, reverse=True),
        "working": working.select_related("project").order_by("-claimed_at")[:MOST_IN_PROGRESS],
        "working_count": working.count(),
        "limits": get_plan_limits(visit.caller).limits,
        "progress": progress(),
        "has_projects": bool(projects),
        "topics": ATTENTION_TOPICS,
    }


@region("parts/hits")
def hits(visit: Visit) -> dict[str, Any]:
    words = visit.query.get("q", "").strip()[:_LONGEST_QUERY].replace("\0", "")
    names = dict(visit.projects.values_list("pk", "name"))
    found = full_text.find_among(visit.caller.projects, words, MOST_HITS)
    sessions = visit.sessions.filter(title__icontains=words).order_by("-recency")[:MOST_SESSION_HITS] if words else []
    rows = [(record_path(project, hit.kind, hit.id), names[project], hit) for project, hit in found]
    return {"title": "Search", "words": words, "hits": rows, "sessions": sessions}


search = region("search")(hits.gather)
