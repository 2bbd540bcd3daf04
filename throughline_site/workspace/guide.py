"""What the hook that follows a tool call must know of a project: who has which paths, and what governs them.

The hook keeps a copy and does the matching itself, so that it works the same with the server up, down or far away.
"""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.db.models import Max, Sum
from xxhash import xxh3_64_hexdigest

from decisions_app.models import Decision, DecisionStatus
from packages_app.claims import MOST_OPEN, open_claims
from packages_app.models import Claim
from throughline_site.core import globs, journal
from throughline_site.core.markdown import inline, quote
from throughline_site.core.prepared import Prepared, Slot
from throughline_site.workspace.pages import title_line

_RULING = 500

_TALLY = Prepared(
    lambda: (
        Decision.of(Slot("project"))
        .filter(status=DecisionStatus.RATIFIED)
        .values("project")
        .annotate(v=Sum("version"), at=Max("updated_at"))
        .values_list("v", "at")
    )
)


class Ruling(msgspec.Struct):
    id: int
    paths: list[str]
    line: str
    text: str


class Work(msgspec.Struct):
    id: str
    paths: list[str]
    source: str
    line: str
    holder: str
    session: str
    worktree: str


class Guide(msgspec.Struct, omit_defaults=True):
    """The texts are Markdown, in which what people wrote is escaped."""

    stamp: str
    decisions: list[Ruling] | None = None
    packages: list[Work] | None = None


class _Rulings(NamedTuple):
    digest: str
    newest_first: list[Ruling]


def guide_to(project_id: int) -> Guide:
    return _as_of(project_id, journal.latest(project_id))


def rulings_over(project_id: int, paths: list[str]) -> list[Ruling]:
    """The binding decisions that could govern one of these paths, newest first."""
    return (
        _meeting(project_id, _state_of_decisions(project_id, journal.latest(project_id)), tuple(paths)) if paths else []
    )


@lru_cache(maxsize=16)
def _as_of(project_id: int, last_change: tuple[int, datetime | None]) -> Guide:
    rulings = _rulings(project_id, _state_of_decisions(project_id, last_change))
    columns = ("package__key", "package__title", "package__paths_glob", "package__source", "holder", "session")
    claims = open_claims().filter(package__project=project_id).only(*columns, "machine", "worktree")[:MOST_OPEN]
    packages = list(map(_work, claims))
    return Guide(_digest([rulings.digest, packages]), rulings.newest_first, packages)


def _work(claim: Claim) -> Work:
    package = claim.package
    line = title_line(package.key, package.title)
    return Work(package.key, package.paths_glob, package.source, line, inline(claim.holder), claim.session, claim.place)


@lru_cache(maxsize=16)
def _state_of_decisions(project_id: int, _last_change: object) -> object:
    """Changes whenever a binding decision does, and not with each line of the log."""
    return tuple(map(tuple, _TALLY.rows(project=project_id)))


@lru_cache(maxsize=16)
def _rulings(project_id: int, _state: object) -> _Rulings:
    binding = Decision.of(project_id).filter(status=DecisionStatus.RATIFIED).order_by("-number")
    rulings = [
        Ruling(number, paths, title_line(f"decision {number}", title), quote(text, _RULING))
        for number, paths, title, text in binding.values_list("number", "paths_glob", "title", "decision")
        if paths
    ]
    return _Rulings(_digest(rulings), rulings)


@lru_cache(maxsize=512)
def _meeting(project_id: int, state: object, paths: tuple[str, ...]) -> list[Ruling]:
    rulings = _rulings(project_id, state).newest_first
    return [rulings[number] for number in _index(project_id, state).meeting(paths)]


@lru_cache(maxsize=16)
def _index(project_id: int, state: object) -> globs.Index:
    return globs.Index([one.paths for one in _rulings(project_id, state).newest_first])


def _digest(value: object) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value))
