"""Has an agent do one task in a worktree. What it says of its work is a claim, which the gates check."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from gates_app.agents.choice import Agent
from gates_app.agents.jobs import Job
from gates_app.agents.logs import note
from gates_app.agents.runner import TYPED, Attempt
from gates_app.briefing import Briefing, for_author
from gates_app.verdicts import Confine
from throughline_site.core.markdown import clip, printable

AUTHOR_SECONDS = 7200
_DECLARATION = re.compile(r"(Test-(Change|Removed): \S.*?|Test-First: skip) -- \S.*")


class Report(msgspec.Struct, forbid_unknown_fields=True):
    outcome: Annotated[Literal["ok", "blocked"], TYPED]
    reason: str
    declarations: list[str]


class Authored(msgspec.Struct):
    outcome: Literal["ok", "blocked"]
    reason: str = ""
    declarations: list[str] = []
    session_id: str = ""
    tokens: int = 0


def author(
    agent: str,
    worktree: Path,
    briefing: Briefing,
    task: str,
    *,
    log: Path,
    confine: Confine,
    mcp_server: dict[str, Any] | None = None,
    seconds: float = AUTHOR_SECONDS,
) -> Authored:
    attempt = Attempt(Agent.named(agent), Job("author", worktree, mcp_server, briefing.package_id), log, confine)
    report = attempt.ask(for_author(briefing, worktree, task), Report, seconds)
    declarations = []
    # One line each, so that a reason cannot add a trailer of its own.
    for line in dict.fromkeys(clip(" ".join(printable(text).split()), 1000) for text in report.declarations):
        if _DECLARATION.fullmatch(line):
            declarations.append(line)
        else:
            note(log, f"Left out, since it is not a declaration: {line}")
    reason = clip(printable(report.reason).strip(), 2000)
    if report.outcome == "blocked" and not reason:
        reason = "The author gave no reason."
    return Authored(report.outcome, reason, declarations, attempt.session_id, attempt.tokens)
