"""Reads one Codex rollout."""

import os.path
import re
from collections.abc import Iterator
from typing import Any, Self

from msgspec import Raw
from msgspec.json import encode

from sessions_app import session_signal
from sessions_app.facts import Agent, LimitReading, PlanItem, plan_of, short
from sessions_app.providers.base import LATEST_TIME, File, Reader
from sessions_app.providers.codex_records import Item, Payload, RateLimits, Record, TokenInfo
from sessions_app.providers.codex_scripts import (
    only_waits,
    patch_edits,
    patch_in_command,
    plan_in_script,
    removed_hunks,
)
from sessions_app.reading.lines import Lenient
from sessions_app.reading.loops import input_digest, text_of
from sessions_app.reading.tracker import Tracker, digest, label

_CALLS = frozenset({"function_call", "custom_tool_call", "local_shell_call", "web_search_call"})
_OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "local_shell_call_output"})
_FAILED = re.compile(rb'^"(?:apply_patch verification failed|Exit code: -?[1-9])|\\nProcess exited with code -?[1-9]')
_FAILED_IN_JSON = re.compile(rb'\\"exit_code\\": ?-?[1-9][0-9]*(?:, ?\\"duration_seconds\\": ?[0-9.]+)?}}"$')
_WINDOW_NAMES = {300: "five_hour", 10_080: "seven_day"}

_arguments: Lenient[dict[str, Any]] = Lenient(dict[str, Any])
_text_or_arguments: Lenient[Any] = Lenient(str | dict[str, Any])  # type: ignore[arg-type]


def thread_of(first: Record | None) -> tuple[str, str]:
    """The ids of the thread and of its parent, from a rollout's first record."""
    if first is None or first.type not in ("session_meta", ""):
        return "", ""
    meta = first.payload or first
    return _as_id(meta.id), _as_id(meta.parent_thread_id or _spawn_of(meta).get("parent_thread_id"))


def _as_id(value: object) -> str:
    """An id goes into addresses and into the command that resumes its session. Failing one, the file's name serves."""
    return value if isinstance(value, str) and re.fullmatch(r"\w[\w-]{0,119}", value, re.ASCII) else ""


def _spawn_of(meta: Payload) -> dict[str, Any]:
    match meta.source:
        case {"subagent": {"thread_spawn": dict(spawn)}}:
            return spawn
    return {}


def _has_failed(output: Raw, is_edit: bool) -> bool:
    """By the client's own header or trailer, not by what the command printed."""
    start = bytes(memoryview(output)[:160])
    if start.startswith(b'"{'):
        return bool(_FAILED_IN_JSON.search(bytes(memoryview(output)[-80:])))
    if is_edit and start.startswith(b"["):
        start = encode(text_of(output)[:160])
    header = start.partition(b"Output:")[0]
    return b"code 0" not in header and bool(_FAILED.search(header))


