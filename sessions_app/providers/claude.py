"""Claude Code: where its files are, how they make a session, and which sessions are running."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sessions_app.facts import PRIMARY, PlanItem, Snapshot, plan_status, short
from sessions_app.processes import is_running
from sessions_app.providers.base import Claim, Provider, Registration, Source
from sessions_app.providers.claude_reader import ClaudeReader
from sessions_app.reading.lines import MAX_LINE_BYTES, open_transcript
from sessions_app.reading.tracker import Tracker
from throughline_site.core import config
from throughline_site.core.files import read_json_object

_STOP_GRACE_SECONDS = 1
_LINES_TO_FIND_OWNER = 20
_NEEDS_A_PERSON = re.compile("input|approval|permission|question", re.IGNORECASE)
_REGISTRY_WORDS = {"busy": "active", "idle": "idle", "shell": "idle"}


class Claude(Provider):
    name = "claude"
    reader = ClaudeReader
    resume_command = "claude --resume"

    def folders(self) -> list[Path]:
        return [config.claude_projects_dir(), config.claude_dir() / "tasks"]

    def claim(self, folder: Path, parts: list[str], path: str) -> Claim | None:
        name = parts[-1]
        if len(parts) == 2 and name.endswith(".jsonl"):
            if not name.startswith("agent-"):
                return Claim(name.removesuffix(".jsonl"), PRIMARY)
            owner = _session_named_in(path)
            return Claim(owner, name[len("agent-") : -len(".jsonl")]) if owner else None
        if len(parts) > 3 and parts[2] == "subagents" and name.startswith("agent-"):
            if name.endswith(".jsonl"):
                return Claim(parts[1], name[len("agent-") : -len(".jsonl")])
            return Claim(parts[1]) if name.endswith(".meta.json") else None
        return Claim(parts[0]) if len(parts) == 2 and folder.name == "tasks" and name.endswith(".json") else None

    def assemble(self, snapshot: Snapshot, source: Source, readers: Mapping[str, ClaudeReader]) -> list[Tracker]:
        main = next((reader for reader in readers.values() if reader.own.agent.id == PRIMARY), None)
        if main is None or not main.has_messages:
            return []
        snapshot.title = main.custom_title or main.ai_title
        snapshot.cwd, snapshot.branch, snapshot.approval_mode = main.cwd, main.branch, main.approval_mode
        snapshot.inventory = main.inventory
        beside = [file.path for file in source.files if not file.agent]
        snapshot.plan = _plan([path for path in beside if not path.endswith(".meta.json")]) or main.todos
        children = {path: reader for path, reader in readers.items() if reader is not main}
        if children:
            _link([main, *children.values()], children, set(beside))
        return [*main.trackers(), *(reader.own for reader in children.values())]

    def registry_folder(self) -> Path:
        return config.claude_dir() / "sessions"

    def registered(self) -> dict[str, Registration] | None:
        if not self.registry_folder().is_dir():
            return None
        running = {}
        for entry in map(read_json_object, self.registry_folder().glob("*.json")):
            # A crash leaves its file behind, and the process id is used again.
            if is_running(entry.get("pid"), ticks=entry.get("procStart"), started_by_ms=entry.get("startedAt")):
                waiting_for = short(entry.get("waitingFor"))
                if entry.get("status") == "waiting" and (need := _NEEDS_A_PERSON.search(waiting_for)):
                    running[str(entry.get("sessionId"))] = Registration("needs_input", need[0].lower())
                else:
                    status = _REGISTRY_WORDS.get(str(entry.get("status")), "")
                    running.setdefault(str(entry.get("sessionId")), Registration(status))
        return running


def _session_named_in(path: str) -> str:
    with open_transcript(path) as file:
        for _ in range(_LINES_TO_FIND_OWNER):
            line = file.readline(MAX_LINE_BYTES).decode("utf-8-sig", "replace")
            if (record := ClaudeReader.RECORDS.decode(line)) and record.sessionId:
                return short(record.sessionId)
    return ""


def _link(everyone: list[ClaudeReader], children: Mapping[str, ClaudeReader], beside: set[str]) -> None:
    """Find each subagent's parent, label and stop."""
    spawns = [(reader.own.agent.id, id, spawn) for reader in everyone for id, spawn in reader.spawns.items()]
    by_child = {spawn.child: (parent, spawn) for parent, _, spawn in reversed(spawns) if spawn.child}
    by_call = {id: (parent, spawn) for parent, id, spawn in spawns}
    by_prompt = {spawn.prompt: (parent, spawn) for parent, _, spawn in spawns if not spawn.child and spawn.prompt}
    stops = {task: at for reader in everyone for task, at in reader.stops.items()}
    for path, reader in children.items():
        agent, meta_path = reader.own.agent, f"{path.removesuffix('.jsonl')}.meta.json"
        meta = read_json_object(Path(meta_path)) if meta_path in beside else {}
        made = by_child.get(agent.id) or by_call.get(str(meta.get("toolUseId"))) or by_prompt.get(reader.first_prompt)
        parent, spawn = made or (PRIMARY, None)
        agent.parent = short(meta.get("parentAgentId")) or parent
        agent.description = (spawn and spawn.description) or short(meta.get("description"))
        agent.role = short(meta.get("agentType")) or (spawn.role if spawn else "")
        agent.stopped = agent.id in stops and agent.replied_at <= stops[agent.id] + _STOP_GRACE_SECONDS


def _plan(paths: list[str]) -> list[PlanItem]:
    def ids(value: Any) -> list[str]:
        return [short(str(id), 40) for id in value if isinstance(id, str | int)] if isinstance(value, list) else []

    tasks = {short(os.path.basename(path)[: -len(".json")]): read_json_object(Path(path)) for path in paths}  # noqa: PTH119
    items = []
    for id, task in sorted(tasks.items(), key=lambda item: (len(item[0]), item[0])):
        blockers = ids(task.get("blockedBy")) + [other for other in tasks if id in ids(tasks[other].get("blocks"))]
        if subject := short(task.get("subject")):
            items.append(PlanItem(id, subject, plan_status(task.get("status")), list(dict.fromkeys(blockers))))
    return items


PROVIDER = Claude()
