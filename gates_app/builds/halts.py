"""Why a run stops, and what to do about it. The set is closed."""

from enum import StrEnum


class Cause(StrEnum):
    PAUSED = "paused"
    USAGE_LIMIT = "usage-limit"
    RATE_LIMIT = "ratelimit"
    TRANSIENT = "transient"
    CANCELLED = "cancelled"
    OVER_BUDGET = "over-budget"
    CLIENT = "external-blocker"
    NOT_APPROVED = "not-approved"
    SETUP = "setup-failed"
    BASE = "base-failed"
    NO_CHANGE = "no-change"
    AGENT = "gate-unobservable"
    GATE_FAILED = "gate-fail"
    GATE_BLOCKED = "verify-unobservable"
    REWORK_EXHAUSTED = "rework-budget-exhausted"
    REWORK_TOO_LARGE = "rework-scope-exceeded"
    STRUCTURAL = "structural-finding"
    DESIGN = "design-escalation"
    PACKAGE_CHANGED = "package-changed"
    DIVERGED = "resume-blocked-branch-divergence"
    CONFLICT = "resume-blocked-integration-conflict"
    MERGED = "resume-blocked-already-merged"
    GIT = "git-failed"
    PUBLISH = "publish-failed"
    RUNNER = "unclean-exit"


_RECOVER = "then run `throughline build --recover`."
_REDESIGN = f"Revise the design (/tdd-author) and merge it, or redraft the package, {_RECOVER}"

NEXT_ACTIONS = {
    Cause.PAUSED: "Run `throughline build` to go on.",
    Cause.USAGE_LIMIT: "Nothing: it goes on by itself when the plan's limit resets.",
    Cause.RATE_LIMIT: "Nothing: it tries again by itself.",
    Cause.TRANSIENT: "Nothing: it tries again by itself.",
    Cause.CANCELLED: "Run `throughline build` to start afresh. What was committed is still on its branch.",
    Cause.OVER_BUDGET: "Run `throughline build --recover` with a higher --max-tokens or --max-minutes.",
    Cause.CLIENT: f"Check that the client is installed, signed in and reaches its model, {_RECOVER}",
    Cause.NOT_APPROVED: "Run `throughline build --recover --yes` if the commands may run as they now would.",
    Cause.SETUP: f"Read the log and mend what the setup command needs, {_RECOVER}",
    Cause.BASE: f"Mend that on the integration branch, or change the command in throughline.toml there, {_RECOVER} "
    "If the package is meant to mend it, recover with nothing changed.",
    Cause.NO_CHANGE: f"Read the log to see why the author changed nothing, {_RECOVER}",
    Cause.AGENT: f"Read the log to see why the agent gave no answer in its time, {_RECOVER}",
    Cause.GATE_FAILED: "Mend the findings, commit, and submit the branch again.",
    Cause.GATE_BLOCKED: f"Supply what the gate could not reach, {_RECOVER}",
    Cause.REWORK_EXHAUSTED: f"Commit a fix on the branch, or leave it for more rework, {_RECOVER}",
    Cause.REWORK_TOO_LARGE: f"Commit a fix on the branch, or raise THROUGHLINE_REWORK_SCOPE_FLOOR, {_RECOVER}",
    Cause.STRUCTURAL: _REDESIGN,
    Cause.DESIGN: _REDESIGN,
    Cause.PACKAGE_CHANGED: f"Make the package ready again, {_RECOVER}",
    Cause.DIVERGED: f"Put the branch back on the run's last commit, or on one after it, {_RECOVER}",
    Cause.CONFLICT: f"Merge the integration branch into the build's branch yourself, {_RECOVER}",
    Cause.MERGED: "Close the package as unverified, or revert that merge and start afresh with `throughline build`.",
    Cause.GIT: f"Mend what git reports, {_RECOVER}",
    Cause.PUBLISH: f"Mend the remote or sign in to its program, {_RECOVER} No gate is repeated.",
    Cause.RUNNER: f"Read the runner's log, {_RECOVER}",
}
# These are faults of the design, so they go to BLOCKERS.md and become blocker discoveries.
FOR_THE_DESIGNER = (Cause.STRUCTURAL, Cause.DESIGN, Cause.REWORK_EXHAUSTED, Cause.REWORK_TOO_LARGE)


class Halt(Exception):
    def __init__(self, cause: Cause, detail: str, gate: str = "") -> None:
        super().__init__(detail)
        self.cause, self.detail, self.gate = cause, detail, gate


class Stopped(Exception):
    """The run is no longer this process's to change: it was paused, cancelled or halted."""
