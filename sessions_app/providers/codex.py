"""Codex: where its rollouts are, and how threads make a session."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import msgspec

from sessions_app.facts import PRIMARY, Snapshot, short
from sessions_app.providers.base import Claim, Provider, Source
from sessions_app.providers.codex_reader import CodexReader, thread_of
from sessions_app.reading.lines import MAX_LINE_BYTES, READ_ERRORS, Lenient, Position, open_transcript
from sessions_app.reading.tracker import Tracker
from throughline_site.core import config

_ROLLOUT = re.compile(r"rollout-(?:\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?(.+)\.jsonl(?:\.zst)?")


class _Title(msgspec.Struct):
    id: str = ""
    thread_name: str | None = None


class Codex(Provider):
    name = "codex"
    reader = CodexReader
    resume_command = "codex resume"

    def folders(self) -> list[Path]:
        return [config.codex_home() / "sessions", config.codex_home() / "archived_sessions"]

    def claim(self, folder: Path, parts: list[str], path: str) -> Claim | None:
        if not (named := _ROLLOUT.fullmatch(parts[-1])):
            return None
        try:
            with open_transcript(path) as file:
                first = next((line for _ in range(5) if (line := file.readline(MAX_LINE_BYTES)).strip()), b"")
        except READ_ERRORS:  # reading it will say why
            first = b""
        thread, parent = thread_of(CodexReader.RECORDS.decode(first.removeprefix(b"\xef\xbb\xbf")))
        return Claim(thread or named[1], thread or named[1], parent)

    def assemble(self, snapshot: Snapshot, source: Source, readers: Mapping[str, CodexReader]) -> list[Tracker]:
        root = next((reader for reader in readers.values() if reader.thread == source.id), None)
        if root is None or not root.has_records:
            return []
        snapshot.title, snapshot.cwd, snapshot.branch = source.title, root.cwd, root.branch
        snapshot.approval_mode, snapshot.plan = root.approval_mode, root.plan
        readings = [reading for reader in readers.values() for reading in reader.limit_readings()]
        snapshot.limits = list({one.name: one for one in sorted(readings, key=lambda one: one.read_at)}.values())
        others = [reader for reader in readers.values() if reader is not root]
        root.own.agent.id = PRIMARY
        for reader in others:
            agent = reader.own.agent
            agent.id, agent.parent = reader.thread, PRIMARY if reader.parent == source.id else reader.parent
        return [root.own, *(reader.own for reader in others)]

    def titles(self) -> Mapping[str, str]:
        path = config.codex_home() / "session_index.jsonl"
        try:
            status = os.stat(path)  # noqa: PTH116
            return _titles(str(path), status.st_size, status.st_mtime_ns)
        except OSError:
            return {}


@lru_cache(maxsize=1)
def _titles(path: str, _size: int, _modified: int) -> dict[str, str]:
    with open_transcript(path) as file:
        lines = [line for lines in Position().read_on(file, Lenient(_Title)) for line in lines]
    return {line.id: short(line.thread_name) for line in lines if short(line.thread_name)}


PROVIDER = Codex()
