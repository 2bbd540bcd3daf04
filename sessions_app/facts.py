"""What is kept of a session, in no provider's terms. Times are seconds since the epoch.

Of free text it holds only titles, descriptions, paths, plan subjects and names. Whatever has to be
compared, such as a command or an edit's anchor, is kept as a digest.
"""

from datetime import UTC, datetime

from msgspec import Struct, msgpack

PRIMARY = "primary"
MAX_TEXT = 160

# When, then uncached input, cache writes, cache reads and output. Their sum is the context.
Point = tuple[float, int, int, int, int]
# When, the model, the same four counts, and how many of the cache writes last an hour.
Spend = tuple[float, str, int, int, int, int, int]
# A successful edit: when, the path, and the call.
EditRow = tuple[float, str, str]


class Call(Struct, array_like=True, gc=False):
    """A tool call or, with no tool, something that the person sent."""

    at: float
    tool: str
    detail: str = ""
    status: str = "running"  # then completed, failed or stopped
    number: int = 0
    digest: int = 0  # of its tool and input; 0 if repeating it is no fault
    ended_at: float | None = None
    background_id: str = ""
    exit_code: int | None = None


class Edit(Struct, array_like=True, gc=False):
    at: float
    path: str
    anchors: list[int] | None  # None: it writes the whole file
    succeeded: bool | None = None  # None until it is answered


class Loop(Struct):
    tool: str
    detail: str
    count: int
    first_at: float
    last_at: float


class Compaction(Struct):
    at: float
    automatic: bool
    before: int
    after: int


class Signal(Struct):
    label: str
    tone: str


class PlanItem(Struct):
    id: str
    subject: str
    status: str
    blocked_by: list[str] = []


class InventoryRow(Struct):
    name: str
    tokens: int
    detail: str = ""


class InventoryGroup(Struct):
    name: str
    tokens: int
    rows: list[InventoryRow]


class Inventory(Struct):
    """What `/context` printed."""

    at: float
    machinery_tokens: int
    window: int | None
    categories: list[InventoryRow]
    groups: list[InventoryGroup]


class LimitReading(Struct):
    name: str
    used_percent: float
    resets_at: float | None
    read_at: float


class Agent(Struct):
    id: str
    parent: str | None = None
    description: str = ""
    role: str = ""
    model: str | None = None
    effort: str | None = None
    window: int | None = None
    started_at: float = 0
    ended_at: float = 0
    modified_at: float = 0
    replied_at: float = 0
    finished: bool = False
    stopped: bool = False
    asking: list[str] = []  # its unanswered questions' calls
    points: list[Point] = []
    tools: dict[str, int] = {}
    calls: dict[str, Call] = {}  # the recent and the unfinished
    skills: dict[str, tuple[int, float]] = {}
    signal: Signal | None = None
    compactions: list[Compaction] = []
    loops: list[Loop] = []

    @property
    def context(self) -> int:
        return sum(self.points[-1][1:]) if self.points else 0


class Overlap(Struct):
    path: str
    agents: list[str]
    at: float


class Snapshot(Struct):
    id: str
    title: str = ""
    cwd: str = ""
    branch: str = ""
    approval_mode: str = ""
    agents: list[Agent] = []
    plan: list[PlanItem] = []
    inventory: Inventory | None = None
    overlaps: list[Overlap] = []
    limits: list[LimitReading] = []
    skipped_lines: int = 0


class Uncommitted(Struct):
    status: str
    path: str


class Worktree(Struct):
    branch: str
    changes: list[Uncommitted]
    unlisted: int = 0  # another machine tells of only the first changes


class Running(Struct):
    """A live session, as its own machine sees it."""

    status: str | None = None  # its client's word, if a registry or a hook speaks of it
    waiting_for: str = ""
    window: int | None = None
    git: Worktree | None = None  # a laptop does not tell


class Present(Struct):
    """What a machine publishes in its bulletin."""

    live: dict[str, Running] = {}
    limits: list[tuple[str, LimitReading]] = []  # each with its provider


decode_snapshot = msgpack.Decoder(Snapshot).decode


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def short(text: object, limit: int = MAX_TEXT) -> str:
    """One line of a field that should be text, and nothing if it is not."""
    line = " ".join(text[: limit * 2].split())[:limit] if isinstance(text, str) else ""
    return line if line.isascii() else line.encode(errors="replace").decode()  # half a surrogate pair cannot be stored


def plan_status(value: object) -> str:
    return value if isinstance(value, str) and value in ("in_progress", "completed") else "pending"


def plan_of(steps: object, subject_key: str) -> list[PlanItem]:
    """A checklist that a tool call gave whole."""
    listed = [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []
    return [
        PlanItem(str(number), short(step.get(subject_key)), plan_status(step.get("status")))
        for number, step in enumerate(listed[:200], 1)
        if short(step.get(subject_key))
    ]
