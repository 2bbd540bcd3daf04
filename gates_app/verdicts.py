"""What a gate concludes. Only the code that observed it makes one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

# Takes a command and the folders that it may write to, and gives the command to start instead.
Confine = Callable[[Sequence[str], Sequence[Path]], list[str]]


def unconfined(command: Sequence[str], writable: Sequence[Path]) -> list[str]:
    return list(command)


class GateFinding(msgspec.Struct):
    rule: str
    path: str
    message: str
    severity: Literal["blocker", "major", "minor", "nit"] = "major"
    structural: bool = False
    region_lines: int = 0
    tags: list[str] = []

    @property
    def stops(self) -> bool:
        return self.severity in ("blocker", "major")


class GateResult(msgspec.Struct):
    name: str
    verdict: Literal["pass", "fail", "blocked", "skip"]
    findings: list[GateFinding] = []
    evidence: dict[str, Any] = {}
    tokens: int = 0
