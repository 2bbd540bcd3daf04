import codecs
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sandbox import text_of, wait_for
from throughline_site import __version__

MARKER = "docs/.throughline-bootstrap.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
USER_FILES = {
    "AGENTS.md": "Use tabs.\n",
    ".gitignore": "node_modules/\r\n*.log",
    ".mcp.json": codecs.BOM_UTF8 + b'{\r\n\t"mcpServers": {"mine": {"command": "m\\u00e9", "args": ["-q"]}}\r\n}\r\n',
}


def test_a_second_run_changes_no_byte_and_undo_restores_every_one(box):
    box.commit(USER_FILES)
    (box.home / ".codex").mkdir()
    (box.home / ".codex/config.toml").write_text('# Mine\nmodel = "o"\n')
    (box.home / ".claude.json").write_text("{}\n")
    before = box.files()

    box.ok("init", "--desktop", "--planner")
    wired = box.files()
    assert "Nothing changed" in box.ok("init")
    assert box.files() == wired
    assert set(json.loads(wired[box.repo / ".mcp.json"])["mcpServers"]) == {"mine", "throughline"}
    assert wired[box.repo / ".gitignore"].count(b"\n") == wired[box.repo / ".gitignore"].count(b"\r\n")

    box.ok("init", "--undo")
    assert box.files() == before


def test_records_outlive_an_undo(wired):
    wired.ok("add", "Keep me")
    wired.ok("init", "--undo")
    assert "throughline init" in wired.run("context").stderr

    wired.ok("init")

    assert "Keep me" in (wired.repo / ".docs/state.md").read_text()


def test_undoing_one_project_leaves_codex_wired_for_another(wired):
    other = wired.new_repository(wired.root / "other")
    wired.ok("init", other, "--desktop")
    wired.ok("init", "--desktop")

    wired.ok("init", "--undo")

    assert "throughline" in (wired.home / ".codex/config.toml").read_text()
    (desktop,) = wired.home.rglob("claude_desktop_config.json")
    (server,) = json.loads(desktop.read_text())["mcpServers"].values()
    assert server["args"] == ["mcp", "--project", str(other), "--role", "human"]


def test_a_dry_run_shows_the_changes_and_makes_none(box):
    before = box.files()

    shown = box.ok("init", "--dry-run")

    assert '+      "command": "throughline"' in shown
    assert box.files() == before
    assert not box.data.exists()


def test_what_git_would_commit_holds_no_path_or_token_and_hides_no_agents_file(wired):
    added = wired.git("ls-files", "--others", "--exclude-standard").splitlines()

    assert set(added) == {".gitignore", ".mcp.json", MARKER}
    for name in added:
        assert not any(part in (wired.repo / name).read_text() for part in (str(wired.root), sys.prefix, "tl_"))
    assert not list(wired.repo.rglob("CLAUDE*.md"))


def test_local_leaves_git_with_nothing_to_report(box):
    box.commit(USER_FILES)

    box.ok("init", "--local")
    box.ok("init")

    assert box.git("status", "--porcelain") == ""
    assert "Active context" in box.hook()


@pytest.mark.parametrize("content", ['{"mcpServers": {} // mine\n}', "[]", '{"mcpServers": []}', b"\xff\xfe{\x00}\x00"])
def test_a_file_that_cannot_be_parsed_is_left_alone_and_named(box, content):
    box.commit({".mcp.json": content})

    printed = box.ok("init")

    assert f"left alone  {box.repo / '.mcp.json'}" in printed
    assert ".mcp.json" not in box.git("status", "--porcelain")
    assert box.run("doctor").returncode == 1


def test_tracked_local_settings_get_no_path_of_this_machine(box):
    box.commit({LOCAL_SETTINGS: "{}"})

    assert "git tracks it" in box.ok("init")
    assert (box.repo / LOCAL_SETTINGS).read_text() == "{}"


def test_a_link_out_of_the_repository_is_not_written_through(box):
    (target := box.home / ".profile").write_text("mine\n")
    (box.repo / ".gitignore").symlink_to(target)

    assert "link out of the repository" in box.ok("init")
    assert target.read_text() == "mine\n"


def test_agents_are_allowed_their_own_tools_and_commands_and_the_rest_asks(box):
    box.ok("init", "--planner")

    rules = json.loads((box.repo / LOCAL_SETTINGS).read_text())["permissions"]

    assert {"mcp__throughline__claim_next", "Bash(throughline search:*)"} <= set(rules["allow"])
    asked = {"mcp__throughline-planner", "Bash(throughline token:*)", "Bash(throughline decision ratify:*)"}
    assert asked | {f"Read(/{box.data}/**)"} <= set(rules["ask"])
    assert not [rule for rule in rules["allow"] if "commit" in rule or "ratify" in rule]


