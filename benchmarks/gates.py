"""Replay of one new feature, against one run of the suite. That takes 3 s when small, and otherwise 30 s."""

from benchmarks.figures import Figure, at_most
from benchmarks.measure import milliseconds, outside, scratch
from tests.support.branch import FEATURE, PROJECT, PYTEST, Branch

REPLAY = ("head", "guard", "red", "baseline")


def measure(world):
    files, results = world.scaled(30, least=3), []
    slow_test = f"import time\n\ndef test_slow():\n    time.sleep({min(1, 30 / files)})\n"
    with scratch() as root:
        branch = Branch(root).make(FEATURE, base=PROJECT | {f"tests/test_{n}.py": slow_test for n in range(files)})
        once = milliseconds(lambda: outside(branch, "sh", "-c", PYTEST, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"))
        whole = milliseconds(lambda: results.append(branch.judge()))
    assert results[0].verdict == "pass", results
    runs = results[0].evidence["runs"]
    mutation = 1000 * sum(run["seconds"] for run in runs if not run["name"].startswith(REPLAY))
    yield Figure("Replay a branch's tests", "Gate", whole - mutation, ("one run of the suite", once), at_most(2.5))
    yield Figure("Mutate its new function", "Gate", mutation)
