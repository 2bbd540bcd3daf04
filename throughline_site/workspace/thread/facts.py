"""What git says, as plain values. `history` and `blame` make them with no database; the rest reads them with no git."""

from msgspec import Struct


class Commit(Struct):
    id: str
    subject: str
    author: str
    authored_at: int
    committed_at: float
    packages: list[str]  # named by its trailers
    files: dict[str, tuple[str, str]]  # each path's blob before and after; empty where there is none
    made_here: bool = False
    worktree: str = ""
    branch: str = ""
    build: int | None = None


class Change(Struct):
    """What one commit did to one file. Lines are digests, which ignore whitespace."""

    path: str
    blob: str
    added: set[int]
    removed: set[int]
    novel: set[int]  # of `added`, those that the file did not have at all


class Cursor(Struct):
    """How far a checkout has been read."""

    stamp: list[int] = []
    tips: list[str] = []
    at: float = 0
    builds: dict[int, str] = {}  # the head that was read


class Origin(Struct):
    """The commit that gave some lines their behaviour."""

    commit: Commit
    change: Change
    lines: list[list[int]]  # for each line its digest, then those of its neighbours; none for a binary file


class Passed(Struct):
    id: str
    subject: str
    reason: str  # moved, reformatted or ignored


class Blame(Struct):
    path: str
    line: int | None
    origins: list[Origin] = []
    passed: list[Passed] = []
    notes: list[str] = []
