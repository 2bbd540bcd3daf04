"""The real Claude Code and Codex see the six commands, and hear from the hook that follows an edit."""

import sys
from pathlib import Path

import pytest

from tests.end_to_end.test_real_clients import HEADLESS, model, run  # noqa: F401
from tests.support.scripted_model import Call, Turn, code_mode
from throughline_site.workspace.playbooks import NAMES

IN_THE_TEXT = "Be a sceptic, not a scribe."


@pytest.mark.parametrize(("client", "typed"), [("claude", "/prd-author"), ("codex", "$prd-author")])
def test_the_skills_are_listed_and_load_when_named_also_in_a_worktree(box, model, client, typed):  # noqa: F811
    box.git("worktree", "add", "-q", str(tree := box.root / "tree"))

    listed = run(box, model, client, [], tree)[0].text
    loaded = run(box, model, client, [], tree, prompt=typed)[0].text

    assert [name for name in NAMES if name not in listed] == []
    assert (IN_THE_TEXT in listed, IN_THE_TEXT in loaded) == (False, True)


def test_claude_code_loads_a_command_as_an_mcp_prompt(box, model):  # noqa: F811
    assert IN_THE_TEXT in run(box, model, "claude", [], prompt="/mcp__throughline__prd-author")[0].text


@pytest.mark.parametrize("client", HEADLESS)
def test_an_edit_is_formatted_and_its_error_reaches_the_model(box, model, client):  # noqa: F811
    box.commit({"ruff.toml": ""})
    (box.home / ".claude/settings.json").write_text('{"permissions": {"defaultMode": "acceptEdits"}}')
    box.env["PATH"] += f":{Path(sys.executable).parent}"
    box.ok("init", "--format-on-edit")
    edits = {
        "claude": Call("Write", {"file_path": str(box.repo / "tax.py"), "content": "import os\nrate=1\n"}),
        "codex": code_mode("apply_patch", "*** Begin Patch\n*** Add File: tax.py\n+import os\n+rate=1\n*** End Patch"),
    }

    requests = run(box, model, client, [Turn(calls=[edits[client]])])

    assert "rate = 1" in (box.repo / "tax.py").read_text()
    assert "F401" in requests[-1].text
