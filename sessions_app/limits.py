"""Plan limits: how much of each window is used, when it resets, and how old that news is."""

import time
from datetime import datetime

import msgspec

from sessions_app import marks
from sessions_app.facts import LimitReading
from sessions_app.models import Detail
from sessions_app.views import decode_snapshot, moment

_RECENT_SESSIONS = 5


class PlanLimit(msgspec.Struct):
    provider: str
    window: str
    used_percent: float
    resets_at: datetime | None
    has_reset: bool  # then the percentage is of a window that is over
    read_at: datetime
    age_seconds: int


def plan_limits() -> list[PlanLimit]:
    now = time.time()
    readings = [("claude", LimitReading(name, **noted)) for name, noted in marks.read(marks.CLAUDE_LIMITS).items()]
    recent = Detail.objects.filter(session__limits_at__isnull=False).order_by("-session__limits_at")
    for provider, packed in recent.values_list("session__provider", "snapshot")[:_RECENT_SESSIONS]:
        readings += [(provider, reading) for reading in decode_snapshot(packed).limits]
    latest = {(provider, one.name): one for provider, one in sorted(readings, key=lambda pair: pair[1].read_at)}
    return [
        PlanLimit(
            provider,
            window,
            one.used_percent,
            moment(one.resets_at) if one.resets_at else None,
            (one.resets_at or now) < now,
            moment(one.read_at),
            max(int(now - one.read_at), 0),
        )
        for (provider, window), one in sorted(latest.items())
    ]
