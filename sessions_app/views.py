"""A session as callers see it: what was recorded, joined with what is true now."""

from collections.abc import Mapping
from datetime import datetime
from shlex import quote

import msgspec
from django.db.models import QuerySet

from sessions_app import prices
from sessions_app.drift import Spell, spells_of
from sessions_app.facts import PRIMARY, Agent, Inventory, PlanItem, Signal, Snapshot, Worktree, decode_snapshot, moment
from sessions_app.models import Detail, Session
from sessions_app.ownership import project_namer
from sessions_app.presence import Presence
from sessions_app.providers import PROVIDERS
from sessions_app.reading.tracker import RECENT, SHELL_TOOL
from sessions_app.timeline import Composition, Timeline, composition_of, timeline_of
from sessions_app.warnings import Edits, SessionWarning, concurrent_edits, flow_score, warnings_of
from throughline_site.core.prepared import Prepared, Slot

RUNNING = ("active", "waiting", "needs_input")

_SNAPSHOT = Prepared(lambda: Detail.objects.filter(pk=Slot("id")).values_list("snapshot"))


class SessionSummary(msgspec.Struct):
    id: str
    provider: str
    title: str
    status: str
    live: bool
    project: str
    cwd: str
    branch: str | None
    model: str | None
    started_at: datetime
    last_activity_at: datetime
    wall_seconds: int
    agent_count: int
    tool_calls: int
    all_agent_context: int
    signal: Signal | None  # in a list, of live sessions only
    skipped_lines: int
    machine: str | None  # none for one person's own


class SkillUse(msgspec.Struct):
    name: str
    count: int
    last_used_at: datetime


class CompactionView(msgspec.Struct):
    at: datetime
    automatic: bool
    before: int
    after: int


class AgentView(msgspec.Struct):
    id: str
    parent: str | None
    depth: int
    description: str
    role: str
    model: str | None
    effort: str | None
    status: str
    wall_seconds: int
    context_tokens: int
    context_window: int | None
    context_share: float | None
    tool_calls: int
    tools: dict[str, int]
    skills: list[str]
    skill_uses: list[SkillUse]
    signal: Signal | None
    compactions: list[CompactionView]


class Activity(msgspec.Struct):
    at: datetime
    agent: str
    tool: str | None  # None: something that the person sent
    detail: str
    status: str


class Shell(msgspec.Struct):
    description: str
    status: str
    background: bool
    started_at: datetime
    seconds: int
    exit_code: int | None


class Glance(SessionSummary):
    """Enough to tell whether a session needs a person."""

    waiting_for: str | None
    asked_after: int  # how many calls the main agent had made: it tells one wait from the next
    resume_command: str
    context_tokens: int  # of the main agent
    context_share: float | None
    warnings: list[SessionWarning]


class SessionView(Glance):
    approval_mode: str | None
    flow_score: int
    agents: list[AgentView]
    composition: Composition
    timeline: Timeline
    inventory: Inventory | None
    plan: list[PlanItem]
    shells: list[Shell]
    activity: list[Activity]
    git: Worktree | None = None


