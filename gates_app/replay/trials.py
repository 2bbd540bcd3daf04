"""Experiments on the head's code that tell what a removed or edited test stood for."""

import time
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from gates_app.replay.change import Change
from gates_app.replay.reports import Results, path_of
from gates_app.replay.runs import Runs
from gates_app.replay.sources import Function, words_in

MOST_REVERTS = 16
MOST_PAIRED = 2500  # old lines times new lines, in an edit that is split
MOST_STUBBED = 4
STUB_SECONDS = 10  # no further function is stubbed after this


class Hunk(NamedTuple):
    path: str
    start: int  # among the head's lines
    end: int
    was: list[str]


class Reverts(NamedTuple):
    """Broken tests that pass again without the edits which no red test needs, or else without the untried ones too."""

    needless: set[str]
    in_doubt: set[str]


class Trials:
    def __init__(self, runs: Runs) -> None:
        self.runs, self.change = runs, runs.change

    def take_back(self, tests: Collection[str]) -> Reverts:
        files, needless = set(map(path_of, self.runs.red)), list[Hunk]()
        waiting = [half for tier in self._likeliest_first(tests) for half in _halves(tier)]
        for _ in range(MOST_REVERTS):
            if not waiting:
                break
            group = waiting.pop(0)
            results = self.runs.altered("edits taken back", self._without(needless + group), files).results
            if self.runs.red <= results.having("passed"):
                needless += group
            # One edit is split too, since a break may sit on the line beside a feature.
            elif len(parts := group if len(group) > 1 else _pieces(self.change, group[0])) > 1:
                waiting[:0] = _halves(parts)
        if untried := [hunk for group in waiting for hunk in group]:
            self.runs.not_run.append("Test-Removed: too many edits to try each against the red tests")
        mended = self._mended(tests, needless) if needless else set()
        return Reverts(mended, self._mended(tests, needless + untried) if untried else set())

    def _likeliest_first(self, tests: Collection[str]) -> list[list[Hunk]]:
        """The edits in changed functions that the tests name, then in other changed functions, then the rest."""
        named = {one for test in tests for one in self.subjects(test)}
        tiers: list[list[Hunk]] = [[], [], []]
        for path in self.change.on("code"):
            for hunk in _hunks(self.change, path):
                around = {(path, one) for one in self.change.touched_functions.get(path, ()) if self._is_in(hunk, one)}
                tiers[0 if around & named else 1 if around else 2].append(hunk)
        return tiers

    def _is_in(self, hunk: Hunk, function: Function) -> bool:
        text = self.change.source("head", hunk.path).text
        first, last = (text.count("\n", 0, place) for place in (function.start, function.end))
        return hunk.start <= last + 1 and hunk.end >= first

    def _mended(self, tests: Collection[str], hunks: list[Hunk]) -> set[str]:
        results = self._old(tests, code := self._without(hunks))
        # A test's file may also import a name that is rightly gone.
        if unloaded := results.unloaded.keys() & self.change.trees["base"].keys():
            results = self._old(tests, code | {path: self.change.source("base", path).tolerant() for path in unloaded})
        return set(tests) & results.having("passed")

    def left_unguarded(self, tests: Collection[str]) -> dict[str, str]:
        """Those that notice a stub which the head's whole suite misses, each with the stubbed function."""
        found: dict[str, str] = {}
        subjects = list(dict.fromkeys(one for test in sorted(tests) for one in self.subjects(test)))
        deadline = time.monotonic() + STUB_SECONDS
        for number, (path, function) in enumerate(subjects):
            if number == MOST_STUBBED or time.monotonic() > deadline:
                left = f"{len(subjects) - number} of {len(subjects)}"
                self.runs.not_run.append(f"stubs in {left} functions of edited or removed tests: over the budget")
                break
            source = self.change.source("head", path)
            for stub in source.stubs:
                code = {path: source.stubbed([function], stub)}
                nearest = set(map(path_of, tests)) & self.runs.head_code.test_files
                wider = [nearest, None] if nearest and nearest != self.runs.head_code.test_files else [None]
                if all(self.runs.altered("stub", code, only).is_green for only in wider):
                    found |= dict.fromkeys(self._old(tests, code).having("failed") & set(tests), function.name)
                    break
        return found

    def subjects(self, test: str) -> list[tuple[str, Function]]:
        """The project's functions that the base's test names. For a generated test, those that its file names."""
        old = self.change.test("base", test)
        words = words_in("\n".join(old.body) if old else self.change.source("base", path_of(test)).text)
        return [(path, function) for path, function in self._functions if function.short_name in words]

    @cached_property
    def _functions(self) -> list[tuple[str, Function]]:
        sources = self.change.code_sources()
        return [(path, function) for path, source in sources.items() for function in source.functions()]

    def _old(self, tests: Collection[str], code: dict[str, str]) -> Results:
        return self.runs.altered("old tests", code, set(map(path_of, tests)), tests="base").results

    def _without(self, hunks: list[Hunk]) -> dict[str, str]:
        rows = {path: self.change.source("head", path).text.split("\n") for path in {hunk.path for hunk in hunks}}
        for hunk in sorted(hunks, reverse=True):
            rows[hunk.path][hunk.start : hunk.end] = hunk.was
        return {path: "\n".join(lines) for path, lines in rows.items()}


def _halves(hunks: list[Hunk]) -> list[list[Hunk]]:
    return [half for half in (hunks[: len(hunks) // 2], hunks[len(hunks) // 2 :]) if half]


def _hunks(change: Change, path: str) -> Iterator[Hunk]:
    old, new = (change.source(version, path).text.split("\n") for version in ("base", "head"))
    if path not in change.trees["base"] or any("\0" in row for row in old):
        return
    for kind, first, last, start, end in SequenceMatcher(None, old, new).get_opcodes():
        # A new function that follows a changed line is an edit of its own.
        gap = next((n for n in range(start + 1, end) if kind == "replace" and not new[n].strip()), end)
        if kind != "equal":
            yield Hunk(path, start, gap, old[first:last])
        if gap < end:
            yield Hunk(path, gap, end, [])


def _pieces(change: Change, hunk: Hunk) -> list[Hunk]:
    """An edit split at its most alike pair of lines. With none, what it took out is apart from what it put in."""
    path, start, end, old = hunk
    new = change.source("head", path).text.split("\n")[start:end]
    if not 0 < len(old) * len(new) <= MOST_PAIRED:
        return [hunk]
    likeness, was, now = max(
        (SequenceMatcher(None, before[:200], after[:200]).ratio(), was, now)
        for was, before in enumerate(old)
        for now, after in enumerate(new)
    )
    if likeness < 0.6:
        return [Hunk(path, start, start, old), Hunk(path, start, end, [])]
    at = start + now
    parts = (
        Hunk(path, start, at, old[:was]),
        Hunk(path, at, at + 1, [old[was]]),
        Hunk(path, at + 1, end, old[was + 1 :]),
    )
    return [part for part in parts if part.was or part.start < part.end]
