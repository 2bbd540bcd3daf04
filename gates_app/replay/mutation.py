"""Alters the diff's functions and the red tests, to see whether the tests notice."""

import time
from collections.abc import Collection, Iterator, Mapping

from gates_app.replay.python_source import PythonSource
from gates_app.replay.reports import family_of, path_of
from gates_app.replay.runs import Runs
from gates_app.replay.sources import Function, words_in
from gates_app.replay.suite import Run
from gates_app.verdicts import GateFinding

OPERATOR_SECONDS = 10  # no operator mutant is started after this
OPERATOR_MUTANTS = 4


class Mutation:
    def __init__(self, runs: Runs, red: Collection[str]) -> None:
        self.runs, self.change, self.red = runs, runs.change, red
        self.suite = runs.head_code
        self.nearest = {*map(path_of, red), *self.change.on("test")} & self.suite.test_files
        self.not_run = runs.not_run

    def findings(self) -> Iterator[GateFinding]:
        if unread := [
            path for path in self.change.grown if path.endswith((".go", ".rs", ".py")) and not self._is_read(path)
        ]:
            self.not_run.append(f"untested-code and hard-coded: cannot parse {', '.join(unread[:10])}")
        found = list(self._untested())
        if self.red and not found:
            found = [*self._insensitive(), *self._weak()]
        yield from found or self._operators()

    def _is_read(self, path: str) -> bool:
        return self.change.source("head", path).can_be_probed

    def _untested(self) -> Iterator[GateFinding]:
        added = [(path, listed) for path, listed in self.change.added_functions.items() if self._is_read(path)]
        wanted = [(path, function) for path, functions in added for function in functions if function.is_public]
        marks = {one: self.suite.checkout.tools / f"called-{number}" for number, one in enumerate(wanted)}
        edits = {
            path: self.change.source("head", path).probed(
                {function: str(mark) for (own, function), mark in marks.items() if own == path}
            )
            for path in {path for path, _ in wanted}
        }
        for run in self._widening("calls", edits) if edits else ():
            if all(mark.exists() for mark in marks.values()):
                return
            if not run.results.having("passed") or run.results.unloaded:
                self.not_run.append("untested-code: the suite does not run with probes in the new functions")
                return
        for (path, function), mark in marks.items():
            if not mark.exists():
                yield GateFinding("untested-code", path, f"No test executes {function.name}. Add one that calls it.")

    def _weak(self) -> Iterator[GateFinding]:
        touched = self.change.touched_functions
        tests = (self.change.test("head", family) for family in set(map(family_of, self.red)))
        named = words_in("\n".join(line for test in tests if test for line in test.body))
        added = {
            path: called
            for path, functions in self.change.added_functions.items()
            if (called := [one for one in functions if one.is_public and one.short_name in named])
        }
        # Old tests notice a stub in an old function, which would hide that the new ones prove nothing.
        for chosen in (touched, added) if added != touched else (touched,):
            for number in range(max((len(self.change.source("head", path).stubs) for path in chosen), default=0)):
                if all(run.is_green for run in self._widening("stub", self._stubbed(chosen, number))):
                    names = ", ".join(function.name for functions in chosen.values() for function in functions)
                    answer = ("nothing", "an empty object")[number]
                    message = f"The suite still passes when {names} only returns {answer}. Assert on what it does."
                    yield GateFinding("weak-test", next(iter(chosen)), message)
                    return

    def _stubbed(self, chosen: dict[str, list[Function]], number: int) -> dict[str, str]:
        sources = {path: self.change.source("head", path) for path in chosen}
        return {path: one.stubbed(chosen[path], one.stubs[number % len(one.stubs)]) for path, one in sources.items()}

    def _insensitive(self) -> Iterator[GateFinding]:
        edits, altered = {}, set()
        for path in set(map(path_of, self.red)):
            if isinstance(source := self.change.source("head", path), PythonSource):
                names = {family_of(test).partition("::")[2] for test in self.red if path_of(test) == path}
                text, tests = source.with_other_expectations(names)
                if tests:
                    edits[path] = text
                    altered |= {f"{path}::{name}" for name in tests}
        if not edits:
            self.not_run.append("insensitive-test: no red Python test compares with a literal")
            return
        results = self.runs.altered("other expectations", edits, edits).results
        passed, failed = (set(map(family_of, results.having(outcome))) for outcome in ("passed", "failed"))
        for test in sorted(altered & passed - failed):
            message = f"{test} still passes when its expected values are altered. Return a value that compares truly."
            yield GateFinding("insensitive-test", path_of(test), message)

    def _operators(self) -> Iterator[GateFinding]:
        mutants = []
        for path, functions in self.change.touched_functions.items() if self.red else ():
            source, old = self.change.source("head", path), set(self.change.source("base", path).text.split("\n"))
            rows = source.text.split("\n")
            for place, operator, other in sorted({m for one in functions for m in source.operator_mutants(one)}):
                if rows[line := source.text.count("\n", 0, place)] not in old:
                    text = source.text[:place] + other + source.text[place + len(operator) :]
                    mutants.append((path, text, f"`{operator}` on line {line + 1} becomes `{other}`"))
        deadline = time.monotonic() + OPERATOR_SECONDS
        for number, (path, text, what) in enumerate(mutants):
            if number == OPERATOR_MUTANTS or (left := deadline - time.monotonic()) <= 0:
                self.not_run.append(f"{len(mutants) - number} of {len(mutants)} operator mutants: over the budget")
                return
            edits = self.runs.with_code({path: text})
            if self.runs.run("operator", self.suite, edits, self.nearest or None, seconds=left).is_green:
                yield GateFinding("mutant-survived", path, f"The branch's tests still pass when {what}.", "minor")

    def _widening(self, name: str, edits: Mapping[str, str]) -> Iterator[Run]:
        """The cheapest run first. Only a caller that is about to blame the branch asks for the later ones."""
        if self.nearest and self.nearest != self.suite.test_files:
            yield self.runs.altered(name, edits, self.nearest)
        yield self.runs.altered(name, edits, None)
        checkout = self.suite.checkout
        if checkout.setup:  # the tests may be running a copy that it builds
            with checkout.edited(self.runs.with_code(edits), keep_new_files=True):
                checkout.run(checkout.setup)
                run = self.runs.altered(f"{name}, rebuilt", {}, None)
            checkout.install()
            yield run
