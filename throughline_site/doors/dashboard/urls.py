from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.templatetags.static import static
from django.urls import include, path, re_path, register_converter
from django.urls.converters import IntConverter
from django.views.decorators.http import require_safe

from throughline_site.core.callers import Role
from throughline_site.core.refusals import NotFound
from throughline_site.doors.browsers import paired_only
from throughline_site.doors.dashboard.actions import act
from throughline_site.doors.dashboard.pages import (
    builds,
    design,
    digest,
    machine,
    now,
    packages,
    people,
    records,
    sessions,
    thread,
)
from throughline_site.doors.dashboard.regions import Visit, page, refused


class Number(IntConverter):
    regex = "[0-9]{1,9}"  # more would overflow the database's integers


register_converter(Number, "number")


@paired_only
def search_hits(request: Any) -> HttpResponse:
    return HttpResponse(now.hits.render(Visit(request.caller, {}, request.GET.dict())).html)


@paired_only
def no_such_page(request: Any) -> HttpResponse:
    return refused(request, NotFound("There is no page at this address."))


in_a_project = [
    path("board/", page("board", packages.board)),
    path("digest/", page("digest", digest.digest)),
    path("graph/", page("board", packages.graph)),
    path("new-package/", page("board", packages.package_form, live=False)),
    path("packages/<str:id>/", page("board", packages.package)),
    path("packages/<str:id>/edit/", page("board", packages.package_form, live=False)),
    path("decisions/", page("decisions", records.decisions)),
    path("new-decision/", page("decisions", records.decision_form, live=False)),
    path("decisions/<number:id>/", page("decisions", records.decision)),
    path("decisions/<number:id>/edit/", page("decisions", records.decision_form, live=False)),
    path("discoveries/", page("discoveries", records.discoveries)),
    path("discoveries/<number:id>/", page("discoveries", records.discovery)),
    path("people/", page("people", people.people)),
    path("sections/", page("sections", records.sections)),
    path("requirements/", page("design", design.requirements)),
    path("requirements/<path:id>/", page("design", design.requirement)),
    path("documents/", page("design", design.documents)),
    path("documents/<number:id>/", page("design", design.document)),
    path("findings/", page("design", design.findings)),
    path("drafts/", page("design", design.drafts)),
    path("why/", page("design", thread.why, live=False)),
    path("builds/", page("builds", builds.builds)),
    path("builds/<str:id>/", page("builds", builds.builds)),
    path("new-build/", page("builds", builds.build_form, live=False)),
    path("do/<str:name>/", act),
]


@require_safe
def manifest(request: HttpRequest) -> JsonResponse:
    """Lets a phone add the dashboard to its home screen. Browsers ask for it without cookies."""
    icons = [{"src": static("throughline/icon-512.png"), "sizes": "512x512", "type": "image/png"}]
    app = {
        "name": "Throughline",
        "start_url": "/",
        "display": "standalone",
        "background_color": "#111216",
        "icons": icons,
    }
    return JsonResponse(app, content_type="application/manifest+json")


urlpatterns = [
    path("manifest.json", manifest),
    path("", page("now", now.now)),
    path("search/", page("search", now.search, live=False)),
    path("search/hits/", search_hits),
    path("sessions/", page("sessions", sessions.chosen)),
    path("sessions/<str:id>/", page("sessions", sessions.session, sessions.rail)),
    path("sessions/<str:id>/report/", page("sessions", sessions.report, live=False)),
    path("sessions/<str:id>/report.md", sessions.report_file),
    path("history/", page("sessions", sessions.history)),
    path("usage/", page("usage", sessions.usage)),
    path("setup/", page("setup", machine.setup, for_members=False)),
    path("workers/", page("workers", machine.workers, needs=Role.OWNER)),
    path("devices/", page("devices", machine.devices, needs=Role.OWNER)),
    path("devices/pair/", machine.pairing_code),
    path("do/<str:name>/", act),
    path("p/<number:project>/", include(in_a_project)),
    re_path(r".*/$", no_such_page),
]
