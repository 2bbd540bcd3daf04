"""Writes transcripts record by record, in the shapes that the clients use."""

import itertools
import json
import os
import time
import uuid
from datetime import UTC, datetime

START = 1_789_376_400  # 2026-09-14 09:00 UTC


class Transcript:
    def __init__(self, path, at):
        self.path, self.at = path, at
        path.parent.mkdir(parents=True, exist_ok=True)

    def write(self, record):
        self.at += 1
        stamp = datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self.path.open("a") as file:
            file.write(json.dumps({"timestamp": stamp} | record) + "\n")
        return self

    def wait(self, seconds):
        self.at += seconds
        return self

    def age(self, seconds=86_400):
        os.utime(self.path, (time.time() - seconds,) * 2)
        return self


class Claude(Transcript):
    def __init__(self, folder, id=None, *, cwd="/home/dev/shop", at=START, agent=None):
        self.folder, self.id, self.cwd, self.agent = folder, id or str(uuid.uuid4()), str(cwd), agent
        name = f"{self.id}/subagents/agent-{agent}.jsonl" if agent else f"{self.id}.jsonl"
        super().__init__(folder / "projects/slug" / name, at)

    def subagent(self, name):
        return Claude(self.folder, self.id, cwd=self.cwd, at=self.at, agent=name)

    def record(self, type, **fields):
        common = {"uuid": str(uuid.uuid4()), "sessionId": self.id, "cwd": self.cwd, "gitBranch": "main"}
        return self.write(common | {"type": type, "isSidechain": bool(self.agent)} | fields)

    def prompt(self, text="Go on.", **fields):
        return self.record("user", message={"role": "user", "content": text}, **fields)

    def reply(self, *blocks, model="claude-haiku-4-5", id=None, **usage):
        usage = usage or {"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 10}
        message = {"id": id or uuid.uuid4().hex, "model": model, "content": list(blocks), "usage": usage}
        return self.record("assistant", message=message | {"stop_reason": "tool_use" if blocks else "end_turn"})

    def ask(self, tool, /, **arguments):
        self.call_id = uuid.uuid4().hex
        return self.reply({"type": "tool_use", "id": self.call_id, "name": tool, "input": arguments})

    def answer(self, text="ok", *, error=False, **outcome):
        block = {"type": "tool_result", "tool_use_id": self.call_id, "content": text, "is_error": error}
        return self.record("user", message={"role": "user", "content": [block]}, toolUseResult=outcome)

    def run(self, command, output="ok"):
        return self.ask("Bash", command=command).answer(output)

    def edit(self, path, old="a", *, error=False):
        return self.ask("Edit", file_path=path, old_string=old, new_string="b").answer(error=error)


class Codex(Transcript):
    _serial = itertools.count()

    def __init__(self, folder, *, cwd="/home/dev/shop", at=START, **meta):
        self.id, self.spent = f"01a09f25-0000-7000-8000-{next(self._serial):012}", 0
        super().__init__(folder / f"sessions/2026/09/14/rollout-2026-09-14T09-00-00-{self.id}.jsonl", at)
        self.add("session_meta", id=self.id, cwd=str(cwd), **meta)
        self.add("turn_context", model="gpt-5.5", approval_policy="on-request")

    def add(self, kind, /, **payload):
        return self.write({"type": kind, "payload": payload})

    def tokens(self, input, cached=0, output=0, *, moves=True, **fields):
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
            "model_context_window": 100_000,
        }
        return self.add("event_msg", type="token_count", info=info, **fields)

    def custom(self, name, input, output):
        id = uuid.uuid4().hex
        self.add("response_item", type="custom_tool_call", name=name, input=input, call_id=id)
        return self.add("response_item", type="custom_tool_call_output", call_id=id, output=output)

    def patch(self, path, output="Exit code: 0\nOutput:\nSuccess."):
        return self.custom(
            "apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch\n", output
        )
