import json
import re

import click
import pytest

from tests.support.sandbox import Refused
from throughline_site.doors.cli.root import root
from throughline_site.workspace.playbooks import NAMES, playbooks


@pytest.mark.parametrize("name", NAMES)
def test_every_command_and_option_that_a_text_names_exists(name):
    lines = re.findall(r"(?:`|\n {4,})throughline ([a-z][^`\n]*)", playbooks()[name].text)
    assert lines
    for line in lines:
        command, words = root(), line.split()
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        options = {option for param in command.params for option in (*param.opts, *param.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_http_and_the_relay_serve_the_same_prompts(served):
    http = served.client("agent")
    with served.relay() as relay:
        assert relay.rpc("prompts/list") == http.rpc("prompts/list")
        assert [prompt["name"] for prompt in http.rpc("prompts/list")["prompts"]] == list(NAMES)
        for name in NAMES:
            got = relay.rpc("prompts/get", name=name)
            assert got == http.rpc("prompts/get", name=name)
            assert got["messages"][0]["content"]["text"] == playbooks()[name].text
        for door in (relay, http):
            asked = door.rpc("prompts/get", name="adr-new", arguments={"request": "Money is {cents}"})
            assert asked["messages"][0]["content"]["text"].endswith("request\n\nMoney is {cents}\n")
        unknown = relay.exchange({"jsonrpc": "2.0", "id": 1, "method": "prompts/get", "params": {"name": "../x"}})
    assert unknown["error"]["code"] == -32602
    with pytest.raises(Refused, match="no prompt"):
        http.rpc("prompts/get", name="ground-rules")
    with pytest.raises(Refused, match="one argument, `request`"):
        http.rpc("prompts/get", name="adr-new", arguments={"topic": "Money"})


@pytest.mark.parametrize("option", ["--local", "--user"])
def test_skills_are_installed_for_both_clients_outside_the_repository(box, option):
    box.ok("init", option)

    for client in (".claude", ".codex"):
        assert {path.parent.name for path in box.home.glob(f"{client}/skills/*/SKILL.md")} == set(NAMES)
    assert box.git("status", "--porcelain") == ""
    box.ok("init", option, "--undo")
    assert not list(box.home.glob(".*/skills/*"))


def test_a_users_own_skill_is_kept_and_an_outdated_one_of_ours_is_replaced(wired):
    own, ours = (wired.home / f".claude/skills/{name}/SKILL.md" for name in ("adr-new", "prd-author"))
    current = ours.read_text()
    own.write_text("Mine")
    ours.write_text(current[:400])

    assert f"kept  {own}" in wired.ok("init")
    assert ours.read_text() == current
    assert "your own skill" in wired.ok("doctor")
    wired.ok("init", "--undo")
    assert (own.read_text(), ours.exists()) == ("Mine", False)


def test_agents_write_documents_unasked_but_ask_to_install_or_propose(wired):
    rules = json.loads((wired.repo / ".claude/settings.local.json").read_text())["permissions"]

    assert {f"Bash(throughline {words}:*)" for words in ("lint", "adr new", "design new")} <= set(rules["allow"])
    assert {f"Bash(throughline {words}:*)" for words in ("bootstrap", "propose prd")} <= set(rules["ask"])
