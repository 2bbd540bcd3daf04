"""A month of sessions, and four that are live: one at work, one waiting, one in a loop and one nearly full."""

import json
import os
import random
import time
from pathlib import Path

from sessions_app.sample_transcripts import Claude, Codex

FILES = ("cart/totals.py", "cart/tax.py", "cart/models.py", "payments/webhooks.py", "tests/test_tax.py")
CHECKS = ("Run the cart tests", "Check types", "Lint the change", "List the fixtures")
PAST = (
    *("Store prices as whole cents", "Look up tax rates", "Verify webhook signatures", "Fix the flaky checkout test"),
    *(
        "Upgrade the payment client",
        "Explain the order state machine",
        "Speed up the product list",
        "Tidy the migrations",
    ),
)
PLAN = (
    ("Write the failing test", "completed"),
    ("Add tax to each line", "completed"),
    ("Round mixed rates", "in_progress"),
    ("Update the invoice", "pending"),
)
INVENTORY = """## Context Usage
**Tokens:** 61k / 200k (30%)
| Category | Tokens | Percentage |
|-|-|-|
| System prompt | 3.1k | 1.5% |
| System tools | 11.4k | 5.7% |
| MCP tools | 2.2k | 1.1% |
| Memory files | 1.8k | 0.9% |
| Messages | 42k | 21% |
### MCP Tools
| Tool | Server | Tokens |
|-|-|-|
| claim_next | throughline | 90 |
| append_log | throughline | 110 |
### Memory Files
| Type | Path | Tokens |
|-|-|-|
| Project | /storefront/CLAUDE.md | 1.8k |
"""

_chance = random.Random(7)


class Worker:
    """A Claude Code agent whose context grows with each step."""

    def __init__(self, transcript: Claude, model: str, area: str = "") -> None:
        self.transcript, self._area, self._context = transcript, area, 14_000
        transcript.model = model

    def work(self, steps: int, pause: float = 25) -> Claude:
        transcript = self.transcript
        for _ in range(steps):
            grown, output = int(_chance.lognormvariate(6.6, 0.9)), _chance.randrange(80, 700)
            usage = {
                "input_tokens": _chance.randrange(300),
                "cache_creation_input_tokens": grown,
                "output_tokens": output,
            }
            transcript.usage = usage | {"cache_read_input_tokens": self._context}
            self._context = (self._context + grown + output) % 190_000
            path, result = f"{transcript.cwd}/{self._area}{_chance.choice(FILES)}", str(_chance.random())
            match _chance.choice(("Read", "Read", "Edit", "Bash", "Grep")):
                case "Edit":
                    transcript.edit(path, result)
                case "Bash":
                    transcript.ask("Bash", command="make", description=_chance.choice(CHECKS)).answer(result)
                case tool:
                    transcript.ask(tool, file_path=path).answer(result)
            transcript.wait(_chance.uniform(0, pause * 2))
        return transcript

    def step(self) -> None:
        self.transcript.at = time.time() - 2
        self.work(1, 0)

    def delegate(self, name: str, description: str, role: str, model: str) -> "Worker":
        self.transcript.ask("Agent", description=description, subagent_type=role, prompt=name).answer(agentId=name)
        return Worker(self.transcript.subagent(name).prompt(name), model, f"{name}/")


def write_all(root: Path) -> Worker:
    """Gives the session that goes on working."""
    now, shop, guide = time.time(), root / "storefront", root / "writers-guide"
    for number in range(70):
        start, cwd, title = (
            now - _chance.uniform(0.3, 30) * 86_400,
            _chance.choice((shop, shop, guide)),
            PAST[number % len(PAST)],
        )
        if number % 4:
            model = _chance.choice(("claude-opus-4-7", "claude-sonnet-4-6"))
            Worker(Claude(root / "claude", cwd=cwd, at=start).title(title), model).work(_chance.randrange(15, 90)).age(
                now - start
            )
        else:
            _codex(root, cwd, title, start, _chance.randrange(15, 60)).age(now - start)
    _codex(root, guide, "Index headings for search", now - 2400, 92)

    looping = Worker(
        Claude(root / "claude", cwd=shop, at=now - 1100).title("Retry failed payment webhooks"),
        "claude-sonnet-4-6",
        "retries/",
    ).work(30)
    for _ in range(4):
        looping.ask("Bash", command="pytest", description="Run the webhook tests").answer("3 failed", error=True)
    looping.ask("mcp__throughline__report_session_signal", label="Blocked on a secret", tone="negative").answer()
    waiting = Worker(
        Claude(root / "claude", cwd=shop, at=now - 700).title("Keep the cart across sign-in"),
        "claude-opus-4-7",
        "accounts/",
    ).work(18)
    waiting.ask("Bash", command="migrate", description="Apply the migration")
    working = _main_session(root, now)
    registry = ((working.transcript, "busy"), (looping, "idle"), (waiting, "waiting"))
    (root / "claude/sessions").mkdir()
    for number, (session, status) in enumerate(registry):
        entry = {"pid": os.getpid(), "sessionId": session.id, "status": status, "waitingFor": "permission prompt"}
        (root / f"claude/sessions/{number}.json").write_text(json.dumps(entry))
    return working


def _main_session(root: Path, now: float) -> Worker:
    transcript = Claude(root / "claude", cwd=root / "storefront", at=now - 2100).title("Add tax to the cart total")
    transcript.branch = "tax-at-checkout"
    main = Worker(transcript.prompt(permissionMode="acceptEdits"), "claude-opus-4-7")
    main.work(20).ask("Skill", skill="test-first").answer().prompt(INVENTORY, isMeta=True)
    transcript.ask("Bash", command="serve", description="Run the dev server").answer(backgroundTaskId="b1")
    main.delegate("a1", "Map where totals are used", "Explore", "claude-haiku-4-5").work(14, 6).reply()
    main.work(28).ask("TodoWrite", todos=[{"content": step, "status": status} for step, status in PLAN]).answer()
    review = main.delegate("a2", "Review the rounding", "reviewer", "claude-sonnet-4-6")
    review.work(9, 8)
    review.delegate("a3", "Check the fixtures", "Explore", "claude-haiku-4-5").work(6, 5).reply()
    review.work(4, 8).ask("mcp__throughline__report_session_signal", label="Approved", tone="positive").answer().reply()
    main.work(12).ask("mcp__throughline__report_session_signal", label="Rounding mixed rates", tone="info").answer()
    main.step()
    return main


def _codex(root: Path, cwd: Path, title: str, start: float, steps: int) -> Codex:
    codex = Codex(root / "codex", cwd=cwd, at=start, git={"branch": "main"}).title(title)
    codex.window = 258_400
    windows = {"primary": (18, 300, 4 * 3600), "secondary": (31, 10_080, 5 * 86_400)}
    limits = {
        name: {"used_percent": used, "window_minutes": minutes, "resets_in_seconds": left}
        for name, (used, minutes, left) in windows.items()
    }
    for step in range(steps):
        context = 15_000 + step * 2300
        codex.custom("exec", str(step), "ok").tokens(context, context - 2300, 400, rate_limits=limits).wait(22)
    return codex
