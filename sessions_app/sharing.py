"""A session as it travels from a laptop: the facts of `facts.py`, and never a transcript or a reader's state."""

import time
from array import array
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from sessions_app.facts import PRIMARY, EditRow, Snapshot, Spend, decode_snapshot
from sessions_app.models import Detail, Session
from sessions_app.reading.session import Indexed, columns_of
from sessions_app.reading.spend import add_up
from throughline_site.core.refusals import Invalid

T = TypeVar("T")

MOST_BYTES = 4 << 20
_LONGEST_TEXT, _LARGEST_COUNT, _LATEST_TIME, _MOST_AGENTS = 4096, 2**31 - 1, 1e10, 5000
_CLOCK_AHEAD_SECONDS = 86_400


class Shared(msgspec.Struct, forbid_unknown_fields=True):
    snapshot: Snapshot
    tool_calls: int
    edits: list[EditRow]
    messages: list[Spend]
    message_ids: bytes
    last_write: Annotated[float, Meta(ge=0)]


class _Agents(msgspec.Struct):
    agents: Annotated[list[msgspec.Raw], Meta(max_length=_MOST_AGENTS)] = []


class _Outline(msgspec.Struct):
    """To count the agents before they are made: each takes a hundred times the bytes that it needs to travel."""

    snapshot: _Agents


def pack(session: Session) -> bytes:
    """Empty if it has just gone, or is too large to send."""
    if not (detail := Detail.objects.filter(pk=session.pk).first()):
        return b""
    snapshot = decode_snapshot(detail.snapshot)
    for agent in snapshot.agents:
        for call in agent.calls.values():
            call.digest = 0  # a short command could be guessed from it
            call.exit_code = call.exit_code and call.exit_code & _LARGEST_COUNT
    edits, messages = msgspec.msgpack.decode(detail.edits), msgspec.msgpack.decode(detail.messages)
    shared = Shared(snapshot, session.tool_calls, edits, messages, bytes(detail.message_ids), session.modified_at)
    return packed if len(packed := msgspec.msgpack.encode(shared)) <= MOST_BYTES else b""


def unpack(key: str, signature: str, packed: bytes, repository: str) -> Indexed:
    """One that cannot be used is noted with the reason, so that it holds no other up and is not sent again."""
    provider, _, id = key.partition(":")
    try:
        if not packed:
            raise Invalid(f"it is over {MOST_BYTES >> 20} MiB")
        _count_agents(packed)
        shared = decode_within_bounds(packed, Shared)
        _check_agents(shared.snapshot)
        ids = array("Q", shared.message_ids) if len(shared.message_ids) == 8 * len(shared.messages) else None
        if ids is None or shared.snapshot.id != id:
            raise Invalid("its parts are not of one session")
        messages = dict(zip(ids, shared.messages, strict=True))
        columns = columns_of(provider, shared.snapshot, shared.tool_calls, shared.edits, messages, shared.last_write)
        if max(columns["started_at"], columns["ended_at"], columns["modified_at"]) > time.time() + _CLOCK_AHEAD_SECONDS:
            raise Invalid("it is dated in the future")
    except Invalid as fault:
        return left_out(key, signature, str(fault))
    return Indexed(
        key, signature, len(packed), None, "", columns | {"repository": repository}, add_up(messages.values())
    )


def left_out(key: str, signature: str, reason: str) -> Indexed:
    return Indexed(key, signature, 0, None, f"{key} was left out: {reason}")


def decode_within_bounds(packed: bytes, kind: type[T], largest: int = _LARGEST_COUNT) -> T:
    """Any number that gets through fits a column and a date, and any text a page."""
    try:
        value = msgspec.msgpack.decode(packed, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError, MemoryError):  # a few bytes can declare any length
        raise Invalid("it is not in this server's format") from None
    unseen: list[Any] = [msgspec.to_builtins(value, builtin_types=[bytes])]
    while unseen:
        one = unseen.pop()
        if isinstance(one, list | tuple | set | dict):
            unseen += [*one, *one.values()] if isinstance(one, dict) else one
        elif isinstance(one, str) and len(one) > _LONGEST_TEXT:
            raise Invalid(f"it has a text of over {_LONGEST_TEXT:,} characters")
        elif isinstance(one, int | float) and not 0 <= one <= (largest if isinstance(one, int) else _LATEST_TIME):
            raise Invalid("it has a number that is out of range")
    return value


def _count_agents(packed: bytes) -> None:
    try:
        count = len(msgspec.msgpack.decode(packed, type=_Outline).snapshot.agents)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        count = 0
    if not count:
        raise Invalid(f"it must be in this server's format, with 1 to {_MOST_AGENTS:,} agents")


def _check_agents(snapshot: Snapshot) -> None:
    known: set[str | None] = set()
    for agent in snapshot.agents:
        is_placed = agent.parent in known if known else (agent.id, agent.parent) == (PRIMARY, None)
        if not is_placed or agent.id in known:
            raise Invalid("its agents are not a tree")
        known.add(agent.id)
