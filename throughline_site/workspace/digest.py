"""Catch-up: what happened in a project since some moment, and what now waits for a person."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import F, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.fields import CharField
from django.db.models.functions import Cast, Coalesce, Greatest
from django.db.models.lookups import Contains
from django.utils import timezone

from decisions_app.models import Decision, DecisionStatus
from gates_app.builds.halts import Cause
from gates_app.models import Build, BuildStatus, Learning, Run, RunState
from packages_app.claims import stale_claims
from packages_app.models import OPEN, Discovery, DiscoveryKind, DiscoveryStatus, Package, Status
from sessions_app.ownership import sessions_of
from sessions_app.views import Viewer
from throughline_site.core.markdown import clip
from throughline_site.core.models import JournalEntry
from throughline_site.workspace.attention import MOST_LIVE

_LONGEST_TEXT = 160


class Item(msgspec.Struct):
    kind: str
    id: str | int
    title: str
    detail: str
    at: datetime


class Group(msgspec.Struct):
    name: str
    count: int
    items: list[Item]  # the newest few

    @property
    def heading(self) -> str:
        return "Waiting for a person" if self.name == "waiting" else self.name.capitalize()


class Digest(msgspec.Struct):
    since: datetime
    groups: list[Group]  # those that have something


_Part = tuple[int, list[Item]]


def digest(project_id: int, since: datetime, limit: int) -> Digest:
    def part(
        rows: QuerySet[Any], at: Any, item: Callable[[Any], tuple[str, str | int, str, str]], *, ever: bool
    ) -> _Part:
        rows = rows.annotate(at=F(at) if isinstance(at, str) else at)
        rows = rows if ever else rows.filter(at__gte=since)
        items = [_item(*item(row), row.at) for row in rows.order_by("-at", "-pk")[:limit]]
        return len(items) if len(items) < limit else rows.count(), items

    parts = {"waiting": [_sessions(project_id), *(part(*one, ever=True) for one in _waiting(project_id))]}
    parts |= {name: [part(*one, ever=False)] for name, one in _events(project_id, since).items()}
    groups = []
    for name, found in parts.items():
        # One of each kind comes before a second of any, so that a pile of one kind hides no other.
        ranked = sorted((rank, order) for order, (_, items) in enumerate(found) for rank in range(len(items)))
        items = [found[order][1][rank] for rank, order in sorted(ranked[:limit], key=lambda pair: pair[::-1])]
        groups += [Group(name, sum(count for count, _ in found), items)] if items else []
    return Digest(since, groups)


_Query = tuple[QuerySet[Any], Any, Callable[[Any], tuple[str, str | int, str, str]]]  # rows, their time, their words


def _item(kind: str, id: str | int, title: str, detail: str, at: datetime) -> Item:
    title, detail = (clip(" ".join(text.split()), _LONGEST_TEXT) for text in (title, detail))
    return Item(kind, id, title, detail, at.replace(microsecond=0))


def _about(detail: Callable[[Any], str]) -> Callable[[Any], tuple[str, str | int, str, str]]:
    return lambda row: (row.KIND, row.public_id, row.title, detail(row))


def _halt(run: Run) -> tuple[str, str, str, str]:
    return (
        run.KIND,
        run.key,
        f"Halted{f' in {run.halt_package}' * bool(run.halt_package)}: {run.halt_cause.replace('-', ' ')}",
        run.halt_detail,
    )


def _last_change(project_id: int, kind: str, subject: Any, field: str) -> Subquery:
    entries = JournalEntry.objects.filter(project=project_id, kind=kind, subject=subject)
    entries = entries.filter(Contains(Cast("replaced", TextField()), f'"{field}": '))  # in a value, quotes are escaped
    return Subquery(entries.order_by("-pk").values("at")[:1])


def _events(project_id: int, since: datetime) -> dict[str, _Query]:
    packages = Package.of(project_id).filter(updated_at__gte=since)
    done, decisions = packages.filter(status=Status.DONE), Decision.of(project_id).filter(updated_at__gte=since)
    verified_at = Coalesce(_last_change(project_id, Package.KIND, OuterRef("key"), "verified"), "closed_at")
    moved_at = _last_change(project_id, Decision.KIND, Cast(OuterRef("number"), CharField()), "status")
    decided_at = Coalesce(moved_at, "ratified_at", "created_at")
    halted = Run.of(project_id).filter(state=RunState.HALTED)
    discoveries = Discovery.of(project_id)
    return {
        "halted": (halted, "ended_at", _halt),
        "verified": (done.filter(verified=True), verified_at, _about(lambda row: "")),
        "finished": (done.filter(verified=False), "closed_at", _about(lambda row: "unverified")),
        "started": (packages.filter(status=Status.IN_PROGRESS), "claimed_at", _about(lambda row: row.holder)),
        "abandoned": (packages.filter(status=Status.ABANDONED), "closed_at", _about(lambda row: "")),
        "decided": (
            decisions.exclude(status=DecisionStatus.PROPOSED),
            Greatest(decided_at, Coalesce("reaffirmed_at", decided_at)),
            _about(_outcome),
        ),
        "discovered": (discoveries, "created_at", _about(lambda row: f"{row.kind}, {row.status}")),
        "resolved": (
            discoveries.filter(created_at__lt=since),
            "resolved_at",
            _about(lambda row: row.resolution or f"absorbed into {row.absorbed_into_kind} {row.absorbed_into_id}"),
        ),
    }


def _outcome(decision: Decision) -> str:
    if decision.superseded_by:
        return f"superseded by {decision.superseded_by}"
    return "reaffirmed" if decision.reaffirmed_at and decision.status == DecisionStatus.RATIFIED else decision.status


def _waiting(project_id: int) -> Iterator[_Query]:
    """Whatever its age, in order of urgency."""
    latest = Run.of(project_id).values_list("pk", flat=True).first() or 0
    stopped = Run.objects.filter(pk=latest, state=RunState.HALTED).exclude(halt_cause=Cause.CANCELLED)
    yield stopped, Coalesce("ended_at", "created_at"), _halt
    paused = Run.of(project_id).filter(state=RunState.PAUSED, resume_at=None)
    yield paused, "attempt_at", lambda run: (run.KIND, run.key, "Paused", "resume or cancel it")
    blockers = Discovery.of(project_id).filter(status=DiscoveryStatus.OPEN, kind=DiscoveryKind.BLOCKER)
    yield blockers, "created_at", _about(lambda row: "blocker")
    stale = Package.of(project_id).filter(pk__in=[claim.package_id for claim in stale_claims()])
    yield stale, Coalesce("claimed_at", "updated_at"), _about(lambda row: "its session has ended; release it")
    last_builds = Build.objects.filter(package=OuterRef("package")).order_by("-pk").values("pk")[:1]
    built = Build.objects.filter(
        Q(run__project=project_id, status=BuildStatus.DONE, merged_at=None, package__status__in=OPEN),
        pk=Subquery(last_builds),
    )
    yield (
        built.select_related("package"),
        Coalesce("run__ended_at", "run__created_at"),
        lambda build: (Package.KIND, build.package.key, build.package.title, f"passed the gates; merge {build.branch}"),
    )
    decisions = Decision.of(project_id)
    yield decisions.filter(status=DecisionStatus.PROPOSED), "created_at", _about(_what_a_proposal_needs)
    due = decisions.filter(status=DecisionStatus.RATIFIED, revisit_on__lte=timezone.localdate())
    yield due, "updated_at", _about(lambda row: f"due for another look since {row.revisit_on}")
    learnings = Learning.objects.filter(run__project=project_id, status=Learning.Status.PENDING).select_related("run")
    yield learnings, "run__created_at", lambda one: (Run.KIND, one.run.key, one.tag, "accept or dismiss this learning")


def _what_a_proposal_needs(decision: Decision) -> str:
    return f"proposed; settle it in {decision.source}" if decision.source else "proposed; ratify or reject it"


def _sessions(project_id: int) -> _Part:
    live = Viewer().live(sessions_of(project_id), MOST_LIVE)
    items = [
        _item("session", one.id, one.title, f"{one.waiting_for or 'input'} needed", one.last_activity_at)
        for one in live
        if one.status == "needs_input"
    ]
    return len(items), items
