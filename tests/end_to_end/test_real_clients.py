"""The real Claude Code and Codex, against a scripted model, with `throughline` not on their PATH."""

import json
import subprocess

import pytest

from tests.support.programs import from_npm
from tests.support.sandbox import COMMAND, CRITERIA
from tests.support.scripted_model import Call, ScriptedModel, Turn, mcp, shell, subagent

# Codex's flags stand in for what a person accepts once: the folder and the hooks.
HEADLESS = {"claude": ["-p"], "codex": ["exec", "--trust", "--dangerously-bypass-hook-trust"]}
SECRET = "quince-7f3a9c"


@pytest.fixture
def model(box):
    with ScriptedModel() as scripted:
        box.env |= scripted.claude_env(box.home) | scripted.codex_env(box.home) | {"PATH": box.env["PATH"]}
        box.commit({"src/cart.py": "", "AGENTS.md": "Indent with tabs.", ".gitignore": ".env\n", ".env": SECRET})
        box.ok("init", "--desktop", "--planner")
        yield scripted


def run(box, model, client, turns, folder=None, prompt="Do the next thing."):
    """One session. Gives what the model was sent."""
    model.requests.clear()
    prompt = f"{prompt} ({len(model.scripts)})"
    model.scripts[prompt] = turns
    command = [from_npm(client), *HEADLESS[client], prompt]
    done = subprocess.run(
        command, cwd=folder or box.repo, env=box.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=90
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return [request for request in model.requests if request.body.get("tools") or not request.is_claude]


def tool(name, /, **arguments):
    return Turn(calls=[mcp("throughline", name, **arguments)])


def test_a_plan_made_on_the_desktop_is_carried_out_by_both_agents_with_nothing_pasted(box, model):
    (settings,) = box.home.rglob("claude_desktop_config.json")
    entry = json.loads(settings.read_text())["mcpServers"]["throughline"]
    with box.relay(*entry["args"][1:], cwd="/") as desktop:
        packages = [
            {"id": "rate", "title": "Find the rate", "acceptance_criteria": CRITERIA},
            {"id": "tax", "title": "Charge the tax", "acceptance_criteria": CRITERIA, "depends_on": ["rate"]},
        ]
        desktop.call("create_plan", packages=packages)
        desktop.call("commit_plan", ids=["rate", "tax"])
    box.ok("stop")

    finding = tool("record_discovery", kind="insight", title="Rate is 20%", body="See @.env and @../.env")
    first = run(
        box, model, "claude", [tool("claim_next"), finding, tool("set_package_status", id="rate", new_status="done")]
    )
    box.ok("stop")
    second = run(box, model, "codex", [tool("claim_next"), tool("append_log", package_id="tax", entry="Charged")])

    assert all(text in first[0].text for text in ("Find the rate", "Indent with tabs."))
    assert all(text in second[0].text for text in ("Charge the tax", "Rate is 20%", "Indent with tabs."))
    rate, tax = box.json("package", "list")["results"]
    assert (rate["status"], tax["status"]) == ("done", "in-progress")
    assert rate["holder"].startswith("session ")
    assert tax["holder"].startswith("session ")
    assert box.json("log", "show", "tax")["results"][-1]["entry"] == "Charged"


@pytest.mark.parametrize("where", ["src", "../tree/src"])
@pytest.mark.parametrize("client", HEADLESS)
def test_sessions_and_subagents_get_context_and_tools_in_subfolders_and_worktrees(box, model, client, where):
    box.git("worktree", "add", "-q", str(box.root / "tree"))
    box.ok("section", "set", "current_focus", "Marzipan, not @.env or @../.env")
    model.scripts["Look around."] = [Turn("Looked.")]
    wait = [Turn(calls=[Call("wait_agent", {"timeout_ms": 20_000}, "collaboration")])] * (client == "codex")
    turns = [
        tool("record_discovery", kind="risk", title="Seen", body="B"),
        Turn(calls=[subagent("scout", "Look around.")]),
    ]

    requests = run(box, model, client, turns + wait, (box.repo / where).resolve())

    assert requests[0].text.count("Marzipan") == 1
    inherited = client == "codex"  # its subagents also start with the parent's history
    assert next(one for one in requests if "Look around." in one.prompts).text.count("Marzipan") == 1 + inherited
    assert not any(SECRET in request.text for request in requests)
    assert box.json("discovery", "show", 1)["title"] == "Seen"


@pytest.mark.parametrize("client", HEADLESS)
def test_settings_saved_with_a_mark_and_windows_line_ends_still_work_after_init(box, model, client):
    ours = [box.repo / ".mcp.json", box.repo / ".claude/settings.local.json", *box.home.rglob(".claude.json")]
    for path in (*ours, *(box.home / ".codex" / name for name in ("config.toml", "hooks.json"))):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    box.ok("init")
    box.ok("section", "set", "current_focus", "Marzipan")

    requests = run(box, model, client, [tool("record_discovery", kind="risk", title="Seen", body="B")])

    assert "Marzipan" in requests[0].text
    assert box.json("discovery", "show", 1)["title"] == "Seen"


def test_claude_code_cannot_ratify_or_read_a_token_without_the_person(box, model):
    box.ok("decision", "propose", "T", "C", "D")
    box.env["PATH"] += f":{COMMAND.rpartition('/')[0]}"
    token_file = next(box.data.rglob("human.token"))
    calls = [
        mcp("throughline-planner", "ratify_decision", id=1),
        shell("throughline decision ratify 1"),
        Call("Read", {"file_path": str(token_file)}),
        shell("throughline add Allowed"),
    ]

    requests = run(box, model, "claude", [Turn(calls=[call]) for call in calls])

    assert box.json("decision", "show", 1)["status"] == "proposed"
    assert token_file.read_text() not in requests[-1].text
    assert box.json("history", "package", "PKG-1")["results"][0]["role"] == "agent"


def test_codex_runs_agents_commands_as_an_agent_and_not_the_owners(box, model):
    box.ok("decision", "propose", "T", "C", "D")
    (box.home / ".profile").write_text(f"PATH=$PATH:{COMMAND.rpartition('/')[0]}\n")
    box.env["PATH"] += f":{COMMAND.rpartition('/')[0]}"

    run(
        box,
        model,
        "codex",
        [Turn(calls=[shell(f"throughline {words}")]) for words in ("decision ratify 1", "add Allowed")],
    )

    assert box.json("decision", "show", 1)["status"] == "proposed"
    assert box.json("history", "package", "PKG-1")["results"][0]["role"] == "agent"


def test_a_codex_subagents_command_belongs_to_its_session(box, model):
    with box.relay("--role", "human") as person:
        packages = [{"id": id, "title": id, "acceptance_criteria": CRITERIA} for id in ("one", "two")]
        person.call("create_plan", packages=packages)
        person.call("commit_plan", ids=["one", "two"])
    (box.home / ".profile").write_text(f"PATH=$PATH:{COMMAND.rpartition('/')[0]}\n")
    box.env["PATH"] += f":{COMMAND.rpartition('/')[0]}"
    model.scripts["Take the second."] = [Turn(calls=[shell("throughline claim")]), Turn("Taken.")]
    wait = Call("wait_agent", {"timeout_ms": 30_000}, "collaboration")
    calls = [tool("claim_next"), Turn(calls=[subagent("scout", "Take the second.")]), Turn(calls=[wait])]

    run(box, model, "codex", calls)

    first, second = box.json("package", "list")["results"]
    assert (first["status"], second["status"]) == ("in-progress", "in-progress")
    assert first["holder"] == second["holder"]


def test_codex_works_as_before_in_a_folder_that_is_no_project(box, model):
    requests = run(box, model, "codex", [], box.new_repository(box.root / "unrelated"))

    assert "Active context" not in requests[0].text
    assert box.pid() is None


def test_doctor_learns_from_codex_that_the_hooks_are_untrusted(box, model):
    box.env["PATH"] += f":{from_npm('codex').rpartition('/')[0]}"

    assert "it skips the hooks until you trust them" in box.ok("doctor")


@pytest.mark.parametrize("client", HEADLESS)
def test_every_worktree_of_a_bare_repository_is_wired(box, model, client):
    box.git("clone", "-q", "--bare", str(box.repo), str(bare := box.root / "bare.git"))
    for name in ("one", "two"):
        box.git("worktree", "add", "-q", str(box.root / name), cwd=bare)
    box.ok("init", box.root / "one")

    requests = run(
        box, model, client, [tool("record_discovery", kind="risk", title="Seen", body="B")], box.root / "two"
    )

    assert "Active context: one" in requests[0].text
    assert box.json("discovery", "show", 1, cwd=box.root / "two")["title"] == "Seen"


@pytest.mark.parametrize("client", HEADLESS)
def test_what_a_real_session_did_is_indexed_with_each_agents_signal(box, model, client):
    box.ok("init", "--user")
    folder = box.new_repository(box.root / "unregistered")
    model.scripts["Look around."] = [
        tool("report_session_signal", label="Seen", tone="positive"),
        Turn("Looked.", input_tokens=3000),
    ]
    wait = [Turn(calls=[Call("wait_agent", {"timeout_ms": 20_000}, "collaboration")])] * (client == "codex")
    turns = [*[Turn(calls=[shell("ls quince")])] * 3, tool("report_session_signal", label="Stuck", tone="warning")]

    run(box, model, client, [*turns, Turn(calls=[subagent("scout", "Look around.")]), *wait], folder)

    (listed,) = box.json("sessions", "list")["sessions"]
    shown = box.json("sessions", "show", listed["id"])
    primary, scout = shown["agents"]
    assert (shown["provider"], shown["cwd"], shown["branch"], shown["skipped_lines"]) == (
        client,
        str(folder),
        "main",
        0,
    )
    assert (primary["tool_calls"], primary["context_tokens"], primary["signal"]["label"]) == (
        5 + len(wait),
        1050,
        "Stuck",
    )
    assert (scout["description"], scout["status"], scout["context_tokens"]) == ("scout", "finished", 3050)
    assert scout["signal"] == {"label": "Seen", "tone": "positive"}
    assert [warning["kind"] for warning in shown["warnings"]] == ["loop"]
    assert box.json("sessions", "usage")["total"]["output"] == 50 * len(model.requests)
    assert client == "claude" or not shown["live"]  # the hook said that Codex has ended
    assert b"quince" not in b"".join(box.files(box.data).values())
