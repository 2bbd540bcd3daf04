import json
import sys
from pathlib import Path

import pytest

UNTIDY = "import os\nx=1\n"


@pytest.fixture
def python(box):
    box.commit({"ruff.toml": "", "src/a.py": UNTIDY})
    box.env["PATH"] += f":{Path(sys.executable).parent}"
    return box


def after_edit(box, env=None, **tool_input):
    printed = box.ok(
        "hook", "after-tool", stdin=json.dumps({"cwd": str(box.repo), "tool_input": tool_input}), **env or {}
    )
    return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    "edit", [{"file_path": "src/a.py"}, {"command": "*** Begin Patch\n*** Update File: src/a.py\n"}]
)
def test_an_edited_file_is_formatted_and_its_errors_are_returned(python, edit):
    python.ok("bootstrap", "--format-on-edit")

    assert "F401" in after_edit(python, **edit)
    assert "x = 1" in (python.repo / "src/a.py").read_text()


def test_a_project_that_did_not_ask_for_it_is_left_alone(python):
    python.ok("init")

    assert after_edit(python, file_path="src/a.py") == ""
    assert (python.repo / "src/a.py").read_text() == UNTIDY


def test_a_clean_file_a_missing_one_and_a_link_out_get_no_answer(python):
    (outside := python.home / "b.py").write_text(UNTIDY)
    (python.repo / "link.py").symlink_to(outside)
    (python.repo / "clean.py").write_text("x = 1\n")
    python.ok("init", "--format-on-edit")

    assert [after_edit(python, file_path=name) for name in ("clean.py", "gone.py", "link.py", "ruff.toml", 3)] == [
        ""
    ] * 5
    assert outside.read_text() == UNTIDY


def test_a_whole_project_linter_waits_between_runs(box):
    box.commit({"go.mod": "", ".golangci.yml": "", "a.go": ""})
    for name, script in {"gofmt": "exit 0", "golangci-lint": "echo unused; exit 1"}.items():
        (box.home / name).write_text(f"#!/bin/sh\n{script}\n")
        (box.home / name).chmod(0o755)
    box.env["PATH"] = f"{box.home}:{box.env['PATH']}"
    box.ok("init", "--format-on-edit")

    answers = [after_edit(box, {"THROUGHLINE_LINT_DEBOUNCE": wait}, file_path="a.go") for wait in ("900", "900", "0")]

    assert ["unused" in answer for answer in answers] == [True, False, True]


def test_undo_takes_the_hook_out(box):
    before = box.files()
    box.ok("init", "--format-on-edit")
    assert "after-tool" in (box.home / ".codex/hooks.json").read_text()

    box.ok("init", "--undo")

    assert box.files() == before
