"""The four runs of a replay. Each is made when first needed, on no more test files than the verdict needs."""

import re
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any

from gates_app.replay.change import Change, Version
from gates_app.replay.checkout import UNEDITED, Checkout, Edits
from gates_app.replay.declarations import CHANGE, Declaration
from gates_app.replay.reports import EVERYTHING, Case, family_of, path_of
from gates_app.replay.sides import blend, is_parsed
from gates_app.replay.suite import RERUNS, Run, Suite
from gates_app.verdicts import Confine

QUICK_SECONDS = 3  # a suite this quick is replayed whole on the base
WHOLE_SUITE = "suite"  # the one test of a runner that gives only an exit status
_MISSING = re.compile(r"""No module named '([\w.]+)'|Cannot find (?:package|module) ['"]([^'"./][^'"]*)['"]""")
_TIMEOUT = re.compile(r"(?i)Failed: Timeout|test timed out|Exceeded timeout of|Timeout of \d+ms exceeded")


class NoReport(Exception):
    pass


class Runs:
    def __init__(
        self,
        change: Change,
        declarations: list[Declaration],
        setup: str,
        confine: Confine,
        env: Mapping[str, str] | None,
        stack: ExitStack,
    ) -> None:
        self.change, self.declarations = change, declarations
        self._stack, self._checkout = stack, partial(Checkout, setup=setup, confine=confine, env=env)
        self.log: list[dict[str, Any]] = []
        self.not_run: list[str] = []
        self.flaky: set[str] = set()
        self.by_status = False

    @cached_property
    def head_code(self) -> Suite:
        return self._suite(self.change.head)

    @cached_property
    def base_code(self) -> Suite:
        suite = self._suite(self.change.base)
        suite.test_files, suite.starts_pytest_again = self.head_code.test_files, self.head_code.starts_pytest_again
        return suite

    @cached_property
    def head(self) -> Run:
        run = self.run("head", self.head_code, reruns=RERUNS)
        # Whether the runner reports is the base's to say, or a branch could silence it.
        if not run.results.readable and run.ended.status is not None and not self.head_code.names_a_known_runner:
            self.by_status = not (
                self.base_code.names_a_known_runner or self.run("baseline", self.base_code).results.readable
            )
            self._stand_in(run)
        return _reported("head", run)

    @cached_property
    def guard(self) -> Run:
        edits = self.change.test_side("base")
        if not edits:
            return self.head
        run = _reported("guard", self.run("guard", self.head_code, edits))
        edits = self._retry_unloaded("guard", run, self.head_code, "base", edits, run.results.unloaded)
        failed = {test for test in run.results.having("failed") if not any(d.covers(test) for d in self.declarations)}
        if failed:
            again = self.run("guard, again", self.head_code, edits, set(map(path_of, failed)), reruns=RERUNS - 1)
            healed = failed & again.results.having("passed")
            self.flaky |= healed
            run.results.cases |= dict.fromkeys(healed, Case("passed"))
        return run

    @cached_property
    def passed_before(self) -> set[str]:
        """Of the tests that passed in the baseline, at least all that the guard or head run does not pass."""
        guard = self.guard.results
        fine = guard.having("passed") & self.head.results.having("passed")
        only = None
        if self.head.ended.seconds > QUICK_SECONDS and EVERYTHING not in guard.unloaded:
            only = {path_of(test) for test in guard.cases.keys() - fine} | set(guard.unloaded) | self._files_with_gaps()
            if not only:
                return set()
        run = self.run("baseline", self.base_code, only=only, reruns=RERUNS)
        return _reported("baseline", run).results.having("passed")

    @cached_property
    def red(self) -> set[str]:
        edits = self.change.test_side("head")
        declared = {test for test in self.head.results.cases if any(self._changes(test))}
        files = ({*edits, *map(path_of, declared)} & self.head_code.test_files) or None
        if files and any(not is_parsed(path) for path in files):
            files = None
        red = self._red(edits, files, declared)
        # Changed data, or a mended old test, can make a file red that the branch did not touch.
        return self._red(edits, None, declared) if files and not red and self.head_code.test_files - files else red

    def run(
        self, name: str, suite: Suite, edits: Edits = UNEDITED, only: Collection[str] | None = None, **options: Any
    ) -> Run:
        run = suite.run(edits, only, **options)
        self._stand_in(run)
        self.flaky |= run.flaky
        counts = {outcome: len(run.results.having(outcome)) for outcome in ("passed", "failed", "skipped")}
        self.log.append({"name": name, "status": run.ended.status, "seconds": round(run.ended.seconds, 2), **counts})
        return run

    def with_code(self, code: Mapping[str, str], tests: Version = "head") -> Edits:
        """What puts these texts into the head's checkout, beside one version's tests."""
        edits = {path: blend(path, text.encode(), self.change.content(tests, path)) for path, text in code.items()}
        return {**self.change.test_side("base"), **edits} if tests == "base" else edits

    def altered(self, name: str, code: Mapping[str, str], only: Collection[str] | None, tests: Version = "head") -> Run:
        limit = 15 + 3 * self.head.ended.seconds  # a stub can turn a loop into an endless one
        return self.run(name, self.head_code, self.with_code(code, tests), only, seconds=limit)

    def _red(self, edits: Edits, files: set[str] | None, declared: set[str]) -> set[str]:
        limit = 60 + 10 * self.head.ended.seconds
        run = self.run("red", self.base_code, edits, files, seconds=limit)
        checkout, manifests = self.base_code.checkout, self.change.on("project")
        said = [*run.results.unloaded.values(), *(case.message for case in run.results.cases.values())]
        if checkout.setup and manifests and any(map(self._lacks_a_package, said)):
            with checkout.edited({path: self.change.content("head", path) for path in manifests}, keep_new_files=True):
                checkout.run(checkout.setup)
            run = self.run("red, with the head's packages", self.base_code, edits, files, seconds=limit)
        if run.ended.status is None:
            return set()
        _reported("red", run)
        # A declared test must be red on its own account, not because its neighbour imports a new name.
        self._retry_unloaded("red", run, self.base_code, "head", edits, set(map(path_of, declared)))
        red = set()
        for test in self.head.results.having("passed") - self.flaky:
            case = run.results.cases.get(test)
            why = case.message if case and case.outcome == "failed" else run.results.load_error(test)
            is_selected = files is None or path_of(test) in files
            if is_selected and why is not None and not self._lacks_a_package(why) and not _TIMEOUT.search(why[:400]):
                red.add(test)
        fresh = {test for test in red if self._is_fresh(test)}
        if red and not fresh and not run.results.unloaded:  # an old test may have failed by chance
            again = self.run("red, again", self.base_code, edits, set(map(path_of, red)), reruns=1, seconds=limit)
            red -= again.results.having("passed")
        return red

    def _is_fresh(self, test: str) -> bool:
        return self.change.test("head", test) != self.change.test("base", test)

    def _changes(self, test: str) -> list[Declaration]:
        return [one for one in self.declarations if one.kind == CHANGE and one.covers(test)]

    def _retry_unloaded(
        self, name: str, run: Run, suite: Suite, version: Version, edits: Edits, wanted: Collection[str]
    ) -> Edits:
        sources = {path: self.change.source(version, path) for path in run.results.unloaded if path in wanted}
        tolerant = {path: text.encode() for path, one in sources.items() if (text := one.tolerant()) != one.text}
        if tolerant:
            again = self.run(f"{name}, past missing names", suite, {**edits, **tolerant}, tolerant).results
            run.results.cases |= again.cases
            for path in tolerant.keys() & set(map(path_of, again.cases)):
                del run.results.unloaded[path]
        return {**edits, **tolerant}

    def _files_with_gaps(self) -> set[str]:
        """The base's test files that the guard run may have been kept from running in full."""
        seen: dict[str, set[str]] = {}
        for test in self.guard.results.cases:
            seen.setdefault(path_of(test), set()).add(family_of(test).rpartition("::")[2])
        gaps = set()
        for path in self.change.trees["base"]:
            if is_parsed(path) and re.search(r"test|spec", path):
                written = {name.rpartition("::")[2] for name in self.change.tests_in("base", path)}
                if {name for name in written if "${" not in name} - seen.get(path, set()):
                    gaps.add(path)
        return gaps

    def _lacks_a_package(self, message: str) -> bool:
        missing = {(python or node).split(".")[0].split("/")[0] for python, node in _MISSING.findall(message)}
        return bool(missing and missing - self._own_names)

    @cached_property
    def _own_names(self) -> set[str]:
        return {part.partition(".")[0] for path in self.change.trees["head"] for part in PurePosixPath(path).parts}

    def _stand_in(self, run: Run) -> None:
        if self.by_status and run.ended.status is not None:
            run.results.readable, run.results.unloaded = True, {}
            run.results.cases = {WHOLE_SUITE: Case("failed" if run.ended.status else "passed", run.ended.tail)}

    def _suite(self, commit: str) -> Suite:
        checkout = self._stack.enter_context(self._checkout(self.change.root, commit))
        checkout.install()
        return Suite(checkout, self.change.command)


def _reported(name: str, run: Run) -> Run:
    if not (run.results.readable or run.results.unloaded):
        raise NoReport(f"The {name} run {run.ended.summary} and left no readable results.\n{run.ended.tail}".strip())
    return run
