import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sandbox import CRITERIA
from throughline_site.core.config import VERSION


def test_a_plan_goes_from_a_file_to_a_claim_with_no_server(wired):
    plan = [{"id": id, "title": f"Title {id}", "acceptance_criteria": CRITERIA} for id in ("second", "first")]
    plan[0]["depends_on"] = ["first"]
    (wired.root / "plan.json").write_text(json.dumps({"packages": plan}, indent=1), "utf-8-sig", newline="\r\n")

    wired.ok("plan", wired.root / "plan.json")
    wired.ok("commit", "second", "first")

    assert wired.json("claim")["package"]["id"] == "first"
    assert wired.ok("claim") == "No package is ready to claim."
    assert "Title first" in (wired.repo / ".docs/active-context.md").read_text()


def test_queue_makes_a_ready_package_or_nothing_and_agents_must_ask(wired):
    refused = wired.run("queue", "Vague")
    wired.ok("queue", "Charge", "tax", "--acceptance-criteria", CRITERIA)

    assert (refused.returncode, "give --acceptance-criteria" in refused.stderr) == (2, True)
    assert [(one["id"], one["status"]) for one in wired.json("package", "list")["results"]] == [("PKG-1", "ready")]
    settings = json.loads((wired.repo / ".claude/settings.local.json").read_text())
    assert "Bash(throughline queue:*)" in settings["permissions"]["ask"]


def test_a_refusal_is_one_sentence_on_standard_error_and_exit_2(wired):
    done = wired.run("package", "commit", "ghost", "--json")

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("not_found: There is no package ghost")


def test_stored_text_cannot_drive_the_terminal(wired):
    wired.ok("add", "Red", "\x1b[31malert", "--goal", "-", stdin="\x1b]0;title\x07\r\nsecond line")

    shown = wired.ok("package", "show", "PKG-1") + wired.ok("package", "list") + wired.ok("search", "-red")

    assert shown.count("alert") >= 3
    assert "\x1b" not in shown
    assert wired.json("package", "show", "PKG-1")["goal"] == "\x1b]0;title\x07\nsecond line"


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"])
def test_a_command_that_agents_may_run_unasked_gets_only_their_role(wired, variable):
    done = wired.run("section", "set", "current_focus", "Mine", **{variable: "s1"})

    assert done.stderr.startswith("forbidden")


def test_a_repositorys_env_file_and_django_settings_are_ignored(wired):
    (wired.repo / ".env").write_text("THROUGHLINE_DOCS_DIR=elsewhere\nTHROUGHLINE_PORT=bad\n")

    wired.ok("add", "Here", DJANGO_SETTINGS_MODULE="their.settings")

    assert "Here" in (wired.repo / ".docs/state.md").read_text()


def test_doctor_names_a_broken_checkout_which_fails_no_command_and_heals(wired):
    assert wired.json("doctor")["ok"]
    assert not wired.is_healthy()
    (wired.repo / ".docs").rename(wired.root / "away")
    (wired.repo / ".docs").write_text("in the way")

    wired.ok("add", "Still works")

    done = wired.run("doctor")
    assert (done.returncode, "fail  generated files" in done.stdout, "To mend" in done.stdout) == (1, True, True)
    (wired.repo / ".docs").unlink()
    wired.ok("doctor")
    assert "Still works" in (wired.repo / ".docs/state.md").read_text()


def test_a_revoked_relay_token_shows_in_doctor_and_init_mends_it(wired):
    wired.ok("tokens", "revoke", 1)
    assert "fail  relay" in wired.run("doctor").stdout

    wired.ok("init")

    wired.ok("doctor")


def test_a_damaged_database_is_named(alone):
    (alone.data / "throughline.sqlite3").write_bytes(b"not a database" * 100)
    (alone.data / "throughline.sqlite3-wal").unlink(missing_ok=True)  # which may still hold every page

    done = alone.run("context")

    assert (done.returncode, "throughline.sqlite3" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_text_may_start_with_a_dash(wired):
    assert wired.json("section", "set", "current_focus", "- ship\n- rest")["content"] == "- ship\n- rest"
    assert wired.run("section", "set", "current_focus", "--typo").returncode == 2


def test_the_version_needs_no_django_and_no_sound_settings(box):
    done = box.run("--version", THROUGHLINE_PORT="eighty", PYTHONVERBOSE="1")

    assert (done.stdout, "import 'django'" in done.stderr) == (f"throughline {VERSION}\n", False)


def test_a_bad_setting_stops_djangos_own_commands_with_one_sentence(box):
    manage = [sys.executable, Path(__file__).parents[2] / "manage.py", "check"]

    done = subprocess.run(manage, env=box.env | {"THROUGHLINE_PORT": "eighty"}, capture_output=True, text=True)

    assert (done.returncode, done.stderr.count("\n"), "THROUGHLINE_PORT" in done.stderr) == (2, 1, True)


def test_history_calls_a_value_that_was_unset_empty(wired):
    wired.ok("decision", "propose", "Title", "Context", "Decision")
    wired.ok("decision", "edit", 1, "--revisit-on", "2099-01-01")

    assert "revisit_on was: empty" in wired.ok("history", "decision", 1)
