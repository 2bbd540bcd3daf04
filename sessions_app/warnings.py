"""A session's warnings and its flow score. Each follows from the transcripts and claims by a fixed rule."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from sessions_app.drift import Spell, strayed
from sessions_app.facts import EditRow, Snapshot, moment
from sessions_app.models import Detail, Session

COLLISION_SECONDS = 300
NEAR_LIMIT = 0.85

_edits = msgspec.msgpack.Decoder(list[EditRow])


class Edits(NamedTuple):
    machine: str
    title: str
    started_at: float
    ended_at: float
    packed: bytes


class SessionWarning(msgspec.Struct, omit_defaults=True):
    key: str  # stays the same while the same trouble goes on
    kind: str
    message: str
    at: datetime
    agents: list[str] = []
    path: str | None = None
    other_session: str | None = None
    tool: str | None = None
    count: int | None = None
    package: str | None = None


def warnings_of(
    session: Session,
    snapshot: Snapshot,
    shares: Mapping[str, float],
    edits: Mapping[str, Edits],
    spells: tuple[Spell, ...],
) -> list[SessionWarning]:
    """Newest first. `shares` is how full each running agent's window is; `edits` has this session's and its peers'."""
    found = [*_within(snapshot, shares), *_collisions(session.id, edits)]
    if spells and session.id in edits:
        found += _drift(session.id, session.cwd, edits[session.id].packed, spells, session.is_here)
    return sorted(found, key=lambda warning: warning.at, reverse=True)


def concurrent_edits(session: Session) -> dict[str, Edits]:
    if session.first_edit_at is None or session.last_edit_at is None:
        return {}
    concurrent = Detail.objects.filter(
        session__machine=session.machine,
        session__last_edit_at__gte=session.first_edit_at - COLLISION_SECONDS,
        session__first_edit_at__lte=session.last_edit_at + COLLISION_SECONDS,
    )
    columns = ("pk", "session__machine", "session__title", "session__started_at", "session__ended_at", "edits")
    return {id: Edits(*rest) for id, *rest in concurrent.values_list(*columns)}


def flow_score(snapshot: Snapshot) -> int:
    repeats = sum(loop.count - 1 for agent in snapshot.agents for loop in agent.loops)
    return 100 - min(45, 4 * repeats) - min(25, 7 * len(snapshot.overlaps))


def _within(snapshot: Snapshot, shares: Mapping[str, float]) -> Iterator[SessionWarning]:
    for agent in snapshot.agents:
        name = agent.description or ("The main agent" if agent.parent is None else agent.id)
        for loop in agent.loops:
            about = f" ({loop.detail})" if loop.detail else ""
            message = f"{name} made the same {loop.tool} call{about} {loop.count} times, with the same result."
            yield SessionWarning(
                _key(snapshot.id, agent.id, loop.first_at),
                "loop",
                message,
                moment(loop.last_at),
                [agent.id],
                tool=loop.tool,
                count=loop.count,
            )
        if automatic := [compaction for compaction in agent.compactions if compaction.automatic]:
            times = "once" if len(automatic) == 1 else f"{len(automatic)} times"
            message = f"{name} was compacted automatically {times}, and may have lost detail."
            yield SessionWarning(
                _key(snapshot.id, agent.id, automatic[-1].at),
                "compaction",
                message,
                moment(automatic[-1].at),
                [agent.id],
                count=len(automatic),
            )
        if shares.get(agent.id, 0) >= NEAR_LIMIT:
            message = f"{name} has used {shares[agent.id]:.0%} of its context window."
            yield SessionWarning(
                _key(snapshot.id, agent.id, len(agent.compactions)),
                "context",
                message,
                moment(agent.ended_at),
                [agent.id],
            )
    for overlap in snapshot.overlaps:
        message = f"{len(overlap.agents)} agents edited the same part of {overlap.path} at the same time."
        yield SessionWarning(
            _key(snapshot.id, overlap.path), "overlap", message, moment(overlap.at), overlap.agents, overlap.path
        )


def _collisions(session_id: str, edits: Mapping[str, Edits]) -> Iterator[SessionWarning]:
    own = edits.get(session_id)
    for id, other in edits.items() if own else ():
        is_a_peer = own and id != session_id and other.machine == own.machine
        if own and is_a_peer and other.started_at <= own.ended_at and own.started_at <= other.ended_at:
            for path, at in _common_edits(own.packed, other.packed):
                message = f"The session “{other.title}” edited {path} at about the same time."
                key = _key(*sorted((id, session_id)), path)  # the same from either side
                yield SessionWarning(key, "collision", message, moment(at), path=path, other_session=id)


@lru_cache(maxsize=256)
def _drift(session_id: str, cwd: str, edits: bytes, spells: tuple[Spell, ...], is_here: bool) -> list[SessionWarning]:
    found = []
    for package, files in strayed(_edits.decode(edits), spells, cwd, is_here=is_here).items():
        path, at = max(files.items(), key=lambda pair: pair[1])
        others = f" and {len(files) - 1} more" * (len(files) > 1)
        message = f"It edited {path}{others}, outside the paths of its package {package}."
        key = _key(session_id, "drift", package)
        found.append(SessionWarning(key, "drift", message, moment(at), path=path, count=len(files), package=package))
    return found


def _key(*parts: object) -> str:
    return xxh3_64_hexdigest(repr(parts).encode())


@lru_cache(maxsize=512)
def _common_edits(ours: bytes, theirs: bytes) -> list[tuple[str, float]]:
    own, other = _edits.decode(ours), _edits.decode(theirs)
    copied = ({call for *_, call in own} & {call for *_, call in other}) - {""}
    times: dict[str, list[float]] = defaultdict(list)
    for at, path, call in sorted(other):
        if call not in copied:
            times[path].append(at)
    latest: dict[str, float] = {}
    for at, path, call in sorted(own):
        if call not in copied and path in times:
            near = bisect_left(times[path], at - COLLISION_SECONDS)
            if near < len(times[path]) and times[path][near] <= at + COLLISION_SECONDS:
                latest[path] = max(at, times[path][near])
    return list(latest.items())
