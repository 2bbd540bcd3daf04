"""How an agent's run ended, in the same words for every client."""

from enum import StrEnum
from typing import Any, NamedTuple

Event = dict[str, Any]


class Ending(StrEnum):
    DONE = "done"
    NO_VERDICT = "no-verdict"
    USAGE_LIMIT = "usage-limit"
    RATE_LIMIT = "ratelimit"
    TRANSIENT = "transient"
    SIGNED_OUT = "signed-out"
    TIMED_OUT = "timed-out"
    FAILED = "failed"


class Outcome(NamedTuple):
    ending: Ending
    said: str = ""  # the final answer when done, otherwise the client's account of the failure


def ending_of_status(status: int | None) -> Ending:
    if status == 429:
        return Ending.RATE_LIMIT
    if status in (401, 403):
        return Ending.SIGNED_OUT
    return Ending.TRANSIENT if status and status >= 500 else Ending.FAILED


class Progress(NamedTuple):
    """What one event tells of a run."""

    note: str = ""
    session_id: str = ""
    commands: int = 0
    tokens: int = 0


_CAUSES = {
    Ending.USAGE_LIMIT: "usage-limit",
    Ending.RATE_LIMIT: "ratelimit",
    Ending.TRANSIENT: "transient",
    Ending.SIGNED_OUT: "external-blocker",
    Ending.FAILED: "external-blocker",
}


def cause_of(ending: Ending) -> str:
    return _CAUSES.get(ending, "gate-unobservable")


class Interrupted(Exception):
    """An agent ended without an answer. `cause` is the pause or halt that follows."""

    def __init__(
        self, cause: str, message: str = "", *, resets_at: int | None = None, tokens: int = 0, session_id: str = ""
    ) -> None:
        super().__init__(message or cause)
        self.cause, self.resets_at, self.tokens, self.session_id = cause, resets_at, tokens, session_id
