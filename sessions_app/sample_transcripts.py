"""Writes made-up transcripts, record by record, in the clients' own shapes: for the demo, tests and benchmarks."""

import json
import os
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

START = 1_789_376_400  # 2026-09-14 09:00 UTC
FOLDER = "/home/dev/shop"


class Transcript:
    def __init__(self, path: Path, at: float) -> None:
        self.path, self.at = path, at
        path.parent.mkdir(parents=True, exist_ok=True)

    def write(self, record: dict[str, Any]) -> Self:
        self.at += 1
        stamp = datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self.path.open("a") as file:
            file.write(json.dumps({"timestamp": stamp} | record) + "\n")
        return self

    def wait(self, seconds: float) -> Self:
        self.at += seconds
        return self

    def age(self, seconds: float = 86_400) -> Self:
        os.utime(self.path, (time.time() - seconds,) * 2)
        return self


class Claude(Transcript):
    def __init__(self, folder: Path, id: str = "", *, cwd: object = FOLDER, at: float = START, agent: str = "") -> None:
        self.folder, self.id, self.cwd, self.agent = folder, id or str(uuid.uuid4()), str(cwd), agent
        self.model, self.branch, self.call_id = "claude-haiku-4-5", "main", ""
        self.usage = {"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 10}
        name = f"{self.id}/subagents/agent-{agent}.jsonl" if agent else f"{self.id}.jsonl"
        super().__init__(folder / "projects/slug" / name, at)

    def subagent(self, name: str) -> "Claude":
        return Claude(self.folder, self.id, cwd=self.cwd, at=self.at, agent=name)

    def record(self, type: str, **fields: Any) -> Self:
        common = {"uuid": str(uuid.uuid4()), "sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch}
        return self.write(common | {"type": type, "isSidechain": bool(self.agent)} | fields)

    def title(self, text: str) -> Self:
        return self.write({"type": "ai-title", "aiTitle": text})

    def prompt(self, text: Any = "Go on.", **fields: Any) -> Self:
        return self.record("user", message={"role": "user", "content": text}, **fields)

    def reply(self, *blocks: dict[str, Any], model: str = "", id: str = "", **usage: Any) -> Self:
        message = {
            "id": id or uuid.uuid4().hex,
            "model": model or self.model,
            "content": blocks,
            "usage": usage or self.usage,
        }
        return self.record("assistant", message=message | {"stop_reason": "tool_use" if blocks else "end_turn"})

    def ask(self, tool: str, /, **arguments: Any) -> Self:
        self.call_id = uuid.uuid4().hex
        return self.reply({"type": "tool_use", "id": self.call_id, "name": tool, "input": arguments})

    def answer(self, text: str = "ok", *, error: bool = False, **outcome: Any) -> Self:
        block = {"type": "tool_result", "tool_use_id": self.call_id, "content": text, "is_error": error}
        return self.record("user", message={"role": "user", "content": [block]}, toolUseResult=outcome)

    def run(self, command: str, output: str = "ok") -> Self:
        return self.ask("Bash", command=command).answer(output)

    def edit(self, path: str, old: str = "a", *, error: bool = False) -> Self:
        return self.ask("Edit", file_path=path, old_string=old, new_string="b").answer(error=error)


class Codex(Transcript):
    def __init__(self, folder: Path, *, cwd: object = FOLDER, at: float = START, **meta: Any) -> None:
        self.folder, self.id, self.spent, self.window = folder, str(uuid.uuid4()), 0, 100_000
        super().__init__(folder / f"sessions/2026/09/14/rollout-2026-09-14T09-00-00-{self.id}.jsonl", at)
        self.add("session_meta", id=self.id, cwd=str(cwd), **meta)
        self.add("turn_context", model="gpt-5.5", approval_policy="on-request")

    def add(self, kind: str, /, **payload: Any) -> Self:
        return self.write({"type": kind, "payload": payload})

    def title(self, text: str) -> Self:
        Transcript(self.folder / "session_index.jsonl", self.at).write({"id": self.id, "thread_name": text})
        return self

    def tokens(self, input: int, cached: int = 0, output: int = 0, *, moves: bool = True, **fields: Any) -> Self:
        last = {
            "input_tokens": input,
            "cached_input_tokens": cached,
            "output_tokens": output,
            "total_tokens": input + output,
        }
        self.spent += (input + output) * moves
        info = {
            "last_token_usage": last,
            "total_token_usage": {"total_tokens": self.spent},
            "model_context_window": self.window,
        }
        return self.add("event_msg", type="token_count", info=info, **fields)

    def custom(self, name: str, input: str, output: Any) -> Self:
        id = uuid.uuid4().hex
        self.add("response_item", type="custom_tool_call", name=name, input=input, call_id=id)
        return self.add("response_item", type="custom_tool_call_output", call_id=id, output=output)

    def patch(self, path: str, output: Any = "Exit code: 0\nOutput:\nSuccess.") -> Self:
        return self.custom(
            "apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch\n", output
        )
