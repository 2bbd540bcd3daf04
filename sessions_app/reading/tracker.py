"""Turns one agent's events into its facts. A provider's reader says what happened; the rules are here."""

import os.path
import re
from contextlib import suppress

import msgspec
from xxhash import xxh3_64_intdigest

from sessions_app.facts import Agent, Call, Compaction, Edit, Signal, Spend, short
from sessions_app.reading.loops import LoopFinder
from sessions_app.session_signal import checked_signal
from throughline_site.core.refusals import Invalid

RECENT = 30
SHELL_TOOL = "Bash"
FINEST_BUCKET = 10

_SKILL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,95}")


def digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


class Tracker(msgspec.Struct):
    agent: Agent
    spend: dict[int, Spend] = {}  # by the digest of the message's id
    edits: dict[str, list[Edit]] = {}  # by call
    seen_calls: set[int] = set()
    calls_made: int = 0
    inputs_sent: int = 0
    loop_finder: LoopFinder = msgspec.field(default_factory=LoopFinder)

    def saw(self, earliest: float, latest: float) -> None:
        agent = self.agent
        agent.started_at, agent.ended_at = min(agent.started_at or earliest, earliest), max(agent.ended_at, latest)

    def context(self, at: float, fresh: int, written: int, read: int, output: int) -> None:
        points = self.agent.points
        # Every bucket of a timeline is a multiple of the finest, so only the last point in one of those can show.
        if points and at // FINEST_BUCKET <= points[-1][0] // FINEST_BUCKET:
            points[-1] = (points[-1][0], fresh, written, read, output)
        else:
            points.append((at, fresh, written, read, output))

    def compacted(self, at: float, *, automatic: bool, before: int, after: int) -> None:
        self.agent.compactions.append(Compaction(at, automatic, before, after))

    def call(self, at: float, id: str, tool: str, input_digest: int, detail: str = "") -> Call | None:
        """None if the call has been counted already."""
        if id:
            key = xxh3_64_intdigest(id.encode())
            if key in self.seen_calls:
                return None
            self.seen_calls.add(key)
        self.calls_made = number = self.calls_made + 1
        tools = self.agent.tools
        tools[tool] = tools.get(tool, 0) + 1
        call = Call(at, tool, detail, "running" if id else "completed", number, input_digest)
        self.agent.calls[id or f"call {number}"] = call
        return call

    def edit(self, at: float, call_id: str, cwd: str, path: str, anchors: list[int] | None) -> None:
        if path:
            absolute = os.path.normpath(path if path[0] == "/" else os.path.join(cwd, path))  # noqa: PTH118
            succeeded = None if call_id else True  # no answer can name a call without an id
            self.edits.setdefault(call_id, []).append(Edit(at, absolute[:4096], anchors, succeeded))

    def edit_ended(self, call_id: str, *, succeeded: bool) -> None:
        for edit in self.edits.get(call_id, ()):
            edit.succeeded = succeeded and edit.succeeded is not False
        if succeeded:
            self.loop_finder.runs.clear()

    def result(self, at: float, call_id: str, content: msgspec.Raw, failed: bool) -> Call | None:
        """The call that this answers, if it was waiting for an answer."""
        agent = self.agent
        call = agent.calls.get(call_id)
        if call is None or call.ended_at is not None:
            return None
        call.status, call.ended_at = "failed" if failed else "completed", at
        if agent.asking and call_id in agent.asking:
            agent.asking.remove(call_id)
        if call_id in self.edits:
            self.edit_ended(call_id, succeeded=not failed)
            if not failed:
                return call
        if call.digest:
            self.loop_finder.observe(call, content, agent.loops)
        return call

    def prompted(self) -> None:
        self.loop_finder.runs.clear()
        self.agent.asking.clear()

    def input(self, at: float, kind: str) -> None:
        for call in self.agent.calls.values():  # the turn that made them is over
            if call.status == "running" and not call.background_id:
                call.status = "stopped"
        self.inputs_sent += 1
        self.agent.calls[f"input {self.inputs_sent}"] = Call(at, "", kind, "completed", ended_at=at)

    def skill(self, at: float, name: object) -> None:
        if isinstance(name, str) and _SKILL.fullmatch(name):
            self.agent.skills[name] = (self.agent.skills.get(name, (0, 0))[0] + 1, at)

    def signal(self, arguments: object) -> None:
        with suppress(Invalid):
            self.agent.signal = Signal(**checked_signal(arguments))

    def forget_old_calls(self) -> None:
        """Keeps the recent calls, the recent shells, and whatever has not ended."""
        calls = self.agent.calls
        if len(calls) > RECENT:
            shells = [id for id, call in calls.items() if call.tool == SHELL_TOOL][-RECENT:]
            kept = {*shells, *list(calls)[-RECENT:]}
            self.agent.calls = {id: call for id, call in calls.items() if id in kept or call.status == "running"}

    def let_go_of_text(self) -> None:
        self.loop_finder.keep_digests_only(self.calls_made)


def label(value: object) -> str | None:
    """A model, an effort or a mode."""
    return short(value, 80) or None
