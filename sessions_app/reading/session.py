"""Reads the files of one session, from where the last reading stopped, into what the index stores."""

import time
from array import array
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from types import GenericAlias
from typing import Any

import msgspec

from sessions_app import marks
from sessions_app.facts import PRIMARY, Agent, EditRow, Snapshot, Spend
from sessions_app.providers import PROVIDERS
from sessions_app.providers.base import File, Reader, Source
from sessions_app.reading.lines import READ_ERRORS, fingerprint, open_transcript
from sessions_app.reading.overlaps import find_overlaps
from sessions_app.reading.spend import SpendRow, add_up
from sessions_app.reading.tracker import Tracker, digest
from throughline_site.core.git import find_repository

UNTITLED = "Untitled session"
_WORTH_RESUMING_BYTES, _WORTH_RESUMING_SECONDS = 8 << 20, 2 * 86_400
_MOST_HELD_BYTES = 16 << 20

_pack = msgspec.msgpack.encode


class Indexed(msgspec.Struct):
    """One source's outcome. `session` is empty if its files hold no session."""

    key: str
    signature: str
    size: int
    readers: bytes | None
    problem: str
    session: dict[str, Any] = {}
    spend: list[SpendRow] = []


@cache
def _readers_decoder(provider: str) -> "msgspec.msgpack.Decoder[dict[str, Any]]":
    return msgspec.msgpack.Decoder(GenericAlias(dict, (str, PROVIDERS[provider].reader)))


def read_source(source: Source, saved: bytes | None) -> Indexed:
    try:
        return _read(source, saved)
    except Exception as error:
        # Only the kind of error: its message could quote the transcript.
        problem = f"{source.files[0].path}: it could not be read ({type(error).__name__})"
        return Indexed(source.key, source.signature, source.size, None, problem)


def _read(source: Source, saved: bytes | None) -> Indexed:
    provider = PROVIDERS[source.provider]
    earlier = _unpack_readers(source.provider, saved) if saved else {}
    last_write = max(file.modified_at for file in source.files)
    readers: dict[str, Reader] = {}
    problems = []
    for file in source.files:
        if file.agent:
            try:
                _read_file(provider.reader, file, earlier.get(file.path), readers)
            except READ_ERRORS as error:
                problems.append(f"{file.path}: {getattr(error, 'strerror', None) or 'it is not valid Zstandard'}")
    snapshot = Snapshot(source.id, skipped_lines=sum(reader.position.skipped for reader in readers.values()))
    trackers = provider.assemble(snapshot, source, readers)
    ended_at = max((tracker.agent.ended_at for tracker in trackers), default=0)
    packed = _pack_readers(readers) if saved or _is_worth_resuming(source.size, ended_at) else None
    if not trackers and readers and not {PRIMARY, source.id} & {file.agent for file in source.files}:
        problems.append(f"{next(iter(readers))}: it is a subagent's, and its session's own transcript is gone")
    elif not trackers and snapshot.skipped_lines:
        problems.append(f"{source.files[0].path}: none of its lines is a message, and some are not JSON objects")
    indexed = Indexed(source.key, source.signature, source.size, packed, "\n".join(problems))
    if trackers:
        _describe(indexed, source, snapshot, trackers, last_write)
    return indexed


def _read_file(kind: type[Reader], file: File, reader: Reader | None, readers: dict[str, Reader]) -> None:
    """Puts the reader in `readers` before it reads, so that what precedes a fault is kept."""
    if reader and reader.read_as == (file.size, file.changed_ns):
        readers[file.path] = reader
        return
    compressed, is_growing = file.path.endswith(".zst"), reader is not None
    with open_transcript(file.path) as stream:
        grew = reader and reader.read_as[0] < file.size and not compressed
        if not (reader and grew and fingerprint(stream, reader.position.offset) == reader.position.fingerprint):
            reader = kind.start(file)
        readers[file.path], let_go_at = reader, reader.position.offset
        for records in reader.position.read_on(stream, reader.RECORDS):
            reader.feed(records)
            held = reader.position.offset - let_go_at
            let_go_at += held * (held > _MOST_HELD_BYTES)
            for tracker in reader.trackers():
                tracker.forget_old_calls()
                if held > _MOST_HELD_BYTES:  # undecoded text keeps its whole chunk in memory
                    tracker.let_go_of_text()
        if _is_worth_resuming(file.size, reader.own.agent.ended_at) or is_growing:
            reader.position.fingerprint = 0 if compressed else fingerprint(stream, reader.position.offset)
    reader.read_as = file.size, file.changed_ns
    for tracker in reader.trackers():
        tracker.agent.modified_at = file.modified_at


