import json

import pytest


def test_the_same_call_with_the_same_result_is_a_loop_whatever_the_timings(machine):
    claude = machine.claude()
    for number, took in enumerate(["0.41s", "38 ms", "1.2s", "1m 3s"]):
        claude.ask("Bash", description=f"Try {number}", command="pytest").answer(f"1 failed in {took}").run(
            f"cat {number}"
        )

    shown = machine.show(claude)

    assert [(warning.kind, warning.count) for warning in shown.warnings] == [("loop", 4)]
    assert shown.flow_score == 100 - 4 * 3


@pytest.mark.parametrize(
    ("between", "is_loop"),
    [
        (lambda claude: claude.edit("/a.py"), False),
        (lambda claude: claude.prompt(), False),
        (lambda claude: claude.run("pytest", "2 failed"), False),
        (lambda claude: [claude.run(f"cat {number}") for number in range(18)], False),
        (lambda claude: [claude.run(f"cat {number}") for number in range(17)], True),
        (lambda claude: claude.edit("/a.py", error=True), True),
        (lambda claude: claude.prompt(isMeta=True), True),
    ],
)
def test_what_breaks_a_loop(machine, between, is_loop):
    claude = machine.claude().run("pytest", "1 failed").run("pytest", "1 failed")
    between(claude)

    assert machine.warnings(claude.run("pytest", "1 failed")) == ["loop"] * is_loop


def test_waiting_is_no_loop(machine):
    claude, codex = machine.claude(), machine.codex()
    for _ in range(4):
        claude.run("sleep 5").ask("TaskOutput", task_id="a").answer()
        codex.custom(
            "exec", 'await tools.write_stdin({session_id: 1}); await tools.exec_command({cmd: "sleep 2"})', "ok"
        )

    assert machine.warnings(claude) == machine.warnings(codex) == []


def test_a_script_that_repeats_is_a_loop_whatever_its_chunk_ids(machine):
    codex = machine.codex()
    for number in range(3):
        blocks = [
            f"Script completed\nWall time 0.{number} seconds\n",
            f'{{"chunk_id":"c{number}","wall_time_seconds":0.{number},"output":"no"}}',
        ]
        codex.custom("exec", "text(await tools.exec_command({cmd: 'make'}))", [{"text": text} for text in blocks])

    assert machine.warnings(codex) == ["loop"]


@pytest.mark.parametrize(("old", "seconds", "overlaps"), [("a", 0, True), ("other", 0, False), ("a", 31, False)])
def test_an_overlap_needs_the_same_lines_at_the_same_time(machine, old, seconds, overlaps):
    claude = machine.claude().edit("src/../cart.py", "a")
    claude.subagent("helper").wait(seconds).edit("/home/dev/shop/cart.py", old)

    assert machine.warnings(claude) == ["overlap"] * overlaps


@pytest.mark.parametrize(
    ("output", "collides"),
    [
        ("Exit code: 0\nOutput:\nProcess exited with code 1", True),
        ("Exit code: 1\nOutput:\nNo.", False),
        ("apply_patch verification failed: no such lines", False),
        ([{"text": "apply_patch verification failed"}], False),
        ('{"output":"No.","metadata":{"exit_code":1,"duration_seconds":0.1}}', False),
    ],
)
def test_only_edits_that_succeeded_collide_and_both_sessions_warn(machine, output, collides):
    claude = machine.claude().edit("/home/dev/shop/cart.py").wait(60).reply()
    codex = machine.codex().patch("cart.py", output)

    assert machine.warnings(claude) == machine.warnings(codex) == ["collision"] * collides


def test_a_full_window_warns_only_while_the_session_is_live(machine):
    codex = machine.codex().tokens(90_000)

    assert machine.warnings(codex) == ["context"]
    assert machine.warnings(codex.age()) == []


@pytest.mark.parametrize("trigger", ["auto", "manual"])
def test_only_an_automatic_compaction_warns(machine, trigger):
    claude = machine.claude().reply().record("system", subtype="compact_boundary", compactMetadata={"trigger": trigger})

    assert machine.warnings(claude) == ["compaction"] * (trigger == "auto")


@pytest.mark.parametrize("command", [["apply_patch", "{}"], ["bash", "-lc", "apply_patch <<'EOF'\n{}\nEOF"]])
def test_a_patch_sent_through_the_shell_is_an_edit(machine, command):
    claude, codex = machine.claude().edit("/home/dev/shop/src/cart.py").wait(60).reply(), machine.codex()
    patch = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"
    arguments = {"command": [word.format(patch) for word in command], "workdir": "src"}

    codex.add("response_item", type="function_call", name="shell", arguments=json.dumps(arguments), call_id="c1")
    assert machine.warnings(claude) == []  # it may yet be refused

    codex.add("response_item", type="function_call_output", call_id="c1", output="Exit code: 0")
    assert machine.warnings(claude) == ["collision"]


def test_a_window_smaller_than_the_context_is_not_believed(machine):
    inventory = "## Context Usage\n**Tokens:** 9k / 200k\n| Category | Tokens |\n|-|-|\n| Skills | 1k |"
    claude = machine.claude().prompt(inventory, isMeta=True).reply(model="claude-opus-4-7", input_tokens=400_000)

    assert machine.warnings(claude) == []


def test_a_long_row_of_numbers_is_compared_like_any_text(machine):
    claude, row = machine.claude(), ",".join(map(str, range(200_000)))

    assert machine.warnings(claude.run("cat", row).run("cat", row).run("cat", row)) == ["loop"]


def test_an_edit_that_was_never_answered_collides_with_nothing(machine):
    codex, claude = machine.codex().patch("cart.py").wait(60).tokens(1), machine.claude()

    claude.ask("Edit", file_path="/home/dev/shop/cart.py", old_string="a", new_string="b")
    assert machine.warnings(codex) == []

    claude.answer()
    assert machine.warnings(codex) == ["collision"]
