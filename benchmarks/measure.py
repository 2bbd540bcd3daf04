"""What the benchmarks share."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.sandbox import Sandbox


@contextlib.contextmanager
def new_project():
    with tempfile.TemporaryDirectory(prefix="throughline-bench-") as root, Sandbox(Path(root).resolve()) as box:
        box.ok("init")
        yield box


def run_module(box, module, *arguments):
    """Run a benchmark's own module in a process that has the sandbox's home and Django set up."""
    code = f"import django; django.setup(); import {module} as module; module.inside(*{arguments!r})"
    env = box.env | {"DJANGO_SETTINGS_MODULE": "throughline_site.settings"}
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], env=env, stdout=subprocess.PIPE)
    done.check_returncode()
    return done.stdout.decode()


def milliseconds(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def median_ms(action, runs=15):
    return statistics.median(milliseconds(action) for _ in range(runs))


def print_table(title, heading, rows):
    def cell(value):
        return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}" if isinstance(value, float) else str(value)

    print(f"\n{title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
