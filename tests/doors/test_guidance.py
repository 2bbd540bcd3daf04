import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.sandbox import CRITERIA, Sandbox, wait_for
from throughline_site.doors.hooks.touches import touches_in

COMMANDS = {
    "cat a.py": "a.py read",
    "sed -n '1,9p' a.py | head -3; rg -n x 'b c.py'": "a.py read, b c.py read",
    "cd sub && LANG=C /bin/cat d.py": "sub/d.py read",
    "cd gone && cat a.py": "a.py read",
    "# it's short\ncat a.py": "a.py read",
    "bash -lc 'cd sub; head d.py'": "sub/d.py read",
    "git diff -- a.py": "a.py read",
    "wc -l <a.py\ntail sub/*.py": "a.py read, sub/d.py read",
    "cat a.py; sed -i s/x/y/ a.py": "a.py written",
    "cat > a.py <<'EOF'\nit's\ncat sub/d.py\nEOF\nhead b\\ c.py": "a.py written, b c.py read",
    'cat a.py; echo "open': "a.py read",
    "apply_patch <<E\n*** Begin Patch\n*** Delete File: old.py\r\n*** End Patch\nE": "old.py edited",
    "pytest a.py && echo cat a.py && rg x sub && cat missing.py": "",
    f"cat {'x' * 9000} \0 ~ ''": "",
}


@pytest.mark.parametrize("command", COMMANDS, ids=range(len(COMMANDS)))
def test_the_files_of_a_shell_command(tmp_path, command):
    (tmp_path / "sub").mkdir()
    for name in ("a.py", "b c.py", "sub/d.py"):
        (tmp_path / name).touch()

    found = touches_in({"cwd": str(tmp_path), "tool_name": "Bash", "tool_input": {"command": command}})

    assert ", ".join(f"{path.relative_to(tmp_path)} {how}" for path, how in found.items()) == COMMANDS[command]


def said(box, name, **event):
    done = box.run("hook", name, stdin=json.dumps({"cwd": str(box.repo)} | event))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def touch(box, session, path, tool="Read", **event):
    key = "notebook_path" if tool == "NotebookEdit" else "file_path"
    return said(box, "after-tool", session_id=session, tool_name=tool, tool_input={key: str(path)}, **event)


def govern(human, title, *paths, text="Use integers"):
    made = human.call("propose_decision", title=title, context="C", decision=text, paths_glob=paths)
    human.call("ratify_decision", id=made["id"])


def commit(human, id, *paths):
    human.call("create_package", id=id, title=f"Work on {id}", acceptance_criteria=CRITERIA, paths_glob=paths)
    human.call("commit_package", id=id)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("shop").resolve()) as box:
        box.env["THROUGHLINE_DEBOUNCE_MS"] = "60000"  # so that no render has the answer
        box.ok("init")
        box.git("worktree", "add", "-q", str(box.root / "tree"))
        box.serve()
        box.human = box.client("human")
        box.human.send("GET", "/api/guide/")  # the first request loads the REST door
        yield box


def test_decisions_in_any_script_fit_the_bytes_that_codex_takes(shop):
    for number in range(12):
        govern(shop.human, f"Rule {number}", "wide/**", text="金額は整数で持つ。" * 40)

    told = touch(shop, "wide", shop.repo / "wide/a.py")

    assert len(told.encode()) < 8500
    assert all(f"Rule {number}" in told for number in range(12))


def test_a_decision_is_told_once_to_each_context_and_again_after_compaction(shop):
    govern(shop.human, "Cents", "money/**")
    shop.human.call("propose_decision", title="Mere idea", context="C", decision="D", paths_glob=["money/**"])

    first = touch(shop, "a", "money/a.py")

    assert ("Cents" in first, "Use integers" in first, "Mere idea" in first) == (True, True, False)
    assert touch(shop, "a", "money/b.py") == touch(shop, "b", "other.py") == touch(shop, "b", "../money/a.py") == ""
    assert "Cents" in touch(shop, "a", "money/a.py", agent_id="scout")
    assert "Cents" in touch(shop, "b", shop.root / "tree/money/a.ipynb", "NotebookEdit")
    for source, is_told in (("resume", False), ("compact", True)):
        said(shop, "session-start", session_id="a", source=source)
        assert ("Cents" in touch(shop, "a", "money/a.py")) == is_told


def test_parallel_reads_hear_it_once_between_them(shop):
    govern(shop.human, "Parallel", "parallel")

    with ThreadPoolExecutor(4) as pool:
        wait_for(lambda: touch(shop, "warm", "parallel/a.py"))  # until the hook has its copy, however busy the server
        answers = list(pool.map(lambda number: touch(shop, "p", f"parallel/{number}.py"), range(4)))

    assert sum("Parallel" in answer for answer in answers) == 1


def test_more_decisions_than_fit_come_with_the_next_touches(shop):
    for number in range(40):
        govern(shop.human, f"Rule {number}: {'t' * 150}", "many", text="x" * 2000)

    answers = [touch(shop, "m", "many/a.py") for _ in range(6)]

    assert max(map(len, answers)) < 6000
    assert "more govern" in answers[0]
    assert ["".join(answers).count(f"Rule {number}:") for number in range(40)] == [1] * 40


def test_another_sessions_edit_and_package_are_told_while_its_relay_runs_and_drift_once(shop):
    commit(shop.human, "cart", "cart")
    with shop.relay(CLAUDE_CODE_SESSION_ID="holder") as relay:
        relay.call("set_package_status", id="cart", new_status="in-progress")
        (shop.repo / ".gitignore").write_text("*.log\n")
        quiet = [("cart/a.py", "Edit"), ("tests/test_cart.py", "Write"), ("web.py", "Read"), ("out.log", "Write")]
        assert [touch(shop, "holder", *one) for one in quiet] == [""] * 4
        assert ["Drift" in touch(shop, "holder", name, "Edit") for name in ("web.py", "api.py")] == [True, False]

        here, elsewhere = touch(shop, "x", "cart/a.py"), touch(shop, "y", shop.root / "tree/cart/a.py")

        assert ("Collision" in here, "Work on cart" in here, touch(shop, "x", "cart/a.py")) == (True, True, "")
        assert ("Collision" in elsewhere, "in another worktree" in elsewhere) == (False, True)
        assert "still running" in said(shop, "session-start", session_id="x")
    assert touch(shop, "z", "cart/a.py") == ""


def test_everything_is_told_with_the_server_frozen_or_down(wired):
    wired.serve()
    human = wired.client("human")
    govern(human, "Cents", "money")
    commit(human, "tax", "money/tax.py")
    with wired.relay(CLAUDE_CODE_SESSION_ID="first") as relay:
        relay.call("claim_next")
        relay.call("append_log", package_id="tax", entry="Half done")
    from_server = said(wired, "session-start", session_id="second")
    wired.ok("render")

    wired.server.send_signal(signal.SIGSTOP)
    assert "Cents" in touch(wired, "frozen", "money/a.py")
    wired.kill()

    assert "Cents" in touch(wired, "down", "money/a.py")
    assert all(words in from_server for words in ("has ended", "Half done", "Cents"))
    assert said(wired, "session-start", session_id="second") == from_server
    assert "This session holds it" in said(wired, "subagent-start", session_id="first", agent_id="scout")