class Viewer:
    """Presents any number of sessions as of one moment."""

    def __init__(self) -> None:
        self.presence = Presence()
        self._project_of = project_namer()

    def summary(self, session: Session) -> SessionSummary:
        agents = _snapshot_of(session).agents if self.presence.is_live(session) else []
        return self._summary(session, agents, self.presence.statuses(session, agents) if agents else {})

    def live(self, sessions: QuerySet[Session], most: int) -> list[Glance]:
        """The live sessions that wrote last, and any that a client says it is running, in a fixed number of queries."""
        live = {session.id: session for session in self.presence.live_among(sessions, most)}
        details = list(Detail.objects.filter(pk__in=live).values_list("pk", "snapshot", "edits"))
        edits = {
            id: Edits(live[id].machine, live[id].title, live[id].started_at, live[id].ended_at, bytes(packed))
            for id, _, packed in details
        }
        spells = spells_of([id for id in live if live[id].first_edit_at])
        glances = {
            id: self._glance(live[id], decode_snapshot(packed), edits, spells[id])[0] for id, packed, _ in details
        }
        return [glances[id] for id in live if id in glances]

    def _glance(
        self, session: Session, snapshot: Snapshot, edits: Mapping[str, Edits], spells: tuple[Spell, ...]
    ) -> tuple[Glance, dict[str, str]]:
        statuses = self.presence.statuses(session, snapshot.agents)
        summary = self._summary(session, snapshot.agents, statuses)
        running = [agent for agent in snapshot.agents if statuses[agent.id] not in ("finished", "stopped")]
        shown = self.presence.window(session)
        shares = {
            one.id: round(one.context / window, 4) for one in running if (window := _window_of(one, snapshot, shown))
        }
        registration = self.presence.registration(session)
        waiting_for = (registration and registration.waiting_for) or "question"
        glance = Glance(
            **msgspec.structs.asdict(summary),
            waiting_for=waiting_for if summary.status == "needs_input" else None,
            resume_command=f"{PROVIDERS[session.provider].resume_command} {quote(session.id)}",
            asked_after=sum(snapshot.agents[0].tools.values()),
            context_tokens=snapshot.agents[0].context,
            context_share=shares.get(PRIMARY),
            warnings=warnings_of(session, snapshot, shares if summary.live else {}, edits, spells),
        )
        return glance, statuses

    def view(self, session: Session) -> SessionView:
        snapshot = _snapshot_of(session)
        spells = spells_of([session.id] if session.first_edit_at else [])[session.id]
        summary, statuses = self._glance(session, snapshot, concurrent_edits(session), spells)
        return SessionView(
            **msgspec.structs.asdict(summary),
            approval_mode=snapshot.approval_mode or None,
            flow_score=flow_score(snapshot),
            agents=self._agents(snapshot, statuses, self.presence.window(session)),
            composition=composition_of(snapshot.agents),
            timeline=timeline_of(
                snapshot.agents, session.started_at, session.started_at + summary.wall_seconds + 0.999
            ),
            inventory=snapshot.inventory,
            plan=snapshot.plan,
            shells=self._shells(snapshot.agents[0], live=summary.live),
            activity=_activity(snapshot.agents, live=summary.live),
        )

    def _summary(self, session: Session, agents: list[Agent], statuses: dict[str, str]) -> SessionSummary:
        status = "needs_input" if "needs_input" in statuses.values() else statuses.get(PRIMARY, "idle")
        return SessionSummary(
            session.id,
            session.provider,
            session.title,
            status,
            self.presence.is_live(session),
            self._project_of(session.machine, session.repository, session.cwd),
            session.cwd,
            session.branch or None,
            session.model or None,
            moment(session.started_at),
            moment(session.ended_at),
            self._wall_seconds(session.started_at, session.ended_at, status),
            session.agent_count,
            session.tool_calls,
            session.all_agent_context,
            agents[0].signal if agents else None,
            session.skipped_lines,
            self.presence.machine_of(session),
        )

    def _wall_seconds(self, start: float, end: float, status: str) -> int:
        return int((max(end, self.presence.now) if status in RUNNING else end) - start) if start else 0

    def _agents(self, snapshot: Snapshot, statuses: dict[str, str], shown: int | None) -> list[AgentView]:
        depths: dict[str | None, int] = {None: -1}
        views = []
        for agent in snapshot.agents:
            depths[agent.id] = depths[agent.parent] + 1
            window = _window_of(agent, snapshot, shown)
            views.append(
                AgentView(
                    agent.id,
                    agent.parent,
                    depths[agent.id],
                    agent.description,
                    agent.role,
                    agent.model,
                    agent.effort,
                    statuses[agent.id],
                    self._wall_seconds(agent.started_at, agent.ended_at, statuses[agent.id]),
                    agent.context,
                    window,
                    round(agent.context / window, 4) if window else None,
                    sum(agent.tools.values()),
                    dict(sorted(agent.tools.items(), key=lambda item: (-item[1], item[0]))),
                    list(agent.skills),
                    [SkillUse(name, count, moment(at)) for name, (count, at) in agent.skills.items()],
                    agent.signal,
                    [CompactionView(moment(one.at), one.automatic, one.before, one.after) for one in agent.compactions],
                )
            )
        return views

    def _shells(self, primary: Agent, *, live: bool) -> list[Shell]:
        shells = []
        for call in reversed(primary.calls.values()):
            if call.tool == SHELL_TOOL:
                status = _ended(call.status, live=live)
                end = self.presence.now if status == "running" else call.ended_at or call.at
                seconds = max(int(end - call.at), 0)
                shells.append(
                    Shell(call.detail, status, bool(call.background_id), moment(call.at), seconds, call.exit_code)
                )
        return sorted(shells, key=lambda shell: shell.status != "running")[:RECENT]


def _snapshot_of(session: Session) -> Snapshot:
    found = _SNAPSHOT.rows(id=session.pk)
    return decode_snapshot(found[0][0]) if found else Snapshot(session.id, agents=[Agent(PRIMARY)])  # it has just gone


def _window_of(agent: Agent, snapshot: Snapshot, in_status_line: int | None) -> int | None:
    """The client's word where it gave one; otherwise the most that the model takes."""
    told = agent.window
    if not told and agent.model == snapshot.agents[0].model:
        told = snapshot.inventory.window if snapshot.inventory else None
        told = in_status_line or told
        told = told if told and told >= agent.context else None  # or it was of another model
    return told or (prices.context_window(agent.model, agent.ended_at) if agent.model else None)


def _ended(status: str, *, live: bool) -> str:
    return "stopped" if status == "running" and not live else status


def _activity(agents: list[Agent], *, live: bool) -> list[Activity]:
    calls = [
        (call.at, place, agent.id, call)
        for agent in agents
        for place, call in enumerate(list(agent.calls.values())[-RECENT:])
        if call.tool or agent.id == PRIMARY  # a subagent's input is from its parent, not from the person
    ]
    return [
        Activity(moment(at), agent_id, call.tool or None, call.detail, _ended(call.status, live=live))
        for at, _, agent_id, call in sorted(calls, key=lambda row: row[:3], reverse=True)[:RECENT]
    ]