def _is_worth_resuming(size: int, ended_at: float) -> bool:
    """What is short and long over is read again in a few milliseconds, should it ever grow."""
    return size > _WORTH_RESUMING_BYTES or time.time() - ended_at < _WORTH_RESUMING_SECONDS


def _unpack_readers(provider: str, saved: bytes) -> dict[str, Reader]:
    try:
        return _readers_decoder(provider).decode(saved)
    except msgspec.DecodeError:  # they only save time
        return {}


def _pack_readers(readers: dict[str, Reader]) -> bytes:
    for reader in readers.values():
        for tracker in reader.trackers():
            tracker.let_go_of_text()
    return _pack(readers)


def _describe(indexed: Indexed, source: Source, snapshot: Snapshot, trackers: list[Tracker], last_write: float) -> None:
    snapshot.agents = _as_tree([tracker.agent for tracker in trackers])
    purpose = marks.purpose_of(snapshot.id)
    snapshot.title = snapshot.title or purpose.get("title") or UNTITLED
    snapshot.overlaps = find_overlaps(trackers) if len(trackers) > 1 else []
    edits: list[EditRow] = [
        (edit.at, edit.path, call_id)
        for tracker in trackers
        for call_id, made in tracker.edits.items()
        for edit in made
        if edit.succeeded
    ]
    messages: dict[int, Spend] = {}
    for tracker in reversed(trackers):
        messages |= tracker.spend
    indexed.spend = add_up(messages.values())
    tool_calls = sum(tracker.calls_made for tracker in trackers)
    indexed.session = columns_of(source.provider, snapshot, tool_calls, edits, messages, last_write)
    indexed.session["repository"] = purpose.get("repository") or _repository_of(snapshot.cwd)


def columns_of(
    provider: str,
    snapshot: Snapshot,
    tool_calls: int,
    edits: list[EditRow],
    messages: dict[int, Spend],
    last_write: float,
) -> dict[str, Any]:
    agents = snapshot.agents
    ended_at = max(agent.ended_at for agent in agents) or last_write
    return {
        "id": snapshot.id,
        "provider": provider,
        "title": snapshot.title,
        "cwd": snapshot.cwd,
        "branch": snapshot.branch,
        "model": agents[0].model or "",
        "started_at": min((agent.started_at for agent in agents if agent.started_at), default=last_write),
        "ended_at": ended_at,
        "recency": int(ended_at * 1000) * 10_000 + digest(snapshot.id) % 10_000,
        "modified_at": max(agent.modified_at for agent in agents),
        "agent_count": len(agents),
        "tool_calls": tool_calls,
        "all_agent_context": sum(agent.context for agent in agents),
        "first_edit_at": min(edits)[0] if edits else None,
        "last_edit_at": max(edits)[0] if edits else None,
        "limits_at": max((reading.read_at for reading in snapshot.limits), default=None),
        "skipped_lines": snapshot.skipped_lines,
        "snapshot": _pack(snapshot),
        "edits": _pack(edits),
        "message_ids": array("Q", messages).tobytes(),
        "messages": _pack(list(messages.values())),
    }


def _as_tree(agents: list[Agent]) -> list[Agent]:
    """Each parent before its children. An agent whose parent is missing, or in a cycle, goes under the primary."""
    primary, *others = agents
    children: dict[str | None, list[Agent]] = defaultdict(list)
    others.sort(key=lambda agent: (agent.started_at, agent.id), reverse=True)
    for agent in others:
        children[agent.parent].append(agent)
    ordered: dict[str, Agent] = {}
    known = {agent.id for agent in agents}
    for top in (primary, *sorted(others, key=lambda agent: (agent.parent in known, agent.started_at, agent.id))):
        if top.id not in ordered:
            top.parent, waiting = None if top is primary else PRIMARY, [top]
            while waiting:
                agent = ordered.setdefault(waiting[-1].id, waiting.pop())
                waiting += [child for child in children.pop(agent.id, ()) if child.id not in ordered]
    return list(ordered.values())


def _repository_of(cwd: str) -> str:
    return _repository_in_minute(cwd, int(time.monotonic() // 60))


@lru_cache(maxsize=1024)
def _repository_in_minute(cwd: str, _minute: int) -> str:
    """Noted now, because a worktree is often deleted long before its sessions are."""
    try:
        repository = find_repository(Path(cwd).resolve()) if Path(cwd).is_absolute() else None
    except (OSError, ValueError):
        return ""
    return str(repository.identity) if repository else ""
