"""Nothing that passed before broke or vanished, unless a true declaration says so."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property

from gates_app.replay.change import Version
from gates_app.replay.declarations import CHANGE, FIRST, REMOVED, Declaration
from gates_app.replay.reports import Results, family_of, path_of
from gates_app.replay.runs import Runs
from gates_app.replay.sources import Test, is_script, is_subsequence, words_in
from gates_app.replay.trials import Reverts, Trials
from gates_app.verdicts import GateFinding

_LITERAL = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\b\d[\d.]*""")
_OPTION = re.compile(r"""(?:[(,{]\s*["']?(?=\w+["']?\s*[=:](?!=))|["' ]--)(?!match=)(\w+)""")
_DETOUR = re.compile(r"\b(return|try|if|suppress)\b")


class OldTests:
    def __init__(self, runs: Runs) -> None:
        self.runs, self.change = runs, runs.change
        self.head, self.guard = runs.head.results, runs.guard.results
        self.before = runs.passed_before
        self.passing = self.head.having("passed")
        self.broken = self._not_passed(self.guard)
        self.lost = self._not_passed(self.head) - self.head.having("failed")
        self.trials = Trials(runs)

    def findings(self) -> Iterator[GateFinding]:
        for declaration in self.runs.declarations:
            if fault := self._fault(declaration):
                yield GateFinding("false-declaration", path_of(declaration.subject), f"`{declaration}`: {fault}")
        broken = {family_of(test): test for test in sorted(self.broken) if not self._is_excused(test)}
        for family, test in broken.items():
            case = self.guard.cases.get(test)
            said = (case.message if case else self.guard.load_error(test) or "").strip().split("\n")[0][:200]
            kind = REMOVED if self._is_removable(test) and not self._is_red(family) else CHANGE
            message = f"{test} passed on the base, and does not on this code{f' ({said})' if said else ''}."
            step = "keep the test, make it pin the new behaviour and " * (kind == CHANGE)
            mend = f"Mend the code; or, if that is meant, {step}add `{kind}: {family} -- REASON`."
            yield GateFinding("regression", path_of(test), f"{message} {mend}")
        for family, test in {family_of(test): test for test in sorted(self._vanished)}.items():
            if family not in broken and not self._is_declared(test):
                message = f"{test} passed on the base and still would, but is now absent or skipped. Restore it"
                other = f"; or add `{REMOVED}: {family} -- REASON`" * self._is_removable(test)
                yield GateFinding("test-lost", path_of(test), f"{message}{other}.")
        yield from self._thinned()

    @cached_property
    def _vanished(self) -> set[str]:
        return {test for test in self.lost - self.broken if not self._has_moved(test)}

    def _is_red(self, family: str) -> bool:
        return family in self._families and family in set(map(family_of, self.runs.red))

    def _is_removable(self, test: str) -> bool:
        return test not in self.head.cases and not self._objection(test)

    def _objection(self, test: str) -> str:
        """Why a test that the head lacks may not go, if there is a reason."""
        if test in self._vanished:
            if not self._is_replaced(test):
                return "the test still passes, and no new or changed test takes its place. Restore it."
            function = self._unguarded.get(test)
            return f"only that test notices when {function} returns nothing. Restore it." if function else ""
        if test not in self.broken or self._used_something_removed(test) or self._used_something_dropped(test):
            return ""
        if not self.runs.red or test in self._reverts.needless:
            return "no test asks for the edit that breaks it. Take that back, or add a test of the new behaviour."
        if test in self._reverts.in_doubt:
            return f"there are too many edits to tell which breaks it. Keep it, pin the new behaviour and use {CHANGE}."
        return ""

    @cached_property
    def _reverts(self) -> Reverts:
        gone = self.broken - self.head.cases.keys()
        return self.trials.take_back({test for test in gone if not self._used_something_removed(test)})

    @cached_property
    def _unguarded(self) -> dict[str, str]:
        replaced = {test for test in self._vanished if test not in self.head.cases and self._is_replaced(test)}
        edited = {test for test in self.guard.having("passed") if family_of(test) in self._edited}
        return self.trials.left_unguarded(replaced | edited) if replaced | edited else {}

    def _is_replaced(self, test: str) -> bool:
        """Other cases of it remain, or a test that the branch wrote calls what it called."""
        old = self.change.test("base", test)
        # Node 20 names no file, so there an unknown body does not mean that the test is generated.
        is_case = not old and (path_of(test) in self.change.trees["head"] or test.rpartition("::")[0] in self.passing)
        if family_of(test) in self._families or (is_case and self._generated["head"][path_of(test)]):
            return True
        subjects = {function.short_name for _, function in self.trials.subjects(test)}
        written = [
            (family, new)
            for family in self._newcomers
            if (new := self.change.test("head", family)) and new != self.change.test("base", family)
        ]
        return any(
            words_in("\n".join(new.body)) & subjects if subjects else path_of(family) == path_of(test)
            for family, new in written
        )

    @cached_property
    def _generated(self) -> dict[Version, Counter[str]]:
        """How many passing tests each file has whose names are not written in it."""
        passed: dict[Version, set[str]] = {"base": self.before, "head": self.passing}
        return {
            version: Counter(path_of(test) for test in tests if not self.change.test(version, test))
            for version, tests in passed.items()
        }

    @cached_property
    def _edited(self) -> dict[str, tuple[Test, Test]]:
        """Undeclared old tests that lose a line, or gain a way around one."""
        found = {}
        for family in sorted(self._newcomers):
            old, new = self.change.test("base", family), self.change.test("head", family)
            if old and new and not any(one.kind == CHANGE and one.covers(family) for one in self.runs.declarations):
                then, now = (len(_DETOUR.findall("\n".join(test.body))) for test in (old, new))
                if now > then or not is_subsequence(old.body, new.body):
                    found[family] = old, new
        return found

    def _not_passed(self, results: Results) -> set[str]:
        """A parameter case may change its id, as long as its test has no fewer cases."""
        passed = results.having("passed")
        now, then = Counter(map(family_of, passed)), Counter(map(family_of, self.before))
        missing = self.before - passed
        return {test for test in missing if test in results.cases or now[family_of(test)] < then[family_of(test)]}

    def _is_declared(self, test: str) -> bool:
        return any(one.kind != FIRST and one.covers(test) for one in self.runs.declarations)

    def _is_excused(self, test: str) -> bool:
        if self._is_declared(test):
            return True
        # Its file cannot load for want of what was declared gone, so the head's copy speaks for it.
        is_explained = self.guard.load_error(test) is not None and any(
            one.kind != FIRST and self.guard.load_error(one.subject) == self.guard.load_error(test)
            for one in self.runs.declarations
        )
        is_unchanged = self.change.test("base", test) == self.change.test("head", test)
        return is_explained and is_unchanged and test in self.passing

    @cached_property
    def _families(self) -> set[str]:
        return set(map(family_of, self.head.cases))

    @cached_property
    def _newcomers(self) -> Counter[str]:
        touched = {
            *self.change.paths,
            *(path for path in map(path_of, self.passing) if path not in self.change.trees["head"]),
        }
        return Counter(family_of(test) for test in self.passing if path_of(test) in touched)

    @cached_property
    def _cases_before(self) -> Counter[str]:
        return Counter(map(family_of, self.before))

    def _has_moved(self, test: str) -> bool:
        family, old = family_of(test), self.change.test("base", test)
        path = path_of(test)
        # Names made from data change with it, as the ids of parameter cases do.
        is_generated = not old and is_script(path) and test not in self.head.cases
        if is_generated and self._generated["head"][path] >= self._generated["base"][path]:
            return True
        for other, count in self._newcomers.items():
            if other == family or count < self._cases_before[family]:
                continue
            new = self.change.test("head", other)
            if old and new and is_subsequence(old.body, new.body):
                return True
            if other in self._cases_before or other in self.guard.cases:
                continue
            is_namesake = other.rpartition("::")[2] == family.rpartition("::")[2]
            # A generated or inherited test has no body to compare.
            if _is_rewording(old, new, is_namesake) if old and new else is_namesake and not old:
                return True
        return False

    def _used_something_removed(self, test: str) -> bool:
        old, case = self.change.test("base", test), self.guard.cases.get(test)
        # The first line of its failure shows a use through a fixture or a helper.
        said = case.message.split("\n")[0] if case else "" if old else self.guard.load_error(test) or ""
        return bool(words_in("\n".join([*(old.body if old else ()), said])) & self.change.removed_names)

    def _used_something_dropped(self, test: str) -> bool:
        """An option that it passes, or a deprecation that it expects. Any other deletion may be of a needed check."""
        old = self.change.test("base", test)
        body = "\n".join(old.body if old else ())
        return bool({*_OPTION.findall(body), *re.findall(r"(?i)\w*deprecat\w*", body)} & self.change.dropped_words)

    def _fault(self, declaration: Declaration) -> str:
        if not declaration.reason:
            return "it needs a reason, after ` -- `."
        if declaration.kind == FIRST:
            return "" if declaration.subject == "skip" else "the only form is `Test-First: skip -- REASON`."
        covered = set(filter(declaration.covers, self.before))
        if covered and all(map(self._is_as_it_was, covered)):
            return ""  # taken back: a trailer cannot be removed from a branch that is never rewritten
        if declaration.kind == REMOVED:
            missed = sorted(covered & (self.lost | self.broken))
            if any(test in self.head.cases for test in missed) or (
                not missed and any(map(declaration.covers, self.head.cases))
            ):
                return "the test is still there."
            return next(filter(None, map(self._objection, missed)), "")
        if not any(map(declaration.covers, self.head.cases)):
            # A later commit may have removed what an earlier one changed.
            is_removed = any(one[:2] == (REMOVED, declaration.subject) for one in self.runs.declarations)
            return "" if is_removed else "the head has no test with that id. Keep the test's name while changing it."
        red = {family_of(test) for test in self.runs.red if declaration.covers(test)}
        if not red or {family_of(test) for test in covered & self.broken} - red:
            return "the new version of the test passes on the base too. Make it pin the new behaviour."
        return ""

    def _is_as_it_was(self, test: str) -> bool:
        old, new = (self.change.test(side, family_of(test)) for side in ("base", "head"))
        is_sound = test not in self.broken and test in self.passing
        return bool(is_sound and old and new and old.body == new.body)

    def _thinned(self) -> Iterator[GateFinding]:
        unguarded = {family_of(test): name for test, name in self._unguarded.items()} if self._edited else {}
        for family, (old, new) in self._edited.items():
            then, now = _assertions(old), _assertions(new)
            if family in unguarded:
                message = f"{family} used to notice when {unguarded[family]} returns nothing, and now no test does."
                yield GateFinding("test-thinned", path_of(family), f"{message} Restore its assertions.")
            elif now < then:
                is_empty = not now and not re.search(r"\w\(", " ".join(new.body))
                message = f"{family} had {then} assertions, and has {now}."
                yield GateFinding("test-thinned", path_of(family), message, "major" if is_empty else "minor")


def _assertions(test: Test) -> int:
    return sum(bool(re.search(r"(?i)assert|expect|raises|should|\bt\.|check|verify", line)) for line in test.body)


def _is_rewording(old: Test, new: Test, is_namesake: bool) -> bool:
    """Edited as it moved: it keeps every literal and as many assertions, and its name or most of a long body."""
    # A string of several lines is indented anew when its test leaves a class.
    then, now = (re.sub(" +", " ", "\n".join(test.body)) for test in (old, new))
    kept = set(_LITERAL.findall(then)) <= set(_LITERAL.findall(now)) and _assertions(new) >= _assertions(old)
    if not kept or is_namesake:
        return kept
    before, after = (re.findall(r"\w+", text) for text in (then, now))
    shared = sum(block.size for block in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks())
    return len(old.body) >= 4 and shared >= 0.6 * len(before)
