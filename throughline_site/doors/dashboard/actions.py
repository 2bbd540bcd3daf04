"""Every form posts here, to an operation by its name. A refused form stays on the page with what was typed."""

from typing import Any
from urllib.parse import urlsplit

from django.db import DatabaseError
from django.http import Http404, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from decisions_app.models import DecisionView
from gates_app.builds.views import RunView
from gates_app.services.learnings import Learnings
from packages_app.models import PackageView, SectionView
from throughline_site.core import config, databases
from throughline_site.core.callers import EVERY_PROJECT
from throughline_site.core.models import Project
from throughline_site.core.operations import Operation, all_operations
from throughline_site.core.people import NewLink
from throughline_site.core.refusals import Conflict, Invalid, Refusal
from throughline_site.core.services import NewToken
from throughline_site.doors.browsers import paired_only
from throughline_site.doors.dashboard.addresses import record_path
from throughline_site.doors.dashboard.changes import follower
from throughline_site.doors.dashboard.conflicts import explain
from throughline_site.doors.dashboard.regions import Rendered, framed, refused
from throughline_site.doors.dashboard.values import as_typed, fingerprint
from throughline_site.workspace.services.design import Synced

# A form whose operation gives one of these can open the record, and is told how it changed under the form.
_KINDS = {PackageView: "package", DecisionView: "decision", SectionView: "section", RunView: "run"}


@require_POST
@paired_only
def act(request: Any, name: str, project: int = EVERY_PROJECT) -> HttpResponseBase:
    operation = all_operations().get(name)
    if operation is None or not operation.form:
        raise Http404
    caller, kind = request.caller, _KINDS.get(operation.returns, "")
    if project or not operation.machine_wide:
        if not Project.among(caller.projects).filter(pk=project).exists():
            raise Http404
        caller = caller.within(project)
    try:
        if name == "start_build" and "ids" not in request.POST:  # to the operation, none means all
            raise Invalid("No package is ticked; tick those to build.")
        result = operation.run(caller, _arguments(operation, request.POST), from_text=True)
    except (Refusal, DatabaseError) as error:
        refusal = error if isinstance(error, Refusal) else databases.trouble(error)
        context: dict[str, Any] = {"refusal": refusal}
        if isinstance(refusal, Conflict) and "expected_version" in request.POST and kind:
            id_argument = operation.arguments.__struct_fields__[0]
            context |= explain(caller, name, kind, request.POST[id_argument], request.POST)
        if request.htmx:
            return render(request, "dashboard/parts/refusal.html", context, status=422)
        return refused(
            request,
            typed=[pair for pair in request.POST.items() if pair[0] in operation.schema["properties"]],
            **context,
        )
    if name == "dismiss_warning":  # it belongs to no project, so the journal does not tell of it
        follower.note("dismissal")
    if isinstance(result, NewToken | NewLink):
        return _show_once(request, result)
    if "then_open" in request.POST:
        target = record_path(project, kind, result.id)
        return HttpResponseClientRedirect(target) if request.htmx else redirect(target)
    if "then_reload" in request.POST and request.htmx:
        return HttpResponseClientRefresh()
    back = request.headers.get("referer")
    return (
        HttpResponse(status=204, headers={"X-Done": _outcome(result)})
        if request.htmx
        else redirect(back if url_has_allowed_host_and_scheme(back, request.get_host()) else "/")
    )


def _show_once(request: Any, made: NewToken | NewLink) -> HttpResponse:
    server = config.public_url() or f"{request.scheme}://{request.get_host()}"  # others come as this browser did
    noun, secret = ("token", made.token) if isinstance(made, NewToken) else ("link", server + urlsplit(made.link).path)
    html = render_to_string("dashboard/parts/secret.html", {"noun": noun, "secret": secret, "server": server})
    page = {"main": Rendered(html, f"A new {noun}", frozenset())}
    return HttpResponse(html) if request.htmx else framed(request, "", page, None)


def _outcome(result: object) -> str:
    """What to say, where the form cannot know it beforehand."""
    if isinstance(result, Learnings):
        if not result.branch:
            return "Dismissed"
        published = "Its pull request is open." if result.pull_request else "It has no pull request; merge it yourself."
        return f"Accepted on {result.branch}. {published}"
    if not isinstance(result, Synced):
        return ""
    changed = f"{result.changed or 'No'} document{pluralize(result.changed or 1)} changed."
    return (
        f"Origin could not be fetched, so only this clone was read. {changed}"
        if result.offline
        else f"Synced. {changed}"
    )


def _arguments(operation: Operation[..., Any], posted: QueryDict) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name, field in operation.schema["properties"].items():
        value = posted.getlist(name) if field["type"] == "array" else posted.get(name)  # each ticked box sends one
        text, is_optional = as_typed(value), name not in operation.schema.get("required", ())
        # A field that was left as it was is not sent, so that saving never undoes someone else's change to it.
        untouched = is_optional and posted.get(f"was_{name}") == fingerprint(text)
        if name not in posted or untouched or (is_optional and not text and f"was_{name}" not in posted):
            continue
        arguments[name] = (
            [line.strip() for line in text.split("\n") if line.strip()] if field["type"] == "array" else text
        )
    return arguments
