"""`init` leads on to the first package, which the repository's own tracker may hold."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.sandbox import COMMAND
from throughline_site.workspace.moving.files import trackers_in

BACKLOG = Path(__file__).parents[1] / "data/imports/backlog"


def init_in_a_terminal(box, typed):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "r+b", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(typed)
        done = subprocess.run(
            [COMMAND, "init"], cwd=box.repo, env=box.env, stdin=stdin, capture_output=True, timeout=90
        )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_in_a_terminal_the_import_is_offered(box):
    shutil.copytree(BACKLOG, box.repo / "backlog")

    assert 'Next: `claude "Take the next package"`' in init_in_a_terminal(box, b"\n")
    assert box.json("claim")["package"]


def test_without_a_terminal_it_is_only_named(box):
    shutil.copytree(BACKLOG, box.repo / "backlog")

    assert "`throughline import backlog`" in box.ok("init", stdin="y\n")
    assert box.json("package", "list")["results"] == []


def test_a_tracker_that_cannot_be_read_does_not_fail_init(box):
    box.commit({".beads/issues.jsonl": "{broken"})

    assert "issues.jsonl, line 1" in init_in_a_terminal(box, b"y\n")


@pytest.mark.parametrize(
    ("file", "found"),
    [
        (".backlog/config.yml", {"Backlog.md": ".backlog"}),
        (".taskmaster/tasks/tasks.json", {"Task Master": ".taskmaster/tasks/tasks.json"}),
        ("backlog/models.py", {}),
        ("tasks.json", {}),
    ],
)
def test_only_a_trackers_own_files_count(tmp_path, file, found):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()

    assert trackers_in(tmp_path) == {name: tmp_path / path for name, path in found.items()}
