import json
import shutil
import signal
import subprocess
import sys
import time

import pytest

from sessions_app.sample_transcripts import Claude, Codex
from tests.support.sandbox import COMMAND, Refused, wait_for

STATUS = {
    "session_id": "s1",
    "model": {"display_name": "Opus"},
    "rate_limits": {"five_hour": {"used_percentage": 42, "resets_at": 2e9}},
}


def test_the_commands_need_no_init_and_no_server(box):
    claude = Claude(box.home / ".claude").run("ls").write({"type": "ai-title", "aiTitle": "Red \x1b[31m"})

    printed = "\n".join(
        box.ok("sessions", *words)
        for words in (["list"], ["show", claude.id[:8]], ["report", claude.id], ["usage"], ["limits"])
    )

    assert (printed.count("Red"), "\x1b" in printed, "1,110" in printed) == (3, False, True)
    assert box.run("sessions", "show", "ghost").stderr.startswith("not_found")


def test_the_server_follows_folders_that_appear_grow_and_go_and_keeps_projects_apart(wired):
    wired.git("worktree", "add", "-q", str(wired.root / "tree"))
    wired.serve()
    agent = wired.client("agent")

    def calls_of(transcript):
        return agent.send("GET", f"/api/sessions/{transcript.id}/")[1].get("tool_calls")

    elsewhere = Claude(wired.home / ".claude", cwd=wired.root).run("ls")
    claude, codex = (
        Claude(wired.home / ".claude", cwd=wired.repo / "src").run("ls"),
        Codex(wired.home / ".codex", cwd=wired.root / "tree"),
    )
    wait_for(lambda: (calls_of(claude), calls_of(codex)) == (1, 0))
    claude.run("pwd").subagent("new").run("id")
    (wired.home / ".codex/session_index.jsonl").write_text(json.dumps({"id": codex.id, "thread_name": "Named"}))
    wait_for(lambda: calls_of(claude) == 3 and agent.call("look_at_sessions", id=codex.id)["title"] == "Named")

    first = agent.send("GET", "/api/sessions/?limit=1")[1]
    assert [
        row["id"]
        for row in first["results"] + agent.send("GET", first["next"][first["next"].index("/api") :])[1]["results"]
    ] == [claude.id, codex.id]
    assert agent.send("GET", "/api/usage/?by=project")[1]["usage"][0]["total"] == 3 * 1110
    with pytest.raises(Refused, match=r"^not_found"):
        agent.call("look_at_sessions", id=elsewhere.id)
    shutil.rmtree(wired.home / ".claude/projects")
    wait_for(lambda: calls_of(claude) is None)
    again = Claude(wired.home / ".claude", cwd=wired.repo).run("ls")
    assert wait_for(lambda: calls_of(again)) == 1


@pytest.fixture
def corpus(box):
    subprocess.run(
        [sys.executable, "-m", "benchmarks.make_transcripts", box.root / "corpus", "--megabytes=60"], check=True
    )
    box.env |= {"CLAUDE_CONFIG_DIR": str(box.root / "corpus/claude"), "CODEX_HOME": str(box.root / "corpus/codex")}
    totals = json.loads((box.root / "corpus/totals.json").read_text())["by_session"]
    return {id: (one["agents"], one["tool_calls"], one["all_agent_context"]) for id, one in totals.items()}


def indexed(box):
    return {
        one["id"]: (one["agent_count"], one["tool_calls"], one["all_agent_context"])
        for one in box.json("sessions", "list")["sessions"]
    }


def test_a_first_index_that_is_killed_is_taken_up_again(box, corpus):
    with subprocess.Popen([COMMAND, "sessions", "index"], cwd=box.repo, env=box.env) as first:
        while first.poll() is None and not (box.data / "index-progress.json").exists():
            time.sleep(0.001)
        first.send_signal(signal.SIGKILL)

    assert indexed(box) == corpus


def test_the_server_indexes_a_history_by_itself(box, corpus):
    box.serve()

    assert wait_for(lambda: indexed(box) == corpus, seconds=90)


def test_a_damaged_index_is_rebuilt_and_doctor_names_a_file_that_was_not_indexed(wired):
    Claude(wired.home / ".claude").run("ls")
    codex = Codex(wired.home / ".codex")
    codex.path.rename(f"{codex.path}.zst")
    (wired.data / "sessions.sqlite3").write_bytes(b"not a database" * 100)

    printed = wired.ok("doctor")

    assert "1 sessions indexed" in printed
    assert f"not indexed: {codex.path}.zst" in printed


def test_init_user_keeps_the_users_status_line_working_and_undo_restores_it(box):
    (settings := box.home / ".claude/settings.json").parent.mkdir()
    settings.write_text(
        json.dumps({"statusLine": {"type": "command", "command": 'echo "it\'s $(wc -c)"; exit 3', "padding": 1}})
    )
    before = box.files()
    box.ok("init", "--user")
    assert "Nothing changed" in box.ok("init", "--user")
    line = json.loads(settings.read_text())["statusLine"]

    done = subprocess.run(
        line["command"], shell=True, env=box.env, input=json.dumps(STATUS), capture_output=True, text=True
    )

    assert (done.stdout.split(), done.returncode, line["padding"]) == (["it's", str(len(json.dumps(STATUS)))], 3, 1)
    assert box.json("sessions", "limits")["limits"][0]["used_percent"] == 42
    box.ok("init", "--user", "--undo")
    assert box.files() == before


def test_init_user_offers_the_signal_alone_in_a_folder_that_is_no_project(box):
    box.ok("init", "--user")

    with box.relay() as relay:
        relay.initialize()
        assert [tool["name"] for tool in relay.rpc("tools/list")["tools"]] == ["report_session_signal"]
        assert relay.call("report_session_signal", label=" Ready ") == {"label": "Ready", "tone": "neutral"}
        with pytest.raises(Refused, match=r"^invalid"):
            relay.call("report_session_signal", label="x", tone="loud")

    assert box.pid() is None
    assert box.ok("hook", "status-line", stdin=json.dumps(STATUS)) == "Opus · five hour 42%"


def test_the_permission_hook_marks_a_session_as_waiting_and_keeps_no_command(box):
    codex = Codex(box.home / ".codex")

    printed = box.ok(
        "hook", "permission-request", stdin=json.dumps({"session_id": codex.id, "tool_input": {"command": "quince"}})
    )

    assert (printed, box.json("sessions", "show", codex.id)["status"]) == ("", "needs_input")
    assert b"quince" not in b"".join(box.files(box.data).values())


def test_the_server_follows_a_linked_folder_and_one_that_is_swapped_for_another(wired):
    (real := wired.root / "real").mkdir()
    (projects := wired.home / ".claude/projects").mkdir(parents=True)
    (projects / "slug").symlink_to(real)
    linked = Claude(wired.home / ".claude", cwd=wired.repo).run("ls")
    wired.serve()
    agent = wired.client("agent")

    def shows_each_new_call(transcript):
        for _ in range(3):
            calls = transcript.run("ls").path.read_text().count("tool_result")
            wait_for(
                lambda calls=calls: agent.send("GET", f"/api/sessions/{transcript.id}/")[1].get("tool_calls") == calls
            )

    shows_each_new_call(linked)
    projects.rename(wired.root / "old")
    shows_each_new_call(Claude(wired.home / ".claude", cwd=wired.repo))
    assert agent.send("GET", f"/api/sessions/{linked.id}/")[0] == 404
