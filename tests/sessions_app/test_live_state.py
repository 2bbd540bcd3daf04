import json
import os
import time
from pathlib import Path

import pytest

from sessions_app import marks
from sessions_app.services import get_session_report
from throughline_site.workspace.housekeeping import tidy_machine


def register(machine, claude, **entry):
    ticks = Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[19] if Path("/proc").exists() else None
    (folder := machine.root / "claude/sessions").mkdir(exist_ok=True)
    entry = {"pid": os.getpid(), "procStart": ticks, "startedAt": time.time() * 1000, "sessionId": claude.id} | entry
    (folder / "1.json").write_text(json.dumps(entry))


@pytest.mark.parametrize(
    ("entry", "live", "status"),
    [
        ({"status": "busy"}, True, "active"),
        ({"status": "shell"}, True, "idle"),
        ({"status": "waiting", "waitingFor": "permission prompt"}, True, "needs_input"),
        ({"status": "busy", "procStart": "1", "startedAt": 1}, False, "idle"),
        ({"status": "busy", "pid": 2**22 + 1}, False, "idle"),
    ],
)
def test_the_registry_is_believed_while_its_process_runs(machine, entry, live, status):
    claude = machine.claude().reply().age()
    register(machine, claude, **entry)

    (listed,) = machine.listed(live=live)

    assert (listed.live, listed.status, machine.show(claude).status) == (live, status, status)


@pytest.mark.parametrize(
    ("seconds", "live", "status"), [(1, True, "active"), (100, True, "warm"), (400, False, "idle")]
)
def test_without_a_registry_the_last_write_decides(machine, seconds, live, status):
    shown = machine.show(machine.codex().age(seconds))

    assert (shown.live, shown.status) == (live, status)


def test_beside_a_registry_an_unregistered_session_soon_ends(machine):
    claude = machine.claude().reply().age(20)
    (machine.root / "claude/sessions").mkdir()

    assert not machine.show(claude).live


def test_an_agent_waits_while_a_descendant_works(machine):
    claude = machine.claude().ask("Agent", prompt="Look", description="Scout").age(100)
    child = claude.subagent("a").prompt("Look").ask("Agent", prompt="Deeper").age(100)
    child.subagent("b").prompt("Deeper").ask("Bash", command="ls")

    agents = [(agent.id, agent.parent, agent.status) for agent in machine.show(claude).agents]

    assert agents == [("primary", None, "waiting"), ("a", "primary", "waiting"), ("b", "a", "active")]


def test_a_hooks_word_holds_until_the_transcript_moves_on(machine):
    codex = machine.codex().age(400)
    marks.write(f"{codex.id}.state.json", {"state": "waiting", "at": time.time() - 9, "pid": 1})
    assert machine.show(codex).waiting_for == "permission"

    assert machine.show(codex.tokens(10)).status == "active"

    marks.note_ended({"session_id": codex.id})
    assert not machine.show(codex).live


def test_a_background_shell_runs_until_the_client_says_that_it_ended(machine):
    claude = machine.claude().ask("Bash", command="serve", description="Serve").answer(backgroundTaskId="b1")
    for number in range(40):
        claude.run(f"ls {number}")
    notice = "<task-notification><task-id>b1</task-id><status>failed</status><summary>exit code 3</summary>"
    claude.prompt(notice).run("cat notes", notice)
    running = machine.show(claude).shells
    assert (len(running), running[0].description, running[0].status) == (30, "Serve", "running")
    assert "running" not in {shell.status for shell in machine.show(claude.age()).shells}

    claude.ask("Bash", command="watch", description="Watch").answer(backgroundTaskId="b2")
    claude.write({"type": "queue-operation", "content": notice.replace("b1", "b2")})

    assert [(shell.status, shell.exit_code) for shell in machine.show(claude).shells[:2]] == [
        ("running", None),
        ("failed", 3),
    ]


def test_activity_shows_the_kind_of_an_input_and_never_its_text(machine):
    claude = machine.claude().prompt([{"type": "text", "text": "secret"}, {"type": "image"}]).edit("/a.py", error=True)

    activity = [(one.tool, one.detail, one.status) for one in machine.show(claude).activity]

    assert activity == [("Edit", "/a.py", "failed"), (None, "Image", "completed"), (None, "Text", "completed")]


