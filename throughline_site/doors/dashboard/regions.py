"""A page is a frame around regions. The same code renders a region for a request and for a push."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe

from sessions_app.models import Session
from sessions_app.services import sessions_seen_by
from throughline_site.core import people, team
from throughline_site.core.callers import NO_SUCH_PROJECT, Caller, Role
from throughline_site.core.models import Project
from throughline_site.core.refusals import NotFound, Refusal
from throughline_site.doors.browsers import locked, paired_only
from throughline_site.workspace.attention import Attention, attention

PROJECT_COOKIE = "throughline_project"
ATTENTION_TOPICS = frozenset({"sessions", "presence", "discovery", "decision", "dismissal", "run", "package"})


class Elsewhere(Exception):
    """The page to show is another one."""


def fresh_attention(projects: tuple[int, ...] | None) -> Attention:
    return attention(projects, oldest_first=True)


@dataclass
class Visit:
    caller: Caller
    route: Mapping[str, Any]
    query: Mapping[str, str]
    csrf_token: str = "NOTPROVIDED"  # a push is shared between tabs, whose script sends their own
    look: Callable[[tuple[int, ...] | None], Attention] = field(default=fresh_attention, kw_only=True)

    @property
    def projects(self) -> QuerySet[Project]:
        return Project.among(self.caller.projects)

    @cached_property
    def sessions(self) -> QuerySet[Session]:
        return sessions_seen_by(self.caller)

    @cached_property
    def project(self) -> Project:
        if project := self.projects.filter(pk=self.route["project"]).first():
            return project
        raise NotFound(NO_SUCH_PROJECT)

    @property
    def in_project(self) -> Caller:
        return self.caller.within(self.project.pk)

    @cached_property
    def attention(self) -> Attention:
        return self.look(self.caller.projects)

    def filters(self, *names: str) -> dict[str, str]:
        return {name: self.query[name].strip() for name in names if self.query.get(name, "").strip()}


class Rendered(NamedTuple):
    html: str
    title: str
    topics: frozenset[str]  # what would change it


@dataclass(frozen=True)
class Region:
    id: str
    template: str
    gather: Callable[[Visit], dict[str, Any]]
    varies: bool = True  # by address; otherwise every tab that sees the same projects shares one render
    personal: bool = False  # otherwise a push is rendered for nobody in particular, and shared between people

    def is_of_a_project(self, route: Mapping[str, Any]) -> bool:
        return self.varies and "project" in route

    def render(self, visit: Visit) -> Rendered:
        context: dict[str, Any] = (
            {"project": visit.project, "here": f"/p/{visit.project.pk}"} if self.is_of_a_project(visit.route) else {}
        )
        context = self.gather(visit) | context | {"is_member": visit.caller.is_member}
        context |= {"query": visit.query, "csrf_token": visit.csrf_token, "is_owner": visit.caller.role is Role.OWNER}
        html = render_to_string(f"dashboard/{self.template}.html", context)
        return Rendered(html, context.get("title", ""), frozenset(context.get("topics", ())))


def region(
    template: str, id: str = "main", *, varies: bool = True, personal: bool = False
) -> Callable[[Callable[[Visit], dict[str, Any]]], Region]:
    return lambda gather: Region(id, template, gather, varies, personal)


@region("badge", "badge", varies=False)
def badge(visit: Visit) -> dict[str, Any]:
    return {"count": visit.attention.count, "topics": ATTENTION_TOPICS}


def page(
    section: str, *own: Region, live: bool = True, needs: Role = Role.AGENT, for_members: bool = True
) -> Callable[..., HttpResponseBase]:
    """A view. Without `live` its own regions are left alone, as a form that fills the page must be."""

    def admits(caller: Caller) -> bool:
        return caller.role.covers(needs) and (for_members or not caller.is_member)

    @gzip_page
    @require_safe
    @paired_only
    def view(request: Any, **route: Any) -> HttpResponseBase:
        if not admits(request.caller):
            return locked(request)
        visit = Visit(request.caller, route, request.GET.dict(), get_token(request))
        try:
            rendered = {one.id: one.render(visit) for one in (*own, badge)}
        except Elsewhere as elsewhere:
            return redirect(str(elsewhere))
        except Refusal as refusal:
            return refused(request, refusal)
        return framed(request, section, rendered, route.get("project"))

    view.live_regions = (*own, badge) if live else (badge,)  # type: ignore[attr-defined]
    view.admits = admits  # type: ignore[attr-defined]
    return view


def framed(
    request: Any, section: str, rendered: Mapping[str, Rendered], project_id: int | None, status: int = 200
) -> HttpResponse:
    projects = list(Project.among(request.caller.projects).order_by("name"))
    wanted = str(project_id or request.COOKIES.get(PROJECT_COOKIE))
    current = next((one for one in projects if str(one.pk) == wanted), projects[0] if projects else None)
    context = {
        "regions": rendered,
        "section": section,
        "projects": projects,
        "project": current,
        "here": current and f"/p/{current.pk}",
        "is_owner": request.caller.role is Role.OWNER,
        "person": request.caller.person,
        "has_people": request.caller.is_member or bool(team.services()) or people.exist(),
        "theme": request.COOKIES.get("throughline_theme", ""),
    }
    response = render(request, "dashboard/frame.html", context, status=status)
    if project_id:
        response.set_cookie(PROJECT_COOKIE, wanted, max_age=365 * 86_400, samesite="Lax")
    return response


def refused(request: HttpRequest, refusal: Refusal, **more: Any) -> HttpResponse:
    html = render_to_string("dashboard/refused.html", {"refusal": refusal, **more}, request)
    return framed(request, "", {"main": Rendered(html, "Not possible", frozenset())}, None, refusal.http_status)
