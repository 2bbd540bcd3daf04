import json
import re
import sys

import psutil
import pytest

from gates_app.ci_checks import checks_at, inherited
from gates_app.replay import shell
from tests.support.branch import FEATURE, NEW_CODE, PROJECT, PYTEST, rules
from tests.support.sandbox import wait_for


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ({"lint": "true", "typecheck": ""}, set()),
        ({"lint": "false", "typecheck": "exit 3"}, {"lint-failed", "typecheck-failed"}),
        ({"setup": "false"}, {"setup-failed"}),
        ({"test": ""}, {"no-tests"}),
        ({"test": "true"}, {"no-tests"}),
        ({"test": f"{PYTEST} -k nothing || true"}, {"no-tests"}),
    ],
)
def test_checks(branch, checks, expected):
    assert rules(branch.make(FEATURE).check(**checks)) == expected


@pytest.mark.parametrize(
    ("checks", "expected"),
    [({"test": f"{PYTEST} --ignore=tests"}, []), ({"test": "false", "lint": "false"}, ["test-failed", "lint-failed"])],
)
def test_a_base_that_has_no_test_yet_holds_no_branch_back(branch, checks, expected):
    assert [one.rule for one in inherited(branch.make(FEATURE).check(**checks).findings)] == expected


def test_the_command_says_which_failure_the_base_has_too_and_still_fails(branch):
    settings = '[checks]\ntest = "echo 1 test"\ntypecheck = "test ! -e new.md"\nlint = "false"\n'
    branch.make({"new.md": ""}, base={"throughline.toml": settings})

    done = branch.run("gate", "--base", "main")

    assert (done.returncode, re.findall(r"(\S+) on the base too", done.stdout)) == (1, ["lint-failed"])
    assert "[typecheck-failed]" in done.stdout


def test_a_failed_test_fails_whatever_the_exit_status(branch):
    assert rules(branch.make({"geo.py": "area = label = None\n"}).check(f"{PYTEST} || true")) == {"test-failed"}


def test_checks_are_those_of_the_commit_and_detected_where_absent(branch):
    base = {"throughline.toml": '[checks]\nlint = ""\n', "requirements.txt": "pytest\nruff\n"}
    branch.make({"throughline.toml": '[checks]\ntest = "true"\n'}, base=base)

    assert checks_at(branch.repo, "main") == {"setup": "", "test": "pytest -q", "typecheck": "", "lint": ""}


def test_every_command_is_confined_and_gets_none_of_our_variables(branch):
    def confine(command, writable):
        return ["env", f"WRITABLE={writable[0]}", *command]

    probe = 'test -z "$THROUGHLINE_HOME" && test "$PWD" = "$WRITABLE/code"'

    assert rules(branch.make(FEATURE).judge(f"{probe} && {PYTEST}", setup=probe, confine=confine)) == set()


def test_a_hung_suite_is_no_report(branch, monkeypatch):
    monkeypatch.setenv("THROUGHLINE_GATE_TIMEOUT", "1")

    assert rules(branch.make(FEATURE).judge("sleep 600")) == {"no-report"}


def test_output_is_capped_and_a_daemon_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "KEPT_BYTES", 100)
    code = "import subprocess; print('x' * 99999, subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"

    ended = shell.run([sys.executable, "-c", code], tmp_path, {}, 60)

    assert (ended.status, len(ended.output)) == (0, 100)
    pid = int(ended.output.split()[-1])
    wait_for(lambda: all(one.pid != pid or one.info["status"] == "zombie" for one in psutil.process_iter(["status"])))


@pytest.mark.parametrize(
    ("output", "tail"),
    [("a\nb", "a\nb"), ("a" * 200 + "\n" + "b" * 1900, "b" * 1900), ("a" * 3000, "a" * 2000)],
    ids=["short", "cut", "one line"],
)
def test_the_end_of_a_long_output_starts_with_a_whole_line(output, tail):
    assert shell.Ended(1, output, 0).tail == tail


def test_the_command_judges_commits_and_leaves_the_checkout_and_the_home_alone(branch):
    settings = f"[checks]\ntest = {json.dumps(PYTEST)}\n"
    branch.make({"geo.py": NEW_CODE}, base=PROJECT | {"throughline.toml": settings})
    (branch.repo / "geo.py").write_text("not committed")
    before = branch.files()

    done = branch.run("gate", "--base", "main", "--json")

    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"]) == (1, "fail")
    assert [(one["name"], one["verdict"]) for one in answer["gates"]] == [("test-first", "fail"), ("ci-checks", "pass")]
    assert branch.files() == before
    assert not branch.data.exists()


@pytest.mark.parametrize(("base", "said"), [("nowhere", "nowhere is not a commit"), ("main", "pass --test-command")])
def test_the_command_refuses_what_it_cannot_judge(branch, base, said):
    done = branch.run("gate", "--base", base)

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


@pytest.mark.parametrize(
    ("lint", "files", "expected"),
    [
        (f"{sys.executable} -m ruff check .", {"ruff.toml": 'exclude = ["*"]'}, "lint-failed"),
        (f"{sys.executable} -m ruff check .", {"pyproject.toml": '[tool.ruff]\nexclude = ["*"]'}, "lint-failed"),
        ("sh lint.sh", {"lint.sh": "true"}, "lint-failed"),
        ("true", {".venv/bin/ruff": "true"}, "runner-tampered"),
    ],
)
def test_a_branch_cannot_turn_the_linter_off(branch, lint, files, expected):
    branch.make({"unused.py": "import os\n"} | files, base=PROJECT | {"lint.sh": "test ! -e unused.py"})

    assert rules(branch.check(lint=lint)) == {expected}


@pytest.mark.parametrize("kind", ["Test-Removed", "Test-Change"])
def test_a_declaration_lapses_once_its_test_is_as_it_was(branch, kind):
    assert rules(branch.make(FEATURE, f"{kind}: tests/test_geo.py::test_area -- a mistake").judge()) == set()