class CodexReader(Reader):
    RECORDS = Lenient(Record)

    thread: str = ""
    parent: str = ""
    has_records: bool = False
    has_meta: bool = False
    copies_history: bool = False
    inherited: bool = False
    compacting: bool = False
    turn_has_input: bool = False
    now: float = 0
    running_total: int = 0
    cwd: str = ""
    latest_cwd: str = ""
    branch: str = ""
    approval_mode: str = ""
    plan: list[PlanItem] = []
    limits: dict[str, tuple[float, RateLimits]] = {}

    @classmethod
    def start(cls, file: File) -> Self:
        return cls(own=Tracker(Agent(file.agent)), thread=file.thread, parent=file.parent_thread)

    def feed(self, records: list[Record]) -> None:
        at, times = self.now, []
        for record in records:
            if record.timestamp is not None and 0 < (stamp := record.timestamp.timestamp()) < LATEST_TIME:
                at = stamp
                times.append(at)
            kind, payload = record.type, record.payload
            if payload is None:
                if record.id and not kind and not self.has_meta:
                    self._meta(record)
                self.has_records |= bool(record.id or kind in _CALLS or kind == "message")
                self._item(at, record)
            elif kind == "response_item":
                self.has_records = True
                if not self.inherited:
                    self._item(at, payload)
            elif kind == "event_msg":
                self._event(at, payload)
            elif kind == "turn_context":
                self._turn_context(payload)
            elif kind == "session_meta" and not self.has_meta:
                self._meta(payload)
            elif kind == "compacted" and not self.inherited:
                self.compacting = True
                # One that a person asked for is a turn of its own, with no message from them.
                self.own.compacted(at, automatic=self.turn_has_input, before=self.own.agent.context, after=0)
        self.now = at
        if times:
            self.own.saw(min(times), max(times))

    def _meta(self, meta: Payload) -> None:
        self.has_meta = self.has_records = True
        self.cwd = self.latest_cwd = meta.cwd or ""
        self.branch = short(meta.git and meta.git.branch)
        self.copies_history = bool(meta.forked_from_id or self.parent)
        spawn, agent = _spawn_of(meta), self.own.agent
        task = short(meta.agent_path or spawn.get("agent_path")).rpartition("/")[2]
        agent.description = task or short(meta.agent_nickname or spawn.get("agent_nickname"))
        agent.role = short(meta.agent_role or spawn.get("agent_role"))

    def _turn_context(self, turn: Payload) -> None:
        agent = self.own.agent
        agent.model, agent.effort = label(turn.model) or agent.model, label(turn.effort)
        self.latest_cwd = turn.cwd or self.latest_cwd
        self.cwd = self.cwd or self.latest_cwd
        policy = (
            next(iter(turn.approval_policy), "") if isinstance(turn.approval_policy, dict) else turn.approval_policy
        )
        self.approval_mode = short(policy) or self.approval_mode

    def _event(self, at: float, event: Payload) -> None:
        tracker, kind = self.own, event.type
        if kind == "token_count":
            if event.info is not None:
                self._count(at, event.info)
            if event.rate_limits is not None and not self.inherited:
                self.limits[event.rate_limits.limit_id or "codex"] = at, event.rate_limits
        elif kind == "task_started":
            # Copied turns are restamped, but keep their ids, and these ids sort by time.
            self.inherited = self.copies_history and bool(event.turn_id) and str(event.turn_id) < self.thread
            tracker.agent.finished = self.turn_has_input = False
            tracker.agent.window = event.model_context_window or tracker.agent.window
            tracker.prompted()
        elif self.inherited:
            return
        elif kind in ("task_complete", "turn_aborted"):
            tracker.agent.finished = kind == "task_complete"
            tracker.agent.asking.clear()
        elif kind == "item_completed" and event.item is not None:
            self._completed(at, event.item)
        elif kind == "patch_apply_end" and event.success is False:
            tracker.edit_ended(event.call_id or "", succeeded=False)

    def _count(self, at: float, info: TokenInfo) -> None:
        tracker, last = self.own, info.last_token_usage
        tracker.agent.window = info.model_context_window or tracker.agent.window
        if last is None or not last.total_tokens:
            return
        read, written, output = (
            last.cached_input_tokens or 0,
            last.cache_write_input_tokens or 0,
            last.output_tokens or 0,
        )
        if read + written + output > last.total_tokens:
            read = written = output = 0
        tracker.context(at, last.total_tokens - read - written - output, written, read, output)
        if self.compacting:
            tracker.agent.compactions[-1].after, self.compacting = last.total_tokens, False
        total = info.total_token_usage.total_tokens if info.total_token_usage else None
        if total != self.running_total and not self.inherited and (last.input_tokens or output):
            fresh = max((last.input_tokens or 0) - read - written, 0)
            spend = (at, tracker.agent.model or "", fresh, written, read, output, 0)
            tracker.spend[digest(f"{self.thread} {len(tracker.spend)}")] = spend
        self.running_total = total or self.running_total

    def _item(self, at: float, item: Payload) -> None:
        if item.type in _CALLS:
            self.turn_has_input = True
            self._call(at, item)
        elif item.type in _OUTPUTS:
            failed = item.status not in (None, "completed") or _has_failed(item.output, item.call_id in self.own.edits)
            self.own.result(at, item.call_id or "", item.output, failed)
        elif item.type == "message" and item.role == "user" and isinstance(item.content, list):
            self._said(at, item)

    def _said(self, at: float, message: Payload) -> None:
        self.turn_has_input = True
        kinds = {}
        for part in message.content if isinstance(message.content, list) else ():
            start = bytes(memoryview(part.text)[1:12])
            if start.startswith(b"<skill>") and (name := re.search(r"<name>([^<]*)</name>", text_of(part.text))):
                self.own.skill(at, name[1])
            elif not start.startswith((b"<", b"# AGENTS.md")):  # the client sends its own context as the user
                kinds["Image" if part.type == "input_image" else "Text"] = True
        for kind in kinds:
            self.own.input(at, kind)

    def _call(self, at: float, item: Payload) -> None:
        tracker, id = self.own, item.call_id or ""
        tool = (item.name or item.type.removesuffix("_call"))[:200]
        if item.namespace and item.namespace.startswith("mcp__"):
            tool = f"{item.namespace[:100].rstrip('_')}__{tool}"
        sent = _text_or_arguments.decode(raw) if (raw := item.arguments or item.input or item.action) else ""
        given = sent if isinstance(sent, dict) else _arguments.decode(sent) if sent and item.arguments else None
        text = sent if isinstance(sent, str) and given is None else ""
        if given is None:
            same = 0 if tool == "exec" and only_waits(text) else input_digest(tool, {"": text})
        else:
            same = input_digest(tool, dict(given))
        if (call := tracker.call(at, id, tool, same)) is None:
            return
        if patch := (text or str((given or {}).get("input", ""))) if tool == "apply_patch" else patch_in_command(given):
            cwd = os.path.join(self.latest_cwd, short((given or {}).get("workdir"), 4096))  # noqa: PTH118
            for path, anchors in patch_edits(patch):
                tracker.edit(at, id, cwd, path, anchors)
                call.detail = call.detail or path[:500]
            if item.status not in (None, "completed", "in_progress"):
                tracker.edit_ended(id, succeeded=False)
        elif tool in session_signal.TOOL_NAMES:
            tracker.signal(given)
        elif tool == "request_user_input":
            tracker.agent.asking.append(id)
        elif tool == "update_plan":
            self.plan = plan_of((given or {}).get("plan"), "step")
        elif tool == "exec":
            self.plan = plan_in_script(text) or self.plan

    def _completed(self, at: float, item: Item) -> None:
        tracker = self.own
        if item.type == "McpToolCall" and item.server in session_signal.SERVERS and item.tool == session_signal.TOOL:
            tracker.signal(_arguments.decode(item.arguments))
        elif item.type == "FileChange":
            id = item.id or f"change at {at}"
            if id not in tracker.edits and isinstance(item.changes, dict):  # otherwise it echoes a direct call
                for path, change in item.changes.items():
                    updates = isinstance(change, dict) and change.get("type") == "update"
                    anchors = removed_hunks(str(change.get("unified_diff"))) if updates else None
                    tracker.edit(at, id, self.latest_cwd, path, anchors)
            tracker.edit_ended(id, succeeded=item.status in (None, "completed"))

    def limit_readings(self) -> Iterator[LimitReading]:
        for limit_id, (at, limits) in self.limits.items():
            for place, window in (("primary", limits.primary), ("secondary", limits.secondary)):
                if window and window.used_percent is not None:
                    minutes = window.window_minutes
                    name = _WINDOW_NAMES.get(minutes or 0) or (f"{minutes}_minute" if minutes else place)
                    resets_at = window.resets_at or (
                        at + window.resets_in_seconds if window.resets_in_seconds else None
                    )
                    scope = "" if limit_id == "codex" else f" {short(limit_id, 40)}"
                    yield LimitReading(name + scope, window.used_percent, resets_at, at)
