"""The paths that a package or a decision declares. Hooks import this, so it stays light.

A plain path is that file or folder. `*` stays inside one folder, `**` crosses any number, and `{a,b}` is either.
A pattern with no slash, such as `*.sql`, applies at any depth. One that names a folder takes all that is in it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

_ANY_FOLDERS = "**"
_MOST_CHOICES = 64
_SPECIAL = re.compile(r"[*?\[\]]")
_UNFIXED = re.compile(r"[{\[].*[}\]]|[*?/\\.]+")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_FOLDERS_THEN_NAME = re.compile(r"(?<![^/])\*\*(?=[^/*])")  # as in src/**.py
# Narrow, since the gate asks no test of these files: `openapi_spec.py` is code.
_TEST = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|__fixtures__|testdata|e2e)/|^(specs?|testing)/"
    r"|(^|/)(test_[^/]*\.(py|rb|c|cc|cpp|sh)|tests?\.(py|[cm]?[jt]s)|conftest\.py|test-[^/]*\.[cm]?js)$"
    r"|_test\.(py|go|rb|exs|dart|c|cc|cpp|sh)$|_spec\.rb$|[._-](test|spec|test-d)\.[cm]?[jt]sx?$"
    r"|(^|/)(\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|\.mocharc[^/]*|(jest|vitest)\.[^/]*)$"
)

Parts = tuple[str, ...]


def covers(patterns: Sequence[str], path: str) -> bool:
    """`path` is relative to the repository, with forward slashes."""
    names = path.split("/")
    for pattern in patterns:
        # A hook tries thousands of patterns, and nearly all have a fixed piece that the path lacks.
        for piece in _UNFIXED.split(pattern.strip()):
            if piece not in path:
                break
        else:
            if any(_matches(parts, names) for parts in _readings(pattern)):
                return True
    return False


def meet(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether one file could be in both. Declaring nothing means any file."""
    own, other = ([parts for pattern in side for parts in _readings(pattern)] for side in (ours, theirs))
    return not (ours and theirs) or any(_could_meet(one, another) for one in own for another in other)


class Index:
    """Many sets of patterns, filed by their fixed folders or extension, so that most are never tried."""

    def __init__(self, sets: Sequence[Sequence[str]]) -> None:
        self._sets = sets
        self._at: dict[Parts, set[int]] = defaultdict(set)
        self._below: dict[Parts, set[int]] = defaultdict(set)
        self._anywhere: dict[str, set[int]] = defaultdict(set)
        for number, patterns in enumerate(sets):
            for parts in [parts for pattern in patterns for parts in _readings(pattern)] or [()]:
                if parts[:1] == (_ANY_FOLDERS,) and (extension := _extension(parts)):
                    self._anywhere[extension].add(number)
                    continue
                self._at[start := _fixed_start(parts)].add(number)
                for depth in range(len(start)):
                    self._below[start[:depth]].add(number)

    def meeting(self, patterns: Sequence[str]) -> list[int]:
        """The places of the sets that `meet` these patterns, in order."""
        readings = [parts for pattern in patterns for parts in _readings(pattern)] or [()]
        candidates = set[int]().union(*(some for parts in readings for some in self._near(parts)))
        return [number for number in sorted(candidates) if meet(self._sets[number], patterns)]

    def _near(self, parts: Parts) -> Iterator[set[int]]:
        start, extension = _fixed_start(parts), _extension(parts)
        yield from (self._at.get(start[:depth], set()) for depth in range(len(start) + 1))
        yield self._below.get(start, set())
        yield from [self._anywhere.get(extension, set())] if extension else self._anywhere.values()


def scope_of(paths: Sequence[str], source: str) -> list[str]:
    """What a package may change: its paths and the design that it mirrors. Empty if it declares none."""
    return [*paths, source] if paths else []


def strays(scopes: Sequence[Sequence[str]], path: str) -> bool:
    """Whether a change is outside every package that a session holds. Tests are always in scope."""
    return bool(scopes) and all(scope and not covers(scope, path) for scope in scopes) and not is_for_tests(path)


def is_for_tests(path: str) -> bool:
    """A test, a file in a folder of tests, or a test runner's settings."""
    return bool(_TEST.search(path))


@lru_cache(maxsize=8192)
def _readings(pattern: str) -> tuple[Parts, ...]:
    spelled: list[str] = []
    waiting = [pattern.strip().replace("\\", "/")]
    while waiting and len(spelled) < _MOST_CHOICES:
        text = waiting.pop()
        if found := _CHOICE.search(text):
            waiting += [text[: found.start()] + one + text[found.end() :] for one in found[1].split(",")]
        else:
            spelled.append(text)
    return tuple(map(_parts, filter(None, spelled)))


def _parts(text: str) -> Parts:
    names = _FOLDERS_THEN_NAME.sub("**/*", text).split("/")
    parts = tuple(part for part in names if part not in ("", "."))
    if text.endswith("/") and not _takes_contents(parts):
        parts += ("*",)
    return (_ANY_FOLDERS, *parts) if "/" not in text and _is_wild(text) else parts


def _is_wild(part: str) -> bool:
    return "*" in part or "?" in part


def _is_named(name: str, part: str) -> bool:
    # Equality first, since web frameworks name folders `[id]`.
    if name == part or not (_is_wild(part) or "[" in part):
        return name == part
    start, end = _fixed_ends(part)  # which rule most names out, and fnmatch compiles each pattern that it is given
    return name.startswith(start) and name.endswith(end) and fnmatchcase(name, part)


def _fixed_ends(part: str) -> tuple[str, str]:
    pieces = _SPECIAL.split(part)
    return pieces[0], pieces[-1]


def _fixed_start(parts: Parts) -> Parts:
    return tuple(takewhile(lambda part: not _SPECIAL.search(part), parts))


def _extension(parts: Parts) -> str:
    """Blank unless it is a file's, and fixed."""
    ending = _fixed_ends(parts[-1])[1] if parts and _is_file(parts) else ""
    return ending.rpartition(".")[2] if "." in ending else ""


def _matches(parts: Parts, names: Sequence[str]) -> bool:
    reached = {0}
    for part in parts:
        if part == _ANY_FOLDERS:
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(names) and _is_named(names[at], part)}):
            return False
    return _takes_contents(parts) or len(names) in reached


def _takes_contents(parts: Parts) -> bool:
    """`src/*` and `plugin-*` take folders whole too, but `*.sql` only files."""
    return not parts or "." not in parts[-1] or not _is_wild(parts[-1])


def _could_meet(ours: Parts, theirs: Parts) -> bool:
    for one, other in zip(ours, theirs, strict=False):
        if _ANY_FOLDERS in (one, other):
            return not (_is_file(ours) and _is_file(theirs)) or _could_be_one_name(ours[-1], theirs[-1])
        if not _could_be_one_name(one, other):
            return False
    return len(ours) == len(theirs) or _takes_contents(min(ours, theirs, key=len))


def _is_file(parts: Parts) -> bool:
    return "." in parts[-1][1:]


def _could_be_one_name(one: str, other: str) -> bool:
    if not (_is_wild(one) and _is_wild(other)):
        return _is_named(one, other) or _is_named(other, one)
    (start, end), (other_start, other_end) = _fixed_ends(one), _fixed_ends(other)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    return starts_agree and (end.endswith(other_end) or other_end.endswith(end))
