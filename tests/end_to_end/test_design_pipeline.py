"""The real Claude Code, against a scripted model, from an empty folder to a package that is ready to build."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import designs
from tests.support.designs import ADR_PATH, CRITIQUE, PRD, TDD, TDD_PATH, answer, judgement
from tests.support.programs import from_npm
from tests.support.sandbox import COMMAND, wait_for
from tests.support.scripted_model import Call, ScriptedModel, Turn, mcp, shell

# This hook stands in for the person, who says yes whenever Claude Code asks.
_YES = json.dumps({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}})
CONSENT = {"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": f"echo {shlex.quote(_YES)}"}]}]}}


@pytest.fixture
def model(box):
    box.repo = box.root / "greeter"
    box.repo.mkdir()
    designs.name_the_user(box)
    with ScriptedModel() as scripted:
        designs.install_clients(box, scripted)
        box.env["PATH"] += f":{Path(COMMAND).parent}"
        box.ok("init", "--user")
        yield scripted


def start(box, model, skill, wish, turns):
    model.requests.clear()
    model.scripts[wish] = turns
    command = [from_npm("claude"), "-p", f"/{skill} {wish}", "--model", "opus", "--settings", json.dumps(CONSENT)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=box.repo, env=box.env, **streams)


def converse(box, model, skill, wish, turns):
    """One whole session. Gives all that the model had seen by its end."""
    with start(box, model, skill, wish, turns) as session:
        try:
            printed, _ = session.communicate(timeout=120)
        finally:
            session.terminate()
    assert session.returncode == 0, printed
    return next(request.text for request in reversed(model.requests) if request.body.get("tools"))


def run(*arguments):
    return Turn(calls=[shell(shlex.join(["throughline", *arguments]))])


def save(skill, header, reply):
    return Turn(calls=[mcp("throughline", "save_answer", skill=skill, header=header, question="Well?", answer=reply)])


def rewrite(box, path, content):
    file = {"file_path": str(box.repo / path)}
    return [Turn(calls=[Call("Read", file)]), Turn(calls=[Call("Write", file | {"content": content})])]


def merge(box, branch):
    box.git("switch", "-q", "main")
    box.git("merge", "-q", "--no-ff", "-m", f"Merge {branch}", branch)


def ready(box):
    box.ok("sync")
    return [package["id"] for package in box.json("ready")["results"]]


def test_an_empty_folder_becomes_a_ready_package(box, model):
    bootstrap = run("bootstrap", "--language", "python", "--no-add-tools")
    seen = converse(box, model, "bootstrap-project", "Start a greeter.", [bootstrap])
    assert "# Bootstrap a project" in seen
    assert "docs/PRD.md" in box.git("ls-tree", "-r", "--name-only", "main"), seen[-2000:]

    # The interview dies while the model thinks about its third question, and so does the server.
    answers = [save("prd-author", "users", "Night porters"), save("prd-author", "assumption: English", "waived: pilot")]
    with start(box, model, "prd-author", "Ask me about it.", [*answers, Turn(delay=120)]) as session:
        try:
            wait_for(lambda: any("waived: pilot" in request.text for request in model.requests), 60)
            wait_for(lambda: len(box.json("draft", "show", "prd-author")["interview"]) == 2)
        finally:
            session.kill()
    assert session.returncode == -signal.SIGKILL
    box.kill()

    resume = Turn(calls=[mcp("throughline", "get_draft", skill="prd-author")])
    turns = [resume, *rewrite(box, "docs/PRD.md", PRD), run("propose", "prd", "greeter")]
    seen = converse(box, model, "prd-author", "Carry on with it.", turns)
    assert "Night porters" in seen
    assert "- English — waived: pilot" in seen, seen[-2000:]
    assert box.json("draft", "show", "prd-author")["interview"] == []
    merge(box, "docs/prd/greeter")

    revision = box.git("log", "-1", "--format=%h", "--", "docs/PRD.md")
    design = TDD.replace("5dbf968", f"{revision}\nADR constraints: 0001")
    reasons = ["--context", "Scripts read it.", "--decision", "Print plain text.", "--consequences", "No colours."]
    model.scripts[CRITIQUE] = [answer("claude", judgement("block", blocking=True)), answer("claude", judgement())]
    turns = [
        run("design", "brief"),
        save("tdd-author", "output", "Plain text"),
        run("design", "new", "Greeting", "--refs", "FR-1"),
        run("adr", "new", "Plain text", *reasons, "--status", "accepted"),
        *rewrite(box, TDD_PATH, design),
        run("critique", "--author", "claude:opus"),
        run("propose", "design", "greeting"),
        *rewrite(box, TDD_PATH, design.replace("One function", "`greet(name: str) -> str`")),
        run("critique", "--author", "claude:opus"),
        run("propose", "design", "greeting"),
    ]
    seen = converse(box, model, "tdd-author", "Design the greeting.", turns)
    steps = ["Farewell", "greet has no signature", "The critique blocked", "PASS (claude:sonnet)", "Verdict: PASS"]
    assert [step for step in steps if step not in seen] == []
    critics = [request for request in model.requests if CRITIQUE in request.prompts]
    assert {"sonnet" in request.body["model"] for request in critics} == {True}
    assert not any("Design the greeting." in request.text for request in critics)
    proposed = box.git("diff", "--name-only", "main", "docs/design/greeting").split()
    assert proposed == [ADR_PATH, "docs/adr/INDEX.md", TDD_PATH]
    assert ready(box) == []

    merge(box, "docs/design/greeting")

    assert ready(box) == ["TDD-0001"]
    (decision,) = box.json("decision", "list")["results"]
    assert (decision["title"], decision["status"]) == ("Plain text", "ratified")
