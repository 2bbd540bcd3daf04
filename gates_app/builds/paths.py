"""Compares declared files, which may be folders or patterns."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase


def covers(patterns: Sequence[str], path: str) -> bool:
    return any(
        path == one or path.startswith(f"{one.rstrip('/')}/") or fnmatchcase(path, one.replace("**/", "*"))
        for one in patterns
    )


def meet(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether one file could be in both. Declaring nothing means any file."""
    return not (ours and theirs) or any(_could_meet(one, other) for one in ours for other in theirs)


def _could_meet(one: str, other: str) -> bool:
    stem, other_stem = (re.split(r"[*?\[]", pattern)[0] for pattern in (one, other))
    if stem != one and other_stem != other:
        return stem.startswith(other_stem) or other_stem.startswith(stem)
    return covers([one], other) or covers([other], one)
