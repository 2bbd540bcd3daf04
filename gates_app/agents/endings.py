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
