"""With the real clients: decisions arrive with their files, sessions hear of each other, and claims follow sessions."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.doors.test_guidance import commit, govern
from tests.end_to_end.test_real_clients import HEADLESS, model, run, tool  # noqa: F401
from tests.support.programs import from_npm
from tests.support.sandbox import wait_for
from tests.support.scripted_model import Call, Turn, code_mode, shell, subagent


@contextmanager
def open_claude(box, scripted):
    """One Claude Code process that stays, as it does in a terminal. Gives a way to prompt it."""
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command = [from_npm("claude"), "-p", *streams, "--permission-mode", "acceptEdits"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=box.repo, env=box.env, stdin=pipe, stdout=pipe, text=True) as claude:

        def say(prompt, *turns):
            scripted.requests.clear()
            scripted.scripts |= {prompt: turns} if turns else {}
            print(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}), file=claude.stdin)
            claude.stdin.flush()
            session = next(one for one in map(json.loads, claude.stdout) if one["type"] == "result")["session_id"]
            return session, [request.text for request in scripted.requests if request.body.get("tools")]

        yield say
        claude.communicate(timeout=60)


def resume(box, client, session, prompt):
    command = [from_npm(client), *HEADLESS[client], "--resume" if client == "claude" else "resume", session, prompt]
    subprocess.run(command, cwd=box.repo, env=box.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def is_stale(box):
    return "Stale claim" in box.browser().send("GET", "/")[1]


def test_a_decision_reaches_each_model_with_its_file_and_the_two_clients_hear_of_their_collision(box, model):  # noqa: F811
    box.commit({"src/cart.py": "total = 1\nrate = 1\n"})
    box.serve()
    human, cart = box.client("human"), str(box.repo / "src/cart.py")
    commit(human, "cart", "src/cart.py")
    read = Turn(calls=[Call("Read", {"file_path": cart})])
    edit = Turn(calls=[Call("Edit", {"file_path": cart, "old_string": "total = 1", "new_string": "total = 2"})])
    stray = Turn(calls=[Call("Write", {"file_path": str(box.repo / "web.py"), "content": "x = 1\n"})])
    patch = "*** Begin Patch\n*** Update File: src/cart.py\n@@\n-rate = 1\n+rate = 2\n*** End Patch"
    codex_turns = [Turn(calls=[shell("sed -n 1,9p src/cart.py")]), Turn(calls=[code_mode("apply_patch", patch)])]

    with open_claude(box, model) as say:
        session, _ = say("Take a package.", tool("claim_next"))
        govern(human, "Money is whole cents", "src/*.py", text="Never use a float.")
        wait_for(lambda: "Never use" in next(box.data.rglob("guide.json")).read_text())  # in case the server is slow
        _, claude = say("Work on it.", read, edit, stray)
        codex = [request.text for request in run(box, model, "codex", codex_turns)]
        say("Still there?")  # so that the two transcripts overlap in time

    assert [text.count("Never use a float.") for text in claude] == [0, 1, 1, 1]
    assert ["Drift: `web.py`" in text for text in claude] == [False, False, False, True]
    assert [text.count("govern `src/cart.py`") for text in codex] == [0, 1, 1]
    assert [text.count(f"another live session ({session}) edited `src/cart.py`") for text in codex] == [0, 1, 1]
    assert f"a package that session {session} has in progress" in codex[1]
    assert (box.repo / "src/cart.py").read_text() == "total = 2\nrate = 2\n"
    box.ok("stop")  # so that the command reads the transcripts to their ends itself
    warnings = box.json("sessions", "show", session)["warnings"]
    assert sorted(warning["kind"] for warning in warnings) == ["collision", "drift"]


def test_calls_follow_claude_code_through_clear_and_continue(box, model):  # noqa: F811
    box.serve()
    commit(box.client("human"), "cart", "src")

    with open_claude(box, model) as say:
        first, _ = say("Begin.", tool("claim_next"), tool("append_log", package_id="cart", entry="Half done"))
        assert not is_stale(box)
        say("/clear")
        assert is_stale(box)
        second, sent = say("Go on.", tool("append_log", package_id="cart", entry="Going on"))
        assert not is_stale(box)

    assert all(words in sent[0] for words in ("claimed it here has ended", "Half done"))
    assert (first != second, is_stale(box)) == (True, True)
    model.scripts["Finish it."] = [tool("set_package_status", id="cart", new_status="done")]
    command = [from_npm("claude"), "-p", "--continue", "Finish it."]
    subprocess.run(command, cwd=box.repo, env=box.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    changes = box.json("history", "package", "cart")["results"]
    assert [change["session"] for change in changes[2:]] == [first, second, second]


@pytest.mark.parametrize("client", HEADLESS)
def test_a_subagents_claim_is_its_sessions_which_is_live_again_once_resumed(box, model, client):  # noqa: F811
    box.serve()
    commit(box.client("human"), "cart", "src")
    model.scripts["Take one."] = [tool("claim_next")]
    wait = [Turn(calls=[Call("wait_agent", {"timeout_ms": 20_000}, "collaboration")])] * (client == "codex")
    run(box, model, client, [Turn(calls=[subagent("scout", "Take one.")]), *wait])
    (session,) = wait_for(lambda: box.json("sessions", "list")["sessions"])
    assert (box.json("package", "show", "cart")["holder"], is_stale(box)) == (f"session {session['id']}", True)

    seen = []
    model.scripts["Back again."] = [Turn(calls=[lambda request: seen.append(is_stale(box)) or shell("true")(request)])]
    resume(box, client, session["id"], "Back again.")

    assert seen == [False]
    assert "This session holds it" in model.requests[-1].text


@pytest.mark.parametrize("client", HEADLESS)
def test_a_builds_outcome_comes_with_the_next_prompt(box, model, client):  # noqa: F811
    box.serve()
    commit(box.client("human"), "cart", "src")
    run(box, model, client, [tool("claim_next")])
    session = box.json("package", "show", "cart")["holder"].split()[1]
    made = f"Run.objects.create(project_id=1, key='r1', state='done', session='{session}')"
    manage = [sys.executable, Path(__file__).parents[2] / "manage.py", "shell", "-c", made]
    subprocess.run(manage, env=box.env, capture_output=True, check=True)

    resume(box, client, session, "Any news?")

    assert model.requests[-1].text.count("The build that this conversation started") == 1
