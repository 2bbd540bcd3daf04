"""Writes a synthetic corpus of Claude Code and Codex transcripts, for timing a reader.

    python make_transcripts.py OUT --megabytes 500 --seed 1

OUT/claude is a CLAUDE_CONFIG_DIR and OUT/codex a CODEX_HOME. OUT/totals.json gives the counts a
correct reader finds, in all and for each session. The same seed gives the same bytes.
Standard library only.
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import random
import time
import uuid
from pathlib import Path
from typing import Any

WORDS = [
    "account", "adapter", "async", "await", "basket", "buffer", "cache", "client", "config", "context", "cursor",
    "decode", "default", "error", "event", "fixture", "handler", "import", "index", "invoice", "item", "lambda",
    "ledger", "limit", "migrate", "model", "offset", "order", "parse", "payload", "price", "query", "queue", "record",
    "request", "result", "return", "route", "schema", "self", "session", "status", "stream", "tax", "test", "timeout",
    "token", "total", "update", "user", "value", "view", "worker", "yield",
]  # fmt: skip
TEMPLATES = (
    "def {0}_{1}({2}, {3}=None):\n",
    '    {0} = {1}.get("{2}", {n})\n',
    "    if {0} and not {1}.{2}:\n        return {3}[{n}]\n",
    "{n}\t    {0}.{1}({2}, {3})\n",
    "src/{0}/{1}.py:{n}: {2} {3}\n",
    '  "{0}": {{"{1}": {n}, "{2}": "{3}\\\\d+"}},\n',
    "The {0} passes each {1} to the {2}, which keeps the {3} for later. ",
    "Next the {0} needs a {1}, because `{2}` ignores the {3}. ",
    "tests/test_{0}.py::test_{1}_{2} PASSED\n",
)
RARE_TEMPLATES = ("\x1b[32m✓\x1b[0m {0} {1} ({n} ms)\n", "# Größe → {0}: 合計 {n} 🧾\n")
CLAUDE_MODELS = ("claude-opus-4-7", "claude-sonnet-4-6", "claude-haiku-4-5-20251001")
CLAUDE_TOOLS = ("Bash",) * 8 + ("Read",) * 6 + ("Edit",) * 4 + ("Grep", "Grep", "Write")
EPOCH = 1_780_000_000
PIECES = 60_000


class Corpus:
    """The random source, a pool of JSON-escaped text, and the running totals."""

    def __init__(self, out: Path, seed: int) -> None:
        self.out, self.random = out, random.Random(seed)
        pieces = [self.piece() for _ in range(PIECES)]
        self.pool = "".join(pieces).encode().decode("latin-1")  # One character a byte: cheap to slice and write.
        self.starts = [0, *itertools.accumulate(len(piece.encode()) for piece in pieces)]
        self.bytes = self.files = self.lines = 0
        self.sessions: dict[str, dict[str, Any]] = {}

    def piece(self) -> str:
        template = self.random.choice(RARE_TEMPLATES if self.random.random() < 0.01 else TEMPLATES)
        text = template.format(*self.random.choices(WORDS, k=4), n=self.random.randrange(2000))
        return json.dumps(text, ensure_ascii=False)[1:-1]

    def skewed(self, median: float, spread: float, most: int) -> int:
        return min(most, math.ceil(self.random.lognormvariate(math.log(median), spread)))

    def text(self, median: int, spread: float = 1.0) -> str:
        """Escaped text of about `median` bytes, with a long tail."""
        count = self.skewed(median * PIECES / len(self.pool), spread, 11_000)
        first = self.random.randrange(PIECES - count)
        return self.pool[self.starts[first] : self.starts[first + count]]

    def words(self, count: int, glue: str = " ") -> str:
        return glue.join(self.random.choices(WORDS, k=count))

    def hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(digits * 4):0{digits}x}"

    def uuid4(self) -> str:
        digits = self.hex(30)
        return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"

    def uuid7(self, seconds: float) -> str:
        return str(uuid.UUID(f"{int(seconds * 1000):012x}7{self.hex(3)}8{self.hex(15)}"))

    def write(self, name: str, lines: list[str]) -> None:
        path = self.out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.bytes += path.write_bytes(("\n".join(lines) + "\n").encode("latin-1"))
        self.files += 1
        self.lines += len(lines)


class Agent:
    """One transcript file in the making."""

    def __init__(self, corpus: Corpus, totals: dict[str, Any], cwd: str, now: float) -> None:
        self.corpus, self.totals, self.cwd, self.now = corpus, totals, cwd, now
        self.lines: list[str] = []
        self.context = corpus.random.randrange(12_000, 30_000)
        totals["agents"] += 1

    def tick(self) -> str:
        self.now += self.corpus.random.random() * 4
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(self.now)) + f".{int(self.now % 1 * 1000):03d}Z"

    def source_file(self) -> str:
        return f"src/{self.corpus.words(2, '/')}.py"

    def save(self, name: str) -> None:
        self.totals["all_agent_context"] += self.context
        self.corpus.write(name, self.lines)


class Claude(Agent):
    def __init__(
        self, corpus: Corpus, totals: dict[str, Any], cwd: str, now: float, session: str, agent: str = ""
    ) -> None:
        super().__init__(corpus, totals, cwd, now)
        self.session, self.agent, self.last = session, agent, "null"
        self.folder = f"claude/projects/{cwd.replace('/', '-')}"
        self.model = corpus.random.choice(CLAUDE_MODELS)
        side = f'true,"agentId":"{agent}"' if agent else "false"
        self.common = (
            f'"isSidechain":{side},"userType":"external","cwd":"{cwd}","sessionId":"{session}",'
            '"version":"2.1.235","gitBranch":"main"'
        )

    def add(self, kind: str, fields: str) -> None:
        own = f'"{self.corpus.uuid4()}"'
        self.lines.append(
            f'{{"parentUuid":{self.last},{self.common},"type":"{kind}",{fields},'
            f'"uuid":{own},"timestamp":"{self.tick()}"}}'
        )
        self.last = own

    def prompt(self, text: str) -> None:
        self.add("user", f'"message":{{"role":"user","content":"{text}"}}')

    def reply(self, blocks: list[str], stop: str) -> None:
        """One message, written as one line for each block."""
        grown, output = self.corpus.random.randrange(100, 1500), self.corpus.random.randrange(20, 600)
        if self.context > 165_000:
            sizes = f'"trigger":"auto","preTokens":{self.context},"postTokens":9000'
            self.add("system", f'"subtype":"compact_boundary","compactMetadata":{{{sizes}}}')
            self.context = 9000
        message = self.corpus.hex(22)
        usage = (
            f'"input_tokens":3,"cache_creation_input_tokens":{grown},'
            f'"cache_read_input_tokens":{self.context},"output_tokens":{output},"service_tier":"standard"'
        )
        self.context += 3 + grown + output
        for block in blocks:
            self.add(
                "assistant",
                f'"message":{{"model":"{self.model}","id":"msg_{message}","type":"message","role":"assistant",'
                f'"content":[{block}],"stop_reason":"{stop}","usage":{{{usage}}}}},"requestId":"req_{message}"',
            )

    def use(self, name: str, arguments: str) -> str:
        corpus, call, blocks = self.corpus, "toolu_" + self.corpus.hex(22), []
        if corpus.random.random() < 0.3:
            blocks.append(f'{{"type":"thinking","thinking":"{corpus.text(300, 1.3)}","signature":"{corpus.hex(400)}"}}')
        if corpus.random.random() < 0.4:
            blocks.append(f'{{"type":"text","text":"{corpus.text(90)}"}}')
        self.reply(
            [*blocks, f'{{"type":"tool_use","id":"{call}","name":"{name}","input":{{{arguments}}}}}'], "tool_use"
        )
        self.totals["tool_calls"] += 1
        return call

    def result(self, call: str, text: str, details: str) -> None:
        error = "true" if self.corpus.random.random() < 0.05 else "false"
        block = f'{{"tool_use_id":"{call}","type":"tool_result","content":"{text}","is_error":{error}}}'
        self.add("user", f'"message":{{"role":"user","content":[{block}]}},"toolUseResult":{{{details}}}')

    def step(self) -> None:
        corpus = self.corpus
        tool, path = corpus.random.choice(CLAUDE_TOOLS), f"{self.cwd}/{self.source_file()}"
        if tool == "Bash":
            command = "pytest -q" if corpus.random.random() < 0.25 else corpus.text(70)
            call = self.use(tool, f'"command":"{command}","description":"Check {corpus.words(2)}"')
            text = corpus.text(200, 1.8)
            self.result(call, text, f'"stdout":"{text}","stderr":"","interrupted":false')
        elif tool == "Read":
            text = corpus.text(1100, 1.6)
            details = f'"type":"text","file":{{"filePath":"{path}","content":"{text}"}}'
            self.result(self.use(tool, f'"file_path":"{path}"'), text, details)
        elif tool == "Grep":
            call = self.use(tool, f'"pattern":"{corpus.words(2, "_")}","path":"{self.cwd}"')
            self.result(call, corpus.text(250, 1.4), '"mode":"content","numFiles":3')
        else:
            new = corpus.text(350 if tool == "Edit" else 3000, 1.2)
            change = f'"old_string":"{corpus.text(200)}","new_string"' if tool == "Edit" else '"content"'
            call = self.use(tool, f'"file_path":"{path}",{change}:"{new}"')
            self.result(call, f"The file {path} has been updated.", f'"filePath":"{path}","newString":"{new}"')
        if corpus.random.random() < 0.5:
            self.add("attachment", f'"attachment":{{"type":"hook_success","content":"{corpus.text(60, 1.8)}"}}')

    def delegate(self) -> None:
        corpus = self.corpus
        task, agent = corpus.text(900), "a" + corpus.hex(16)
        call = self.use("Agent", f'"description":"Study {corpus.words(2)}","subagent_type":"Explore","prompt":"{task}"')
        child = Claude(corpus, self.totals, self.cwd, self.now, self.session, agent)
        child.run(corpus.skewed(12, 0.9, 300), task)
        self.now = child.now
        self.result(call, f"{corpus.text(900)}\\nagentId: {agent}", f'"status":"completed","agentId":"{agent}"')

    def run(self, steps: int, task: str) -> None:
        corpus = self.corpus
        self.prompt(task)
        for _ in range(steps):
            draw = 1 if self.agent else corpus.random.random()
            if draw < 0.024:
                self.delegate()
            elif draw < 0.034:
                self.result(self.use("Skill", f'"skill":"{corpus.words(1)}"'), "Launching skill", '"success":true')
            elif draw < 0.2:
                self.reply([f'{{"type":"text","text":"{corpus.text(500)}"}}'], "end_turn")
                self.add("system", '"subtype":"turn_duration","durationMs":41000')
                self.lines.append(f'{{"type":"last-prompt","lastPrompt":"{corpus.text(80)}"}}')
                self.lines.append(
                    f'{{"type":"ai-title","aiTitle":"Fix {corpus.words(3)}","sessionId":"{self.session}"}}'
                )
                self.lines.append(f'{{"type":"file-history-snapshot","messageId":{self.last},"snapshot":{{}}}}')
                self.prompt(corpus.text(150, 1.4))
            self.step()
        self.reply([f'{{"type":"text","text":"{corpus.text(700)}"}}'], "end_turn")
        tail = f"/subagents/agent-{self.agent}" if self.agent else ""
        self.save(f"{self.folder}/{self.session}{tail}.jsonl")


class Codex(Agent):
    def __init__(self, corpus: Corpus, totals: dict[str, Any], cwd: str, now: float, parent: str = "") -> None:
        super().__init__(corpus, totals, cwd, now)
        self.id, self.parent, self.spent, self.requests = corpus.uuid7(now), parent, 0, 0
        self.name = time.strftime(
            f"codex/sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{self.id}.jsonl", time.gmtime(now)
        )
        source = f'{{"subagent":{{"thread_spawn":{{"parent_thread_id":"{parent}","depth":1}}}}}}' if parent else '"cli"'
        self.add(
            "session_meta",
            f'"id":"{self.id}","timestamp":"{self.tick()}","cwd":"{cwd}","originator":"codex-tui",'
            f'"cli_version":"0.147.0","source":{source},"model_provider":"openai",'
            f'"base_instructions":{{"text":"{corpus.text(18_000, 0.1)}"}},"git":{{"branch":"main"}}',
        )

    def add(self, kind: str, payload: str) -> None:
        self.lines.append(f'{{"timestamp":"{self.tick()}","type":"{kind}","payload":{{{payload}}}}}')

    def prompt(self) -> None:
        turn, text = self.corpus.uuid7(self.now), self.corpus.text(150, 1.4)
        self.add("event_msg", f'"type":"task_started","turn_id":"{turn}","model_context_window":258400')
        self.add(
            "turn_context",
            f'"turn_id":"{turn}","cwd":"{self.cwd}","approval_policy":"on-request","model":"gpt-5.5",'
            f'"effort":"medium","user_instructions":"{self.corpus.text(3000, 0.5)}"',
        )
        self.add("response_item", f'"type":"message","role":"user","content":[{{"type":"input_text","text":"{text}"}}]')
        self.add("event_msg", f'"type":"user_message","message":"{text}"')

    def tokens(self) -> None:
        def counts(total: int, output: int) -> str:
            return (
                f'{{"input_tokens":{total - output},"cached_input_tokens":{total * 3 // 4},'
                f'"output_tokens":{output},"reasoning_output_tokens":{output // 3},"total_tokens":{total}}}'
            )

        self.context = 20_000 if self.context > 230_000 else self.context + self.corpus.random.randrange(300, 2000)
        self.spent += self.context
        self.requests += 1
        self.add(
            "event_msg",
            f'"type":"token_count","info":{{"total_token_usage":{counts(self.spent, 240 * self.requests)},'
            f'"last_token_usage":{counts(self.context, 240)},"model_context_window":258400}},'
            '"rate_limits":{"primary":{"used_percent":25.0,"window_minutes":300,"resets_at":1790000000}}',
        )

    def call(self, kind: str, fields: str, output: str) -> None:
        call = "call_" + self.corpus.hex(24)
        self.add("response_item", f'"type":"{kind}",{fields},"call_id":"{call}"')
        self.add("response_item", f'"type":"{kind}_output","call_id":"{call}","output":"{output}"')
        self.totals["tool_calls"] += 1
        self.tokens()

    def finish_turn(self) -> None:
        text = self.corpus.text(500)
        content = f'[{{"type":"output_text","text":"{text}"}}]'
        self.add("response_item", f'"type":"message","role":"assistant","content":{content}')
        self.tokens()
        self.add("event_msg", f'"type":"task_complete","last_agent_message":"{text}"')

    def run(self, steps: int) -> None:
        corpus = self.corpus
        self.prompt()
        for _ in range(steps):
            draw = corpus.random.random()
            if corpus.random.random() < 0.5:
                self.add("response_item", f'"type":"reasoning","summary":[],"encrypted_content":"{corpus.hex(1400)}"')
            if draw < 0.015 and not self.parent:
                child = Codex(corpus, self.totals, self.cwd, self.now, self.id)
                arguments = json.dumps(json.dumps({"message": corpus.words(40)}))
                self.call("function_call", f'"name":"spawn_agent","arguments":{arguments}', child.id)
                child.run(corpus.skewed(12, 0.9, 300))
            elif draw < 0.1:
                self.finish_turn()
                self.prompt()
            elif draw < 0.3:
                path, added = self.source_file(), "".join(f"+{corpus.words(6)}\\n" for _ in range(8))
                patch = f"*** Begin Patch\\n*** Update File: {path}\\n@@\\n-{corpus.words(5)}\\n{added}*** End Patch\\n"
                output = f"Exit code: 0\\nWall time: 0.1 seconds\\nOutput:\\nSuccess.\\nM {path}\\n"
                self.call("custom_tool_call", f'"name":"apply_patch","input":"{patch}"', output)
            else:
                command = "pytest -q" if draw < 0.42 else f"rg -n {corpus.words(2, '_')} {self.source_file()}"
                arguments = json.dumps(json.dumps({"cmd": command, "yield_time_ms": 1000}))
                head = f"Chunk ID: {corpus.hex(6)}\\nWall time: {draw:.4f} seconds\\n"
                head += "Process exited with code 0\\nOutput:\\n"
                self.call(
                    "function_call", f'"name":"exec_command","arguments":{arguments}', head + corpus.text(900, 1.6)
                )
        self.finish_turn()
        self.save(self.name)


def generate(out: Path, megabytes: float, seed: int) -> dict[str, Any]:
    corpus = Corpus(out, seed)
    while corpus.bytes < megabytes * 1e6:
        cwd = f"/home/dev/{WORDS[corpus.skewed(6, 1.0, len(WORDS)) - 1]}-app"
        start, steps = EPOCH + corpus.random.random() * 90 * 86_400, corpus.skewed(20, 1.25, 3000)
        provider = "claude" if corpus.random.random() < 0.75 else "codex"
        totals = {"provider": provider, "agents": 0, "tool_calls": 0, "all_agent_context": 0}
        if provider == "claude":
            session = corpus.uuid4()
            Claude(corpus, totals, cwd, start, session).run(steps, corpus.text(200, 1.4))
        else:
            codex = Codex(corpus, totals, cwd, start)
            session = codex.id
            codex.run(steps)
        corpus.sessions[session] = totals
    summary = {
        "sessions": len(corpus.sessions),
        "tool_calls": sum(totals["tool_calls"] for totals in corpus.sessions.values()),
        "files": corpus.files,
        "lines": corpus.lines,
        "bytes": corpus.bytes,
    }
    (out / "totals.json").write_text(json.dumps(summary | {"by_session": corpus.sessions}) + "\n")
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty: name a new folder")
    print(json.dumps(generate(options.out, options.megabytes, options.seed)))


if __name__ == "__main__":
    main()
