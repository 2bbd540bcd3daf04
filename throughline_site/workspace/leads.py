"""Puts a session's own package at the head of the active context. Hooks import this, so it stays light."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

_OWN = "This session holds it: carry on."
_BY_LIVENESS = {
    False: "The session that claimed it here has ended. Carry on from its log: your first `append_log` takes it over. "
    "Or give it up with `release_package`.",
    None: "It was claimed in this worktree. Unless another agent is still at work here, carry on from its log.",
    True: "Another session that is still running holds it. Leave its files alone unless you are asked to help.",
}
LONGEST_OPENING = 220


class Held(Protocol):
    @property
    def session(self) -> str: ...
    @property
    def worktree(self) -> str: ...


H = TypeVar("H", bound=Held)


def own_among(
    claims: Sequence[H], session: str, worktree: str, liveness: Callable[[Iterable[str]], dict[str, bool]]
) -> tuple[H, str] | None:
    """The claim to lead with, and the words that open it. `claims` are newest first."""
    if own := next((one for one in claims if session and one.session == session), None):
        return own, _opening(_OWN)
    here = [one for one in claims if worktree and one.worktree == worktree]
    live = liveness(one.session for one in here)
    for state, words in _BY_LIVENESS.items():
        if found := next((one for one in here if live.get(one.session) is state), None):
            return found, _opening(words)
    return None


def _opening(words: str) -> str:
    return f"\n## This worktree's package\n\n{words}\n"
