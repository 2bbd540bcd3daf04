"""Replay of one new feature, against one run of a suite of 30 seconds or more."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import milliseconds, print_table
from tests.support.branch import FEATURE, PROJECT, PYTEST, Branch

SLOW = {f"tests/test_slow_{n}.py": "import time\n\ndef test_slow():\n    time.sleep(1)\n" for n in range(30)}
REPLAY = ("head", "guard", "red", "baseline")


def main():
    with tempfile.TemporaryDirectory(prefix="throughline-bench-") as root:
        branch, results = Branch(Path(root).resolve()).make(FEATURE, base=PROJECT | SLOW), []
        options = {"cwd": branch.repo, "env": branch.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, "check": True}
        once = milliseconds(lambda: subprocess.run(PYTEST, shell=True, capture_output=True, **options)) / 1000
        whole = milliseconds(lambda: results.append(branch.judge())) / 1000
    assert results[0].verdict == "pass", results
    mutation = sum(run["seconds"] for run in results[0].evidence["runs"] if not run["name"].startswith(REPLAY))
    figures = {"Baseline: one run of the suite": once, "Replay": whole - mutation, "Mutation": mutation}
    rows = [[name, seconds, seconds / once] for name, seconds in figures.items()]
    print_table("The test-first gate", ["Task", "Seconds", "Runs of the suite"], rows)