def test_timeline_bars_are_rises_in_context_split_by_what_rose(machine):
    claude = machine.claude().reply(input_tokens=100).wait(600)
    claude.reply(input_tokens=20, cache_read_input_tokens=300, output_tokens=100).wait(600).reply(input_tokens=50)

    timeline = machine.show(claude.age()).timeline

    rises = [(bar.rise, bar.parts.input, bar.parts.cache_read, bar.parts.output) for bar in timeline.bars if bar.rise]
    assert (timeline.bucket_seconds, len(timeline.bars), timeline.bars[-1].context) == (60, 21, 50)
    assert rises == [(100, 100, 0, 0), (320, 0, 240, 80)]


def test_the_inventory_is_read_by_its_headers(machine):
    printed = """<local-command-stdout>## Context Usage
| Percentage | Tokens | Category |
|--|--|--|
| 1% | 1.2k | System prompt |
| 1% | ~40 | Skills |
| 9% | 9k | Messages |
### Memory files
| Tokens | Path | Type |
|--|--|--|
| < 20 | C:\\Users\\me\\CLAUDE.md | User |
</local-command-stdout>"""

    inventory = machine.show(
        machine.claude().reply().record("system", subtype="local_command", content=printed)
    ).inventory

    assert inventory.machinery_tokens == 1240
    assert [(row.name, row.tokens, row.detail) for row in inventory.groups[0].rows] == [("CLAUDE.md", 20, "User")]


def test_git_is_read_for_a_live_session_only_and_never_written(machine, box):
    box.commit({"old name.py": "a", "kept.py": "b"})
    box.git("mv", "old name.py", "new name.py")
    (box.repo / "new/deep").mkdir(parents=True)
    (box.repo / "new/deep/ü.py").write_text("")
    os.utime(box.repo / "kept.py", (1, 1))  # would make a plain `git status` rewrite the index
    index = (box.repo / ".git/index").read_bytes()
    codex = machine.codex(cwd=box.repo)

    git = machine.show(codex).git

    assert (git.branch, [(one.status, one.path) for one in git.changes]) == (
        "main",
        [("R ", "new name.py"), ("??", "new/deep/ü.py")],
    )
    assert (box.repo / ".git/index").read_bytes() == index
    assert machine.show(codex.age()).git is None


def test_a_past_sessions_report_is_always_the_same_and_keeps_titles_as_text(machine):
    claude = (
        machine.claude()
        .run("ls")
        .run("ls")
        .run("ls")
        .write({"type": "custom-title", "customTitle": "<b>@.env [a](b)"})
        .age()
    )
    machine.index()

    first, second = (get_session_report(machine.owner, claude.id).markdown for _ in "ab")

    assert first == second
    assert first.startswith("# Retrospective: \\<b>\\@.env \\[a](b)")
    assert "| primary | Bash | 3 |" in first
    assert "Plan limits" not in first
    os.utime(claude.path)
    machine.index()
    assert "Plan limits" in get_session_report(machine.owner, claude.id).markdown


def test_a_plan_is_in_order_with_dependencies_from_either_side(machine):
    claude = machine.claude().reply()
    (folder := machine.root / "claude/tasks" / claude.id).mkdir(parents=True)
    tasks = {"10": {"blockedBy": ["2"]}, "2": {"status": "completed"}, "9": {"status": "odd", "blocks": ["10"]}}
    for id, task in tasks.items():
        (folder / f"{id}.json").write_text(json.dumps({"subject": f"Step {id}"} | task))

    plan = [(item.id, item.status, item.blocked_by) for item in machine.show(claude).plan]

    assert plan == [("2", "completed", []), ("9", "pending", []), ("10", "pending", ["2", "9"])]


def test_a_parent_goes_on_waiting_while_its_subagent_writes(machine):
    parent = machine.codex().age(20)
    mark = {"state": "waiting", "at": time.time() - 9, "pid": 1, "transcript": str(parent.path)}
    marks.write(f"{parent.id}.state.json", mark)

    machine.codex(parent_thread_id=parent.id).tokens(10)

    assert machine.show(parent).status == "needs_input"


def test_a_shell_that_was_never_answered_has_stopped_once_the_person_speaks_again(machine):
    claude = machine.claude().ask("Bash", command="hang").prompt()

    assert machine.show(claude).shells[0].status == "stopped"


def test_the_status_lines_note_of_a_session_goes_after_a_month(machine):
    for id in ("old", "new"):
        marks.note_status_line({"session_id": id, "context_window": {"context_window_size": 1000}})
    os.utime(marks.folder() / "old.status.json", (time.time() - 31 * 86_400,) * 2)

    tidy_machine(0)

    assert (marks.window_of("old"), marks.window_of("new")) == (None, 1000)
