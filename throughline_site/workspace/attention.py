"""What needs a person, across projects."""

import time
from dataclasses import dataclass
from hashlib import sha256

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from decisions_app.models import Decision, DecisionStatus
from gates_app.builds.halts import Cause
from gates_app.models import Run, RunState
from packages_app.claims import stale_claims
from packages_app.models import Claim, Discovery, DiscoveryKind, DiscoveryStatus
from sessions_app.services import sessions_among
from sessions_app.views import Glance, Viewer
from sessions_app.warnings import SessionWarning
from throughline_site.core.models import Project
from throughline_site.workspace.models import Dismissal

MOST_LIVE, MOST_OF_A_KIND = 24, 8
_WARNING_SECONDS = 3600
_URGENCY = ("collision", "loop", "overlap", "drift", "context", "compaction")


@dataclass
class Attention:
    """In order of urgency. The lists hold the first few; the counts are of all."""

    live: list[Glance]
    waiting: list[Glance]
    halts: list[tuple[str, Run]]  # each with the key that dismisses it
    blockers: list[Discovery]
    blocker_count: int
    proposals: list[Decision]
    proposal_count: int
    warnings: list[tuple[Glance, SessionWarning]]
    stale: list[Claim]
    stale_count: int
    due: list[Decision]
    due_count: int

    @property
    def count(self) -> int:
        counted = self.blocker_count + self.proposal_count + self.stale_count + self.due_count
        return len(self.waiting) + len(self.halts) + len(self.warnings) + counted

    @property
    def dismissable(self) -> set[str]:
        return {key for key, _ in self.halts} | {warning.key for _, warning in self.warnings}


def attention(seen: tuple[int, ...] | None, most: int = MOST_OF_A_KIND, *, oldest_first: bool = False) -> Attention:
    """`seen` is a caller's `projects`.

    A page lists the oldest first, so that what arrives does not take the place of what is being read.
    """
    order = "pk" if oldest_first else "-pk"
    live = Viewer().live(sessions_among(seen), MOST_LIVE)
    projects = Project.among(seen).values("pk")  # lets the indexes, which start with the project, serve
    blockers = Discovery.objects.filter(project__in=projects, status=DiscoveryStatus.OPEN, kind=DiscoveryKind.BLOCKER)
    # A proposed ADR is settled by a merge, so nothing here could ever clear it.
    proposals = Decision.objects.filter(project__in=projects, status=DecisionStatus.PROPOSED, source="")
    binding = Decision.objects.filter(project__in=projects, status=DecisionStatus.RATIFIED)
    due = binding.filter(revisit_on__lte=timezone.localdate())
    stale = [claim for claim in stale_claims() if seen is None or claim.package.project_id in seen]
    return Attention(
        live,
        sorted((one for one in live if one.status == "needs_input"), key=lambda one: one.last_activity_at),
        _halts(seen),
        list(blockers.select_related("project", "package").order_by(order)[:most]),
        blockers.count(),
        list(proposals.select_related("project").order_by(order)[:most]),
        proposals.count(),
        _fresh_warnings(live),
        stale[:most],
        len(stale),
        list(due.select_related("project").order_by("revisit_on", "pk")[:most]),
        due.count(),
    )


def _halts(seen: tuple[int, ...] | None) -> list[tuple[str, Run]]:
    """A later run settles a halt, and whoever cancelled one knows. A run that halts again has a new key."""
    latest = Subquery(Run.objects.filter(project=OuterRef("pk")).order_by("-pk").values("pk")[:1])
    runs = Run.objects.filter(
        pk__in=Project.among(seen).annotate(latest=latest).values("latest"), state=RunState.HALTED
    )
    halts = {
        sha256(f"halt {run.pk} {run.attempt_at}".encode()).hexdigest()[:16]: run
        for run in runs.exclude(halt_cause=Cause.CANCELLED).select_related("project").order_by("pk")
    }
    for key in Dismissal.objects.filter(key__in=halts).values_list("key", flat=True):
        del halts[key]
    return list(halts.items())


def _fresh_warnings(live: list[Glance]) -> list[tuple[Glance, SessionWarning]]:
    since = time.time() - _WARNING_SECONDS
    fresh = {one.key: (session, one) for session in live for one in session.warnings if one.at.timestamp() > since}
    for key in Dismissal.objects.filter(key__in=fresh).values_list("key", flat=True):
        del fresh[key]
    return sorted(fresh.values(), key=lambda pair: (_URGENCY.index(pair[1].kind), pair[1].at, pair[1].key))
