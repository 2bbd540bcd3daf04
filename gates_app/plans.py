"""Reads a verification plan: the commands that need no model, and what is left for one."""

import re
from typing import NamedTuple

_FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w -]*")
_COMMAND = re.compile(r"(\s*)\$ +(\S.*)")
_STATUS = re.compile(r"\[(\d{1,3})\]")
_NONTRIVIAL = re.compile(
    r"browser|\bdom\b|\bui\b|playwright|selenium|screenshot|interactive|multi-step|multi-turn|judge?ment"
    r"|rendered output|websocket"
)
_MECHANICAL = re.compile(
    r"exit code|exits 0|exit 1|stdout|grep|http [245]|returns|log line|file exists|\[ -f|\bcmp\b|\bdiff\b"
    r"|byte-identical|json"
)


class Check(NamedTuple):
    command: str
    expected: str  # empty where only the status matters
    status: int

    def accepts(self, output: str) -> bool:
        """`...` stands for any text. Searched piece by piece, since a pattern could backtrack for ever."""
        text = "\n".join(line.rstrip() for line in output.splitlines()).strip("\n")
        first, *rest = re.split(r"(?m)\n?^\.\.\.$\n?|\.\.\.", self.expected)
        if not rest:
            return not self.expected or text == self.expected
        position = len(first)
        for piece in rest[:-1]:
            if (found := text.find(piece, position)) < 0:
                return False
            position = found + len(piece)
        return text.startswith(first) and text[position:].endswith(rest[-1])


class Plan(NamedTuple):
    checks: list[Check]
    prose: str
    skip: str | None = None  # the reason


def read(text: str) -> Plan:
    lines = [line.rstrip() for line in text.strip("\n").splitlines()]
    commands: list[tuple[str, list[str]]] = []
    prose: list[str] = []
    fence, indent, expected = "", "", None
    for line in lines:
        if (edge := _FENCE.fullmatch(line)) and edge[1].startswith(fence):
            fence, expected = "" if fence else edge[1], None
        elif command := _COMMAND.fullmatch(line):
            if prose and prose[-1].endswith(":") and expected is None:  # it only introduces the command
                prose.pop()
            indent, expected = command[1], list[str]()
            commands.append((command[2], expected))
        elif expected is not None and (line or fence):
            expected.append(line.removeprefix(indent))
        else:
            expected = None
            if line and not re.match(r"#+ ", line):
                prose.append(line)
    left = "\n".join(prose).strip()
    if not commands and (skip := re.match(r"\**SKIP\b\**:?\**(.*)", left, re.DOTALL)):
        return Plan([], "", " ".join(skip[1].split()))
    return Plan([_check(*command) for command in commands], left)


def _check(command: str, lines: list[str]) -> Check:
    *before, last = "\n".join(lines).strip("\n").split("\n")
    if status := _STATUS.fullmatch(last):
        return Check(command, "\n".join(before).strip("\n"), int(status[1]))
    return Check(command, "\n".join([*before, last]), 0)


def is_mechanical(prose: str) -> bool:
    return not _NONTRIVIAL.search(prose.lower()) and bool(_MECHANICAL.search(prose.lower()))
