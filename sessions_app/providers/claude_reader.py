"""Reads one Claude Code transcript."""

import re
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from sessions_app import session_signal
from sessions_app.facts import PRIMARY, Agent, Call, Inventory, PlanItem, plan_of, short
from sessions_app.providers.base import LATEST_TIME, Reader
from sessions_app.providers.claude_inventory import HEADING, parse_inventory
from sessions_app.providers.claude_records import Block, EditInput, Message, Record, ToolOutcome, Usage
from sessions_app.reading.lines import Lenient
from sessions_app.reading.loops import input_digest, text_of
from sessions_app.reading.tracker import SHELL_TOOL, Tracker, digest, label

SIDECHAIN = "sidechain"

_EDIT_TOOLS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
_SPAWN_TOOLS = ("Agent", "Task")
_STOP_TOOLS = ("TaskStop", "KillShell")
_FOLLOWED_TOOLS = frozenset({SHELL_TOOL, *_SPAWN_TOOLS, *_STOP_TOOLS})
_INPUT_KINDS = {"text": "Text", "document": "Document", "image": "Image"}
_SHELL_ENDINGS = {"completed": "completed", "failed": "failed", "killed": "stopped", "stopped": "stopped"}
_NOT_TYPED = ("<local-command-", "<task-notification>", "[Request interrupted")

_OTHER_KINDS = frozenset({"system", "ai-title", "custom-title", "permission-mode", "queue-operation"})

_arguments: Lenient[dict[str, Any]] = Lenient(dict[str, Any])
_edit_input = Lenient(EditInput)
_encode = msgspec.json.encode


class Spawn(msgspec.Struct):
    description: str
    role: str
    prompt: int
    child: str = ""


