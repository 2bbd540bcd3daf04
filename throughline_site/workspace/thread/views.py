"""The answers of `why` and `trace`."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from throughline_site.workspace.thread.facts import Passed

Inferred = Annotated[bool, Meta(description="Whether it was worked out, where nothing states it.")]

_HOW = {
    "build": "made or judged by its build",
    "trailer": "named by the commit's trailer",
    "claim": "committed during its claim, within its paths",
    "edits": "its session edited the file",
    "content": "the same change, squashed or rebased",
    "design": "changed its files once its design was merged",
}
STATED = ("build", "trailer")


class CommitLink(Struct):
    id: str
    subject: str
    author: str
    at: datetime
    package: str | None = None
    how: str | None = None
    inferred: Inferred = False
    path: str | None = None
    lines: int | None = None
    lost: bool = False  # no branch holds it

    @property
    def basis(self) -> str:
        return f"{'inferred: ' * self.inferred}{_HOW[self.how]}" if self.how else ""


class PackageLink(Struct):
    id: str
    title: str
    status: str
    verified: bool
    design: str | None
    inferred: Inferred = False


class RequirementLink(Struct):
    id: str
    title: str
    status: str
    package: str
    inferred: Inferred = False


class DecisionLink(Struct):
    id: int
    title: str
    status: str
    decision: str
    reason: str
    superseded_by: int | None = None


class SessionLink(Struct):
    id: str
    package: str
    role: str
    provider: str
    title: str
    started_at: datetime | None
    seconds: int
    tokens: int | None
    cost_usd: float | None
    indexed: Annotated[bool, Meta(description="Whether its transcript is still known.")]
    inferred: Inferred = False


class Evidence(Struct):
    package: str
    gate: str
    verdict: str
    commit: str
    run: str
    at: datetime


class Why(Struct):
    path: str
    line: int | None
    commits: list[CommitLink]
    packages: list[PackageLink]
    requirements: list[RequirementLink]
    decisions: list[DecisionLink]
    sessions: list[SessionLink]
    evidence: list[Evidence]
    looked_past: list[Passed]
    notes: Annotated[list[str], Meta(description="What is not known, and why.")]


class Strand(Struct):
    """One package's part of a requirement's thread."""

    package: PackageLink
    changed: Annotated[bool, Meta(description="Whether the requirement has changed since its design.")]
    decisions: list[DecisionLink] = []
    sessions: list[SessionLink] = []
    commits: list[CommitLink] = []
    evidence: list[Evidence] = []


class Gap(Struct):
    rule: str
    link: Annotated[str, Meta(description="Where the thread stops: requirement, package, decision, commit, evidence.")]
    package: str | None
    broken: Annotated[bool, Meta(description="False for work that is only still to come.")]
    message: str


class Thread(Struct):
    id: str
    title: str
    status: str
    strands: list[Strand]
    gaps: list[Gap] = []
    state: Annotated[str, Meta(description="whole, open, broken or retired.")] = "whole"


class Trace(Struct):
    commit: str
    requirements: list[Thread]
    notes: list[str] = []
    has_verdicts: Annotated[bool, Meta(description="False when it was read from a repository alone.")] = True
