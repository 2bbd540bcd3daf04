"""What lint reports."""

from typing import Literal

import msgspec

Severity = Literal["error", "warning"]


class Finding(msgspec.Struct):
    path: str
    line: int
    rule: str
    message: str
    fix: str
    severity: Severity = "error"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.severity} {self.rule}: {self.message} {self.fix}"

    def as_warning(self) -> "Finding":
        return msgspec.structs.replace(self, severity="warning")
