"""The sessions that worked on a package. What the index knows of each is copied, since transcripts get deleted."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from gates_app.gates import JUDGES
from gates_app.models import Build, Run
from packages_app.claims import in_project
from packages_app.models import Claim, Package
from sessions_app import facts, prices
from sessions_app.models import Detail, Session
from sessions_app.ownership import sessions_of
from sessions_app.reading.spend import SLOT_SECONDS, add_up
from throughline_site.core import people
from throughline_site.core.models import JournalEntry
from throughline_site.workspace.models import Work
from throughline_site.workspace.thread.views import SessionLink

SETTLES_AFTER = timedelta(minutes=10)
GIVEN_UP_AFTER = timedelta(days=30)  # for a transcript that never appears
MOST_EDITED = 2000


class Effort(msgspec.Struct):
    sessions: list[SessionLink]
    count: int  # one session can claim a package twice
    seconds: int  # while it was claimed
    tokens: int | None
    cost_usd: float | None
    is_partial: bool  # some session has no transcript, or no price


def keep(project_id: int) -> None:
    """Notes new sessions, and brings those that may still change up to the index."""
    unseen = dict(_unseen(project_id).values_list("pk", "session"))
    # A claim names its own session, so among members it could name another project's.
    sessions = sessions_of(project_id) if unseen and people.exist() else Session.objects.all()
    indexed = sessions.only("pk").in_bulk(set(unseen.values()))
    claims = Claim.objects.in_bulk([pk for pk, session in unseen.items() if session in indexed]).values()
    Work.objects.bulk_create(map(_of_claim, claims), ignore_conflicts=True)
    # A build that has spent no tokens since it was last looked at has had no new session.
    noted = Work.objects.filter(build=OuterRef("pk"), build_tokens=OuterRef("tokens"))
    runs = Run.here().filter(project=project_id)  # whose logs are here
    for build in Build.objects.filter(~Exists(noted), run__in=runs, tokens__gt=0).select_related("run"):
        Work.objects.bulk_create(_of_build(build), ignore_conflicts=True)
        build.work.update(build_tokens=build.tokens)
    _refresh(_unsettled(project_id))


def awaits_transcripts(project_id: int) -> bool:
    return _unseen(project_id).exists() or _unsettled(project_id).exists()


def _unsettled(project_id: int) -> QuerySet[Work]:
    return Work.objects.filter(in_project(project_id), is_settled__in=[False])


def _unseen(project_id: int) -> QuerySet[Claim]:
    lately = Q(ended_at=None) | Q(ended_at__gte=timezone.now() - GIVEN_UP_AFTER)
    return Claim.objects.filter(in_project(project_id), lately, work=None).exclude(session="")


def _of_claim(claim: Claim) -> Work:
    return Work(package=claim.package, session=claim.session, role="author", claim=claim)


def _of_build(build: Build) -> Iterator[Work]:
    """The row has only the latest author. The journal has the run's others, and the log says whose they are."""
    entries = JournalEntry.objects.filter(project=build.run.project_id, kind=Run.KIND, subject=build.run.key)
    earlier = [one["session"] for one in entries.values_list("replaced", flat=True) if "session" in one]
    log = b""
    if any(earlier):
        with suppress(OSError):
            log = build.log_path.read_bytes()
    roles = dict.fromkeys([*(id for id in earlier if id.encode() in log), build.session], "author")
    for gate, evidence in build.verdicts.filter(gate__in=JUDGES).values_list("gate", "evidence"):
        roles[evidence.get("session_id", "")[:120]] = JUDGES[gate]
    for id, role in roles.items():
        if id:
            provider = build.run.agents.get(role, "").partition(":")[0]
            yield Work(session=id, role=role, provider=provider, package_id=build.package_id, build=build)


def _refresh(rows: QuerySet[Work]) -> None:
    sessions = Session.objects.in_bulk(set(rows.values_list("session", flat=True)))
    for row in rows.filter(session__in=sessions).select_related("claim").defer("edited"):
        session = sessions[row.session]
        reading = f"{session.modified_at} {session.ended_at} {row.claim and row.claim.ended_at}"
        if reading != row.reading:
            Work.objects.filter(pk=row.pk).update(reading=reading, **_measured(row, session))
    over = (_ended_before(SETTLES_AFTER) & ~Q(reading="")) | _ended_before(GIVEN_UP_AFTER)
    if settled := list(rows.filter(over).values_list("pk", flat=True)):
        Work.objects.filter(pk__in=settled).update(is_settled=True)


def _ended_before(span: timedelta) -> Q:
    then = timezone.now() - span
    return Q(claim__ended_at__lt=then) | Q(build__run__ended_at__lt=then)


def _measured(row: Work, session: Session) -> dict[str, object]:
    """Only what falls within the claim, since one session may take many packages in turn."""
    packed = Detail.objects.filter(pk=session.pk).values_list("messages", "edits").first()
    if packed is None:
        return {}
    start, end = session.started_at, session.ended_at
    if row.claim:
        start = row.claim.started_at.timestamp()
        end = max(start, min(end, row.claim.ended_at.timestamp()) if row.claim.ended_at else end)
    messages = msgspec.msgpack.decode(packed[0], type=list[facts.Spend])
    tokens, cost = 0, 0.0
    is_priced = True
    for slot, model, step, _, *counts in add_up(one for one in messages if start <= one[0] <= end):
        rates = prices.rates(model, slot * SLOT_SECONDS // 86_400, step)
        tokens += sum(counts[:4])
        cost += sum(count * rate for count, rate in zip(counts, rates or (), strict=False))
        is_priced &= rates is not None or not any(counts)
    edits = sorted(msgspec.msgpack.decode(packed[1], type=list[tuple[float, str, str]]))
    return {
        "provider": session.provider,
        "title": session.title,
        "started_at": datetime.fromtimestamp(start, UTC),
        "seconds": round(end - start),
        "tokens": tokens,
        "cost_usd": round(cost, 4) if is_priced else None,
        "edited": {path: at for at, path, _ in [one for one in edits if start <= one[0] <= end][-MOST_EDITED:]},
    }


def links_of(claims: QuerySet[Claim], builds: QuerySet[Build]) -> list[tuple[Work, SessionLink]]:
    """A claim knows its session's id even if no transcript was ever seen."""
    rows = Work.objects.filter(Q(claim__in=claims) | Q(build__in=builds))
    found = list(rows.select_related("package").defer("edited").order_by("pk"))
    found += map(_of_claim, claims.filter(work=None).exclude(session="").select_related("package").order_by("pk"))
    indexed = Session.objects.only("pk").in_bulk({row.session for row in found})
    return [
        (
            row,
            SessionLink(
                *(row.session, row.package.key, row.role, row.provider, row.title, row.started_at),
                *(row.seconds, row.tokens, row.cost_usd, row.session in indexed),
            ),
        )
        for row in found
    ]


def effort_of(package: Package) -> Effort:
    sessions = [link for _, link in links_of(package.claims.all(), package.builds.all())]
    now = timezone.now()
    spells = package.claims.values_list("started_at", "ended_at")
    seconds = sum(((ended or now) - started).total_seconds() for started, ended in spells)
    cost = _total(one.cost_usd for one in sessions)
    tokens = _total(one.tokens for one in sessions) or sum(package.builds.values_list("tokens", flat=True))
    count = len({one.id for one in sessions})
    return Effort(
        sessions, count, round(seconds), int(tokens) or None, cost, any(one.cost_usd is None for one in sessions)
    )


def _total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
