"""What is set up on this machine, and the devices that can see it."""

from typing import Any

from django.conf import settings
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from sessions_app.indexer import progress
from sessions_app.models import Session, Source
from throughline_site.core import config, credentials
from throughline_site.core.callers import Role
from throughline_site.core.local import user_marker_path
from throughline_site.core.models import Checkout, Device
from throughline_site.core.refusals import Refusal
from throughline_site.core.services import list_devices
from throughline_site.doors.browsers import paired_only
from throughline_site.doors.cli.setup import setup_of
from throughline_site.doors.dashboard.changes import ACCESS, LOGS
from throughline_site.doors.dashboard.regions import Visit, refused, region
from throughline_site.workspace import notices
from throughline_site.workspace.services.workers import list_failed_jobs, list_workers


@region("setup")
def setup(visit: Visit) -> dict[str, Any]:
    counts = dict(Session.objects.values_list("provider").annotate(count=Count("*")).order_by())
    return {
        "title": "Set-up",
        "checkouts": [(checkout, _faults(checkout)) for checkout in Checkout.in_use().select_related("project")],
        "providers": [
            ("Claude Code", config.claude_projects_dir(), counts.get("claude", 0)),
            ("Codex", config.codex_home(), counts.get("codex", 0)),
        ],
        "session_count": sum(counts.values()),
        "unread": Source.objects.exclude(problem="").count(),
        "progress": progress(),
        "user_wide": user_marker_path().exists(),
        "lan_url": settings.LAN_URL,
        "phones": Device.objects.filter(role=Role.HUMAN, person=None, revoked_at=None).count(),
        "notices": bool(notices.addresses()),
        "topics": {"sessions", "token", ACCESS},  # `init` issues tokens
    }


def _faults(checkout: Checkout) -> list[str]:
    if not checkout.root.is_dir():
        return ["its folder"]
    return [change.file.purpose for change in setup_of(checkout.root).changes() if change.is_needed or change.problem]


@region("devices")
def devices(visit: Visit) -> dict[str, Any]:
    listed = list_devices(visit.caller, limit=200, reverse=True).results
    return {"title": "Devices", "devices": listed, "topics": {ACCESS}}


@region("workers")
def workers(visit: Visit) -> dict[str, Any]:
    listed, failed = list_workers(visit.caller).results, list_failed_jobs(visit.caller).results
    return {"title": "Workers", "workers": listed, "failed": failed, "topics": {LOGS}}  # jobs are not journalled


@require_POST
@paired_only
def pairing_code(request: Any) -> HttpResponse:
    import segno

    try:
        request.caller.require(Role.OWNER, "Pairing")
    except Refusal as refusal:
        return refused(request, refusal)
    # Behind a proxy, the phone comes the way that this browser did.
    address = f"https://{request.get_host()}" if request.is_secure() else settings.LAN_URL
    link = address and address + credentials.issue_login_path(Role.HUMAN)
    code = link and segno.make(link).svg_inline(
        dark="#000", light="#fff", omitsize=True, title="Pairing code", svgclass="qr"
    )
    context = {"link": link, "code": SafeString(code), "minutes": credentials.LINK_MINUTES[Role.HUMAN]}
    return render(request, "dashboard/parts/pairing.html", context)