def test_worktrees_and_subfolders_are_one_project_and_a_nested_repository_is_not(wired):
    wired.ok("add", "Shared")
    wired.git("worktree", "add", "-q", str(wired.root / "tree"))
    (deep := wired.root / "tree/src").mkdir()
    nested = wired.new_repository(wired.repo / "vendor")

    assert "Nothing changed" in wired.ok("init", cwd=deep)
    assert "Shared" in wired.ok("package", "list", cwd=deep)
    assert wired.hook(nested) == ""


def test_a_moved_repository_gets_its_records_back(wired):
    wired.ok("add", "Keep me")
    moved = wired.repo.rename(wired.root / "moved")
    assert "--project" in wired.run("doctor", cwd=moved).stdout

    assert "brings its records here" in wired.ok("init", cwd=moved)
    wired.ok("init", "--project", wired.repo.name, cwd=moved)

    assert "Keep me" in (moved / ".docs/state.md").read_text()
    wired.ok("doctor", cwd=moved)


def test_a_home_inside_the_repository_is_refused(box):
    done = box.run("init", THROUGHLINE_HOME=str(box.repo / "data"))

    assert (done.returncode, box.git("status", "--porcelain")) == (2, "")
    assert "THROUGHLINE_HOME" in done.stderr


@pytest.mark.parametrize("marker", ["committed", "this machine's"])
def test_after_an_upgrade_either_marker_has_the_hook_wire_again(wired, marker):
    path = wired.repo / MARKER if marker == "committed" else next(wired.data.rglob("local.json"))
    path.write_text(path.read_text().replace(__version__, "0.0.1"))
    (wired.repo / ".mcp.json").unlink()

    assert "Active context" in wired.hook()

    assert (wired.repo / ".mcp.json").exists()
    assert __version__ in path.read_text()


def test_a_later_versions_marker_is_left_as_it_is(box):
    box.commit({MARKER: '{"schema": 1, "plugin_version_applied": "3.2.0"}'})

    box.ok("init")
    box.ok("init", "--undo")

    assert box.git("status", "--porcelain") == ""


def test_manage_py_has_the_same_commands(box):
    manage = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]
    for arguments in (["bootstrap_project", str(box.repo)], ["add", "By manage"], ["check"]):
        subprocess.run([*manage, *arguments], cwd=box.repo, env=box.env, check=True, capture_output=True)

    assert "By manage" in box.ok("package", "list")


def test_undo_leaves_what_a_teammate_or_the_user_had_put_in(wired):
    wired.commit({})
    wired.git("clone", "-q", str(wired.repo), str(clone := wired.root / "clone"))
    (clone / ".claude").mkdir()
    (clone / LOCAL_SETTINGS).write_text(
        '{"permissions": {"allow": ["Bash(throughline search:*)"]}, "hooks": {"SessionStart": [{"hooks": true}]}}'
    )
    before = wired.files(clone)

    wired.ok("init", clone)
    wired.ok("init", "--undo", clone)

    assert wired.files(clone) == before


def test_mixed_line_ends_a_files_mode_and_a_line_inside_our_block_are_kept(box):
    box.commit({".gitignore": "a\r\nb\n"})
    (ignore := box.repo / ".gitignore").chmod(0o664)
    box.ok("init")
    ignore.write_bytes(ignore.read_bytes().replace(b"/.docs/\n", b"/.docs/\n.env\n"))

    box.ok("init")
    box.ok("init", "--undo")

    assert (ignore.read_bytes(), ignore.stat().st_mode & 0o777) == (b"a\r\nb\n.env\n", 0o664)


def test_a_deleted_repository_can_be_let_go(wired):
    wired.ok("init", gone := wired.new_repository(wired.root / "gone"))
    shutil.rmtree(gone)
    assert f"init --undo {gone}" in wired.run("doctor").stdout

    wired.ok("init", "--undo", gone)

    wired.ok("doctor")
    assert not gone.exists()
    assert str(gone) not in (wired.home / ".claude.json").read_text()


def test_a_tracked_file_is_never_rendered_over(box):
    box.commit({".docs/state.md": "Mine"})

    box.ok("init", "--local")

    assert box.git("status", "--porcelain") == ""
    assert "git tracks" in box.run("doctor").stdout


def test_a_project_keeps_the_folder_that_it_was_set_up_with(box):
    box.serve()
    box.ok("init", THROUGHLINE_DOCS_DIR="gen")

    box.ok("add", "Hello")

    wait_for(lambda: "Hello" in text_of(box.repo / "gen/state.md"))
    assert not (box.repo / ".docs").exists()
    box.ok("doctor")
