"""Catch-up."""

from typing import Any
from urllib.parse import quote

from django.utils import timezone

from throughline_site.core.refusals import Invalid
from throughline_site.doors.dashboard.addresses import record_path
from throughline_site.doors.dashboard.regions import Visit, region
from throughline_site.workspace.digest import Item
from throughline_site.workspace.services.digest import MOST_LISTED, get_digest

LISTED = 15
PERIODS = (("", "Last working day"), ("today", "Today"), ("7d", "Week"), ("30d", "Month"))
_SIGNS = {
    "waiting": ("hand", "warn"),
    "halted": ("builds", "bad"),
    "verified": ("check", "good"),
    "finished": ("check", ""),
    "started": ("board", "accent"),
    "abandoned": ("block", ""),
    "decided": ("decisions", "accent"),
    "discovered": ("discoveries", ""),
    "resolved": ("discoveries", "good"),
}


@region("digest")
def digest(visit: Visit) -> dict[str, Any]:
    project, since = visit.project.pk, visit.query.get("since", "").strip()
    topics = {"presence", *(f"{kind} {project}" for kind in ("package", "decision", "discovery", "run"))}
    page = {"title": "Catch-up", "periods": PERIODS, "since": since, "topics": topics}
    try:
        found = get_digest(visit.in_project, since, MOST_LISTED if "all" in visit.query else LISTED)
    except Invalid as refusal:
        return page | {"problem": str(refusal).replace("`since`", "That")}

    def path(item: Item) -> str:
        is_session = item.kind == "session"
        return f"/sessions/{quote(str(item.id), safe='')}/" if is_session else record_path(project, item.kind, item.id)

    groups = [
        (group, *_SIGNS[group.name], [(item, path(item)) for item in group.items], group.count - len(group.items))
        for group in found.groups
    ]
    return page | {"start": f"{timezone.localtime(found.since):%A %d %B %Y, %H:%M}", "groups": groups}