class ClaudeReader(Reader):
    RECORDS = Lenient(Record)

    sidechain: Tracker | None = None
    seen: set[int] = set()
    now: float = 0
    has_messages: bool = False
    cwd: str = ""
    latest_cwd: str = ""
    branch: str = ""
    approval_mode: str = ""
    ai_title: str = ""
    custom_title: str = ""
    inventory: Inventory | None = None
    todos: list[PlanItem] = []
    first_prompt: int = 0
    typed_command: str = ""
    counted_id: str | None = None
    counted: Usage | None = None
    spawns: dict[str, Spawn] = {}
    stopping: dict[str, str] = {}  # the task that each unanswered stop names
    stops: dict[str, float] = {}

    def trackers(self) -> list[Tracker]:
        return [self.own, self.sidechain] if self.sidechain else [self.own]

    def feed(self, records: list[Record]) -> None:
        """Half of all indexing time is spent in this loop, so it does the least that it can for each record."""
        own, seen, at = self.own, self.seen, self.now
        in_main_file = own.agent.id == PRIMARY
        moments, placed = [], None
        for record in records:
            if uuid := record.uuid:  # resuming appends old records again
                key = xxh3_64_intdigest(uuid.encode())
                if key in seen:
                    continue
                seen.add(key)
            inherited = record.forkedFrom is not None
            if (moment := record.timestamp) is not None and 0 < (stamp := moment.timestamp()) < LATEST_TIME:
                at = stamp
                if not inherited:
                    moments.append(at)
            if record.cwd and (placed is None or record.cwd != placed.cwd or record.gitBranch != placed.gitBranch):
                placed, self.latest_cwd = record, record.cwd
                self.cwd, self.branch = self.cwd or record.cwd, short(record.gitBranch) or self.branch
            kind, tracker = record.type, own
            if in_main_file and record.isSidechain:
                if kind not in ("assistant", "user", "system"):
                    continue
                tracker = self.sidechain = self.sidechain or Tracker(Agent(SIDECHAIN, PRIMARY))
                tracker.saw(at, at)
            if kind == "assistant":
                self.has_messages = True
                if record.message is not None:
                    self._reply(tracker, at, record, record.message, inherited)
            elif kind == "user":
                self.has_messages = True
                if record.message is not None and not inherited:
                    self._user(tracker, at, record, record.message)
            elif kind in _OTHER_KINDS:
                self._other(tracker, at, record, inherited)
        self.now = at
        if moments:
            own.saw(min(moments), max(moments))

    def _reply(self, tracker: Tracker, at: float, record: Record, message: Message, inherited: bool) -> None:
        agent, model, usage = tracker.agent, message.model, message.usage
        if model != "<synthetic>":
            if model and model != agent.model:
                agent.model = label(model)
            if model and record.effort != agent.effort:
                agent.effort = label(record.effort)
            # Each block of a message is a line of its own, and most repeat the usage of the one before.
            if usage is not None and (message.id is None or message.id != self.counted_id or usage != self.counted):
                self.counted_id, self.counted = message.id, usage
                self._count(tracker, at, message.id or record.uuid or str(at), usage)
        if inherited:
            return
        agent.replied_at = at
        agent.finished = message.stop_reason == "end_turn" or message.stop_reason == "stop_sequence"
        if type(message.content) is list:
            for block in message.content:
                if block.type == "tool_use":
                    (self._edit if block.name in _EDIT_TOOLS else self._call)(tracker, at, block)

    def _count(self, tracker: Tracker, at: float, message_id: str, usage: Usage) -> None:
        fresh, output = usage.input_tokens or 0, usage.output_tokens or 0
        written, read = usage.cache_creation_input_tokens or 0, usage.cache_read_input_tokens or 0
        if fresh or output or written or read:
            for_an_hour = (usage.cache_creation.ephemeral_1h_input_tokens or 0) if usage.cache_creation else 0
            spend = (at, tracker.agent.model or "", fresh, written, read, output, for_an_hour)
            tracker.spend[xxh3_64_intdigest(message_id.encode())] = spend
        # The top level adds the iterations up, which would count the context once for each.
        for number, step in enumerate(usage.iterations) if usage.iterations else ():
            if step.type == "message":
                fresh, written, read, output = _counts(step)
            elif step.type == "advisor_message":
                tracker.spend[digest(f"{message_id} {number}")] = (at, label(step.model) or "", *_counts(step), 0)
        if fresh or output or written or read:
            tracker.context(at, fresh, written, read, output)

    def _edit(self, tracker: Tracker, at: float, block: Block) -> None:
        change = _edit_input.decode(block.input) or EditInput()
        path = change.file_path or change.notebook_path
        if not tracker.call(at, block.id, block.name, xxh3_64_intdigest(_encode(change)), path[:500]):
            return
        anchors = None
        if block.name == "NotebookEdit":
            anchors = [digest(f"cell {change.cell_id} {change.cell_number}")]
        elif block.name != "Write":
            anchors = [xxh3_64_intdigest(one.old_string) for one in change.edits or (change,)]
        tracker.edit(at, block.id, self.latest_cwd, path, anchors)

    def _call(self, tracker: Tracker, at: float, block: Block) -> None:
        tool, given = block.name[:200] or "unknown", _arguments.decode(block.input) or {}
        if tool == SHELL_TOOL or tool == "Read":
            detail = given.get("description" if tool == SHELL_TOOL else "file_path")
            detail = detail[: 160 if tool == SHELL_TOOL else 500] if type(detail) is str else ""
            tracker.call(at, block.id, tool, input_digest(tool, given), detail)
            return
        call = tracker.call(at, block.id, tool, input_digest(tool, dict(given)))
        if call is None:
            return
        if tool in _SPAWN_TOOLS:
            call.detail, prompt = short(given.get("description")), given.get("prompt")
            prompt_digest = digest(prompt.strip()) if isinstance(prompt, str) else 0
            self.spawns[block.id] = Spawn(call.detail, short(given.get("subagent_type")), prompt_digest)
        elif tool == "Skill":
            tracker.skill(at, given.get("skill"))
        elif tool in session_signal.TOOL_NAMES:
            tracker.signal(given)
        elif tool == "AskUserQuestion":
            tracker.agent.asking.append(block.id)
        elif tool in _STOP_TOOLS:
            self.stopping[block.id] = short(given.get("task_id") or given.get("shell_id"))
        elif tool == "TodoWrite" and tracker is self.own:
            self.todos = plan_of(given.get("todos"), "content")

    def _user(self, tracker: Tracker, at: float, record: Record, message: Message) -> None:
        tracker.agent.finished = False
        if record.permissionMode:
            self.approval_mode = short(record.permissionMode)
        content = message.content
        if type(content) is str:
            return self._said(tracker, at, record, content, ["text"])
        answered = False
        blocks: list[Block] = content or []  # type: ignore[assignment]
        for block in blocks:
            if block.type == "tool_result":
                answered = True
                call = tracker.result(at, block.tool_use_id, block.content, block.is_error is True)
                if call is not None and call.tool in _FOLLOWED_TOOLS:
                    self._answered(at, call, block, record.toolUseResult)
        if blocks and not answered:
            text = "\n".join(text_of(block.text) for block in blocks if block.type == "text")
            self._said(tracker, at, record, text, [block.type for block in blocks])
        return None

    def _answered(self, at: float, call: Call, block: Block, outcome: object) -> None:
        if call.tool == SHELL_TOOL:
            if type(outcome) is ToolOutcome and outcome.interrupted:
                call.status = "stopped"
            elif type(outcome) is ToolOutcome and outcome.backgroundTaskId and not block.is_error:
                call.status, call.background_id = "running", short(outcome.backgroundTaskId)
        elif call.tool in _SPAWN_TOOLS:
            named = outcome.agentId if type(outcome) is ToolOutcome else None
            in_text = [] if named else re.findall(r"\bagentId: ([\w-]{1,80})", text_of(block.content))
            self.spawns[block.tool_use_id].child = short(named) or (in_text[-1] if in_text else "")
        elif call.tool in _STOP_TOOLS and (task := self.stopping.pop(block.tool_use_id, "")) and not block.is_error:
            self.stops[task] = at
            self._end_shell(at, task, "", "stopped", None)

    def _said(self, tracker: Tracker, at: float, record: Record, text: str, kinds: list[str]) -> None:
        typed, self.typed_command = self.typed_command, ""
        if record.isMeta:
            if typed and text.startswith("Base directory for this skill:"):
                tracker.skill(at, typed)
            elif text.startswith(HEADING) and tracker is self.own:
                self.inventory = parse_inventory(at, text) or self.inventory
            return
        tracker.prompted()
        self.first_prompt = self.first_prompt or digest(text.strip())
        if text.startswith("<command-") and (name := re.search(r"<command-name>/([^<\s]{1,96})</command-name>", text)):
            self.typed_command = name[1]
        if record.origin and record.origin.kind == "task-notification":
            self._notified(at, text)
        elif not (record.isCompactSummary or text.startswith(_NOT_TYPED)):
            for kind in dict.fromkeys(kinds):
                if kind in _INPUT_KINDS:
                    tracker.input(at, _INPUT_KINDS[kind])

    def _other(self, tracker: Tracker, at: float, record: Record, inherited: bool) -> None:
        match record.type:
            case "system" if record.subtype == "compact_boundary":
                sizes = record.compactMetadata
                before, after = (sizes and sizes.preTokens) or tracker.agent.context, (sizes and sizes.postTokens) or 0
                if not inherited:
                    tracker.compacted(at, automatic=bool(sizes and sizes.trigger == "auto"), before=before, after=after)
                tracker.context(at, after, 0, 0, 0)
            case "system" if record.subtype == "local_command":
                _, found, printed = text_of(record.content).partition(f"<local-command-stdout>{HEADING}")
                self.inventory = (parse_inventory(at, printed) if found else None) or self.inventory
            case "ai-title":
                self.ai_title = short(record.aiTitle) or self.ai_title
            case "custom-title":
                self.custom_title = short(record.customTitle) or self.custom_title
            case "permission-mode":
                self.approval_mode = short(record.permissionMode) or self.approval_mode
            case "queue-operation" if record.content:
                self._notified(at, text_of(record.content))

    def _notified(self, at: float, text: str) -> None:
        for notice in text.split("<task-notification>")[1:] if text.lstrip().startswith("<task-notification>") else ():
            tags = dict(reversed(re.findall(r"<(task-id|tool-use-id|status|summary)>([^<]*)", notice)))
            code = re.search(r"exit code (-?\d{1,5})", tags.get("summary", ""))
            if status := _SHELL_ENDINGS.get(tags.get("status", "")):
                self._end_shell(
                    at, tags.get("task-id"), tags.get("tool-use-id"), status, int(code[1]) if code else None
                )

    def _end_shell(self, at: float, task: str | None, call_id: str | None, status: str, code: int | None) -> None:
        for id, call in self.own.agent.calls.items():
            if call.background_id and call.status == "running" and (call.background_id == task or id == call_id):
                call.status, call.ended_at, call.exit_code = (
                    "failed" if code and status == "completed" else status,
                    at,
                    code,
                )


def _counts(usage: Usage) -> tuple[int, int, int, int]:
    return (
        usage.input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        usage.cache_read_input_tokens or 0,
        usage.output_tokens or 0,
    )
