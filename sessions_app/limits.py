"""Plan limits: how much of each window is used, when it resets, and how old that news is."""

import time
from datetime import datetime

import msgspec

from sessions_app import marks
from sessions_app.facts import LimitReading, Present, decode_snapshot, moment
from sessions_app.models import Detail
from sessions_app.presence import own_name
from throughline_site.core import bulletins, team
from throughline_site.core.callers import EVERY_PROJECT

_RECENT_SESSIONS = 5


class PlanLimit(msgspec.Struct):
    provider: str
    window: str
    used_percent: float
    resets_at: datetime | None
    has_reset: bool  # then the percentage is of a window that is over
    read_at: datetime
    age_seconds: int
    machine: str | None


def readings_here() -> list[tuple[str, LimitReading]]:
    """The latest of each window, with its provider."""
    readings = [("claude", LimitReading(name, **noted)) for name, noted in marks.read(marks.CLAUDE_LIMITS).items()]
    ours = Detail.objects.filter(session__limits_at__isnull=False, session__machine=team.machine_id())
    recent = ours.order_by("-session__limits_at").values_list("session__provider", "snapshot")
    for provider, packed in recent[:_RECENT_SESSIONS]:
        readings += [(provider, reading) for reading in decode_snapshot(packed).limits]
    latest = {(provider, one.name): one for provider, one in sorted(readings, key=lambda pair: pair[1].read_at)}
    return [(provider, one) for (provider, _), one in sorted(latest.items())]


def plan_limits(project_id: int) -> list[PlanLimit]:
    """Each machine has its own sign-in. A laptop's show while it is in touch, and to its project alone."""
    now, machines = time.time(), {own_name(): readings_here()}
    for bulletin in bulletins.of_others():
        if bulletin.is_current and (bulletin.project_id is None or project_id in (bulletin.project_id, EVERY_PROJECT)):
            machines[bulletin.name] = machines.get(bulletin.name) or msgspec.convert(bulletin.presence, Present).limits
    return [
        PlanLimit(
            provider,
            one.name,
            one.used_percent,
            moment(one.resets_at) if one.resets_at else None,
            (one.resets_at or now) < now,
            moment(one.read_at),
            max(int(now - one.read_at), 0),
            machine,
        )
        for machine, readings in machines.items()
        for provider, one in readings
    ]
