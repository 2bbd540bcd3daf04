"""The trailers with which an author says that a change to the tests is meant."""

import re
from pathlib import Path
from typing import NamedTuple

from gates_app.replay.reports import family_of
from throughline_site.core.branches import git

CHANGE, REMOVED, FIRST = "Test-Change", "Test-Removed", "Test-First"
_TRAILER = re.compile(r"(?im)^(Test-Change|Test-Removed|Test-First):[ \t]*(.*?)(?:[ \t]+--(?:[ \t]+(.*?))?)?[ \t\r]*$")


class Declaration(NamedTuple):
    kind: str
    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.subject} -- {self.reason}".removesuffix(" -- ")

    def covers(self, test: str) -> bool:
        """Node 20 names no file, so there an id is matched by its name."""
        names = (self.subject, self.subject.partition("::")[2])
        return any(name in (test, family_of(test)) or test.startswith(f"{name}::") for name in names if name)


def declared_between(root: Path, base: str, head: str) -> list[Declaration]:
    messages = git(root, "log", "--reverse", "--no-show-signature", "--format=%B", f"{base}..{head}", "--")
    found = (Declaration(kind.title(), subject, reason) for kind, subject, reason in _TRAILER.findall(messages))
    return list(dict.fromkeys(found))
