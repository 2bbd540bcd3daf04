"""How a session's context grew, as at most about thirty bars."""

import math
from datetime import datetime

import msgspec

from sessions_app.facts import Agent, moment

TARGET_BARS = 28
_DAY = 86_400
_BUCKETS = (10, 30, 60, 120, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, _DAY)


class Composition(msgspec.Struct):
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0


class Bar(msgspec.Struct):
    start: datetime
    context: int  # of all agents, at its end
    rise: int
    parts: Composition  # of the rise


class Timeline(msgspec.Struct):
    bucket_seconds: int
    bars: list[Bar]


def composition_of(agents: list[Agent]) -> Composition:
    return Composition(*map(sum, zip(*(agent.points[-1][1:] for agent in agents if agent.points), strict=True)))


def timeline_of(agents: list[Agent], start: float, end: float) -> Timeline:
    least = (end - start) / TARGET_BARS
    bucket = next((size for size in _BUCKETS if size >= least), math.ceil(least / _DAY) * _DAY)
    first, last = int(start // bucket), int(end // bucket)
    changes = [[0, 0, 0, 0] for _ in range(first, last + 1)]
    for agent in agents:
        before = (0, 0, 0, 0)
        for place, point in {min(max(int(point[0] // bucket), first), last): point for point in agent.points}.items():
            for part in range(4):
                changes[place - first][part] += point[1:][part] - before[part]
            before = point[1:]
    bars, context = [], 0
    for place, change in enumerate(changes, first):
        context += sum(change)
        rise = max(sum(change), 0)
        bars.append(Bar(moment(place * bucket), context, rise, _scaled(change, rise)))
    return Timeline(bucket, bars)


def _scaled(change: list[int], rise: int) -> Composition:
    """The parts that rose, scaled so that they add up to the rise exactly."""
    rising = [max(part, 0) for part in change]
    parts = [part * rise // (sum(rising) or 1) for part in rising]
    parts[rising.index(max(rising))] += rise - sum(parts)
    return Composition(*parts)
