"""Operations on sessions. They only read, because the providers own the transcripts."""

from datetime import date
from functools import reduce
from operator import or_
from typing import Any, Unpack

import msgspec
from django.db.models import QuerySet

from sessions_app import session_signal
from sessions_app.facts import Signal
from sessions_app.limits import PlanLimit, plan_limits
from sessions_app.models import Session
from sessions_app.ownership import sessions_of
from sessions_app.presence import Presence
from sessions_app.report import retrospective
from sessions_app.usage import Grouping, Usage, usage_by
from sessions_app.views import SessionSummary, SessionView, Viewer
from throughline_site.core import config
from throughline_site.core.arguments import Label, Name, given
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role
from throughline_site.core.markdown import Markdown
from throughline_site.core.operations import AGENTS, BOTH, HUMANS, operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.refusals import Invalid, NotFound

MOST_IN_A_TOOL = 20
_SHORTEST_PREFIX = 4


class Sessions(msgspec.Struct):
    sessions: list[SessionSummary]


class UsageReport(msgspec.Struct):
    by: str
    usage: list[Usage]
    total: Usage


class Limits(msgspec.Struct):
    limits: list[PlanLimit]


@operation(by=Role.AGENT, reads=True, tool_for=AGENTS)
def report_session_signal(caller: Caller, label: str, tone: session_signal.Tone = "neutral") -> Signal:
    """Tag your session with a status of up to 40 characters."""
    # The client's transcript records the call, with the agent that made it, so there is nothing to store.
    return Signal(**session_signal.checked_signal({"label": label, "tone": tone}))


@operation(by=Role.AGENT, reads=True, route="GET sessions")
def list_sessions(
    caller: Caller,
    provider: Label | None = None,
    live: bool | None = None,
    title: Label | None = None,
    **paging: Unpack[Paging],
) -> Page[SessionSummary]:
    """List sessions, the latest first. `title` is any part of one."""
    viewer = Viewer()
    paging["reverse"] = not paging.get("reverse")
    return paginate(_matching(caller, viewer, provider, live, title), ("recency",), viewer.summary, **paging)


@operation(by=Role.AGENT, reads=True, command="sessions list", machine_wide=True)
def list_all_sessions(
    caller: Caller, provider: Label | None = None, live: bool | None = None, title: Label | None = None
) -> Sessions:
    """List every session, the latest first."""
    viewer = Viewer()
    return Sessions(
        [viewer.summary(one) for one in _matching(caller, viewer, provider, live, title).order_by("-recency")]
    )


@operation(by=Role.AGENT, reads=True, route="GET sessions/{id}", command="sessions show", machine_wide=True)
def get_session(caller: Caller, id: Name) -> SessionView:
    """Show one session: its agents, context, warnings, plan and activity. The start of its id is enough."""
    view = _view(caller, session := find_session(caller, id))
    view.git = Presence().worktree(session) if view.live else None
    return view


@operation(by=Role.AGENT, reads=True, tool_for=BOTH)
def look_at_sessions(caller: Caller, id: Name | None = None) -> Any:
    """See this project's latest agent sessions or, by id, one with its agents and warnings."""
    if id is None:
        rows = list_sessions(caller, limit=MOST_IN_A_TOOL).results
        return {
            "results": [_only(row, "id", "provider", "title", "status", "live", "branch", "signal") for row in rows]
        }
    view = _view(caller, find_session(caller, id))  # without git, which could hold other calls up
    fields = (
        "id",
        "parent",
        "description",
        "model",
        "status",
        "context_tokens",
        "context_share",
        "tool_calls",
        "signal",
    )
    agents = [_only(agent, *fields) for agent in view.agents[: MOST_IN_A_TOOL * 2]]
    brief = _only(view, *SessionSummary.__struct_fields__, "flow_score", "plan")
    return brief | {"agents": agents, "warnings": view.warnings[:MOST_IN_A_TOOL]}


@operation(by=Role.AGENT, reads=True, route="GET sessions/{id}/report", command="sessions report", machine_wide=True)
def get_session_report(caller: Caller, id: Name) -> Markdown:
    """Write a session's retrospective, as Markdown."""
    view = get_session(caller, id)
    limits = plan_limits(caller.project_id) if view.live and not caller.is_member else []
    return Markdown(retrospective(view, [one for one in limits if one.machine == view.machine]))


@operation(by=Role.AGENT, reads=True, tool_for=HUMANS, route="GET usage", command="sessions usage", machine_wide=True)
def get_usage(
    caller: Caller, by: Grouping = "day", since: date | None = None, until: date | None = None
) -> UsageReport:
    """Add up the tokens spent, with their estimated cost. Dates are YYYY-MM-DD, and both are included."""
    usage = usage_by([by], sessions_seen_by(caller), since, until)
    return UsageReport(by, usage[by], usage["total"][0])


@operation(by=Role.AGENT, reads=True, tool_for=HUMANS, route="GET limits", command="sessions limits", machine_wide=True)
def get_plan_limits(caller: Caller) -> Limits:
    """Show how much of each plan window is used, when it resets, and how old the reading is."""
    if caller.is_member:  # the plans are other people's
        return Limits([])
    if config.asks_claude_for_usage():
        from sessions_app import claude_usage

        claude_usage.refresh(wait=caller.door == "command")
    return Limits(plan_limits(caller.project_id))


def sessions_seen_by(caller: Caller) -> QuerySet[Session]:
    return sessions_among(caller.projects)


def sessions_among(projects: tuple[int, ...] | None) -> QuerySet[Session]:
    if projects is None:
        return sessions_of(EVERY_PROJECT)
    return reduce(or_, map(sessions_of, projects), Session.objects.none())


def _view(caller: Caller, session: Session) -> SessionView:
    """A collision is told even when the other session is not the caller's to see, but without its name."""
    view = Viewer().view(session)
    if others := {one.other_session for one in view.warnings if one.other_session}:
        hidden = others - set(sessions_seen_by(caller).filter(id__in=others).values_list("id", flat=True))
        for one in view.warnings:
            if one.other_session in hidden:
                one.other_session, one.message = None, f"Another session edited {one.path} at about the same time."
    return view


def find_session(caller: Caller, id: str) -> Session:
    sessions = sessions_seen_by(caller)
    found = list(sessions.filter(id=id))
    if not found and len(id) >= _SHORTEST_PREFIX:
        found = list(sessions.filter(id__startswith=id)[:2])
    if len(found) > 1:
        raise Invalid(f"More than one session's id starts with {id}; give more of it.")
    if not found:
        raise NotFound(f"There is no session {id} here; list the sessions to find the right id.")
    return found[0]


def _matching(
    caller: Caller, viewer: Viewer, provider: str | None, live: bool | None, title: str | None
) -> QuerySet[Session]:
    sessions = sessions_seen_by(caller).filter(**given(provider=provider, title__icontains=title))
    if live is None:
        return sessions
    ids = [one.id for one in viewer.presence.live_among(sessions)]
    return sessions.filter(id__in=ids) if live else sessions.exclude(id__in=ids)


def _only(struct: msgspec.Struct, *names: str) -> dict[str, Any]:
    return {name: getattr(struct, name) for name in names}
