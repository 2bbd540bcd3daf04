"""What the benchmarks share."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.sandbox import Sandbox

PATIENCE_SECONDS = 900


class Box(Sandbox):
    patience = PATIENCE_SECONDS


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="throughline-bench-") as root:
        yield Path(root).resolve()


@contextlib.contextmanager
def new_project(team=None):
    with scratch() as root, Box(root, team) as box:
        box.ok("init")
        yield box


def run_module(box, module, *arguments):
    """Run a benchmark's own module in a process that has the sandbox's home and Django set up."""
    code = f"import django; django.setup(); import {module} as module; module.inside(*{arguments!r})"
    env = box.env | {"DJANGO_SETTINGS_MODULE": "throughline_site.settings"}
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], env=env, stdout=subprocess.PIPE)
    done.check_returncode()
    return done.stdout.decode()


def milliseconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - began) * 1000


def median_ms(action, *arguments, runs=15):
    return statistics.median(milliseconds(action, *arguments) for _ in range(runs))


def in_turns(*actions, runs=15):
    """The median of each. Taking turns lets a busy moment slow them all."""
    rounds = [[milliseconds(action) for action in actions] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def p95(values):
    return statistics.quantiles(values, n=20)[-1]


def outside(box, *command, **env):
    """Run another program as the sandbox runs ours."""
    return subprocess.run(command, cwd=box.repo, env=box.env | env, input=b"", capture_output=True, check=True).stdout


def start_python(box):
    outside(box, sys.executable, "-c", "")
