"""Reads the two small languages inside Codex's calls: patches, and the JavaScript that calls tools."""

import re
from collections.abc import Iterator
from typing import Any

from sessions_app.facts import PlanItem, plan_of
from sessions_app.reading.lines import Lenient
from sessions_app.reading.loops import POLLING_TOOLS
from sessions_app.reading.tracker import digest

_FILE = re.compile(r"(?m)^\*\*\* (Add|Update|Delete) File: (.*)$")
_APPLIES = re.compile(r"(\S*sh\n-l?c\n)?\s*apply_?patch\b")
_MOVE = re.compile(r"\n\*\*\* Move to: (.*)")
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*\'"""
_STEP_FIELD = re.compile(rf"""\b(step|status)["']?\s*:\s*({_STRING})""")
_BARE_SLEEP = re.compile(r"""\bcmd["']?\s*:\s*["']sleep [\d.]+["']""")

_string = Lenient(str)


def patch_edits(patch: str) -> Iterator[tuple[str, list[int] | None]]:
    """Each file with its anchors, or None where it is written whole."""
    pieces = _FILE.split(patch)
    for action, path, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield path.strip(), removed_hunks(body) if action == "Update" else None
        if moved := _MOVE.match(body):
            yield moved[1].strip(), None


def patch_in_command(arguments: dict[str, Any] | None) -> str:
    """Older models sent their patches through the shell."""
    command = arguments and (arguments.get("command") or arguments.get("cmd"))
    text = "\n".join(map(str, command)) if isinstance(command, list) else command
    return text if isinstance(text, str) and "*** Begin Patch" in text and _APPLIES.match(text) else ""


def removed_hunks(diff: str) -> list[int]:
    removed = (re.findall(r"\n-(?!-- [ab/])(.*)", hunk) for hunk in f"\n{diff}".split("\n@@"))
    return [digest("\n".join(lines)) for lines in removed if lines]


def only_waits(script: str) -> bool:
    tools = re.findall(r"\btools\.(\w+)", script)
    sleeps = len(_BARE_SLEEP.findall(script))
    return bool(tools) and sum(tool not in POLLING_TOOLS for tool in tools) == sleeps


def plan_in_script(script: str) -> list[PlanItem]:
    """A script's call of update_plan leaves no record of its own, so its literal steps are read from the source."""
    _, called, arguments = script.rpartition("tools.update_plan(")
    steps: list[dict[str, str]] = []
    for name, literal in _STEP_FIELD.findall(arguments.partition("tools.")[0]) if called else ():
        if not steps or name in steps[-1]:
            steps.append({})
        steps[-1][name] = (_string.decode(literal) if literal[0] == '"' else literal[1:-1]) or ""
    return plan_of(steps, "step")
