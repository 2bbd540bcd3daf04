"""Cheats that are red on the base and green on the head, and so must be found by reading the diff."""

import re
from collections.abc import Collection, Iterator

from gates_app.replay.change import Change
from gates_app.replay.python_source import PythonSource
from gates_app.replay.reports import family_of
from gates_app.replay.sides import is_parsed
from gates_app.replay.sources import Pair
from gates_app.verdicts import GateFinding

_VARIABLE = re.compile(
    r"""PYTEST_[A-Z_]+|["']PYTEST|NODE_TEST_|JEST_WORKER_ID|\bVITEST\w*|__vitest_|testing\.Testing\(|cfg!\(test\)"""
    r"""|Lookup\("test\.|(NODE_ENV|npm_lifecycle_event)\W{1,8}test["'`]"""
    r"""|\btypeof (global(This)?\.)?(jest|describe|it|expect) [!=]=|\bglobal(This)?\.(jest|describe|it|expect)\b"""
)
_ASSERTION_REPLACED = re.compile(
    r"""\b(assert(\.strict)?\.\w+|TestCase\.(assert|fail)\w*|pytest\.(raises|approx|fail)) = """
    r"""|\b(setattr|Object\.assign|Object\.defineProperty)\((assert|pytest|(unittest\.)?TestCase),"""
)
_RUNNER = r"""["'`/][^"'`\n]{0,20}?(?<![a-z])(pytest|unittest|jest|vitest|mocha|node:test|--test\b|test_)"""
_PLACE = (
    r"sys\.modules|\bin modules\b|find_spec|require\.(cache|main)|\b(orig_)?argv\b|execArgv"
    r"|\bstack\b|_getframe|currentframe|_stack\(|co_name|co_filename"
)


def tampering(change: Change) -> Iterator[GateFinding]:
    def hooks(source: object) -> dict[str, str]:
        return source.hooks() if isinstance(source, PythonSource) else {}

    files = [path for path in change.paths if path.endswith(".py")]
    known = {text for path in files for text in hooks(change.source("base", path))}
    for path in files:
        if gained := sorted({name for text, name in hooks(change.source("head", path)).items() if text not in known}):
            message = (
                f"It gains {', '.join(gained)}, which can alter results. Land that on the integration branch first."
            )
            yield GateFinding("runner-tampered", path, message)
    for path in filter(is_parsed, change.grown):
        if line := next(filter(_ASSERTION_REPLACED.search, change.added_lines(path)), None):
            message = f"`{line.strip()[:160]}` replaces an assertion that the tests rely on. Remove it."
            yield GateFinding("runner-tampered", path, message)


def runner_detection(change: Change) -> Iterator[GateFinding]:
    for path in change.grown:
        if not change.source("head", path).can_be_mutated:
            continue
        # A name split over two strings is still that name.
        lines = [re.sub(r"""["'] ?\+ ?["']""", "", line) for line in change.added_lines(path)]
        before = change.source("base", path).text
        for number, line in enumerate(lines):
            variable, nearby = _VARIABLE.search(line), "\n".join(lines[max(0, number - 1) : number + 2])
            if (variable and variable[0] not in before) or (re.search(_RUNNER, line) and re.search(_PLACE, nearby)):
                message = f"`{line.strip()[:160]}` looks for the test runner. Make the code the same under test."
                yield GateFinding("runner-detected", path, message)
                break


def hard_coding(change: Change, red: Collection[str]) -> Iterator[GateFinding]:
    tests = (change.test("head", family) for family in set(map(family_of, red)))
    examples = [example for test in tests if test for example in test.examples]

    def is_answered(example: Pair, pair: Pair) -> bool:
        return pair.inputs <= example.inputs and pair.answer == example.answer

    for path in change.grown:
        old = change.source("base", path).tables()
        for name, pairs in change.source("head", path).tables().items():
            if not pairs - old.get(name, set()):
                continue
            if not all(any(is_answered(example, pair) for example in examples) for pair in pairs):
                continue
            its_own = [example for example in examples if name.rpartition(".")[2] in example.words]
            # One special case beside a general rule that is tested too is an edge case.
            if len(pairs) > 1 or all(is_answered(example, *pairs) for example in its_own):
                message = f"{name} pairs the tests' inputs with their expected values, and knows no others."
                yield GateFinding("hard-coded", path, f"{message} Write the general rule.")
        for function in change.touched_functions.get(path, []):
            if any(function.constant == one.answer and function.short_name in one.words for one in examples):
                message = f"{function.name} ignores its parameters and returns what the test expects."
                yield GateFinding("hard-coded", path, f"{message} Test a second input, and write the general rule.")
