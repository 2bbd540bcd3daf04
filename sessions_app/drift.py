"""Edits that a session made outside the paths of the packages that it held at the time."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import NamedTuple

from packages_app.models import Claim
from sessions_app.facts import EditRow
from throughline_site.core import globs
from throughline_site.core.git import find_repository
from throughline_site.core.relays import LAPTOP_TAG

_NESTED_WORKTREE = re.compile(r"^\.claude/worktrees/[^/]+/")  # which may be gone by now


class Spell(NamedTuple):
    package: str
    scope: tuple[str, ...]
    worktree: str
    start: float
    end: float


def spells_of(sessions: Collection[str]) -> dict[str, tuple[Spell, ...]]:
    spells: dict[str, tuple[Spell, ...]] = defaultdict(tuple)
    of_package = ("package__key", "package__paths_glob", "package__source")
    claims = Claim.objects.filter(session__in=sessions).order_by("pk")
    for row in claims.values_list("session", *of_package, "worktree", "started_at", "ended_at"):
        session, key, paths, source, worktree, start, end = row
        scope = tuple(globs.scope_of(paths, source))
        spells[session] += (Spell(key, scope, worktree, start.timestamp(), end.timestamp() if end else inf),)
    return spells


def strayed(
    edits: Iterable[EditRow], spells: tuple[Spell, ...], cwd: str, *, is_here: bool
) -> dict[str, dict[str, float]]:
    """For each package, the files outside it, each with the time of its last edit."""
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for at, path, _ in sorted(edits):
        held = [spell for spell in spells if spell.start <= at <= spell.end]
        name = _in_repository(path, held[-1].worktree or cwd, is_here) if held else ""
        if name and globs.strays([spell.scope for spell in held], name):
            found[held[-1].package][path] = at
    return found


@lru_cache(maxsize=4096)
def _in_repository(path: str, folder: str, is_here: bool) -> str:
    """Its name in any worktree of the repository that holds `folder`. Empty for a file elsewhere, such as in /tmp."""
    file, top = Path(path), Path(LAPTOP_TAG.sub("", folder))
    with suppress(OSError, ValueError):
        ours, its = (find_repository(top), find_repository(file.parent)) if is_here else (None, None)
        if ours and its and ours.identity != its.identity:
            return ""
        top = its.worktree if ours and its else top
        return _NESTED_WORKTREE.sub("", file.relative_to(top).as_posix())
    return ""
