import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.designs import ADR, ADR_PATH
from tests.support.sandbox import COMMAND
from throughline_site import __version__

MARKER = "docs/.throughline-bootstrap.json"
SCAFFOLD = {"docs/PRD.md", "docs/README.md", "docs/adr/INDEX.md", "docs/tdd/.gitkeep", "throughline.toml"}
# Stands in for the registry: it records what was asked for, and runs the tools that these tests run with.
UV = f"""#!/bin/sh
case $1 in
  lock) touch uv.lock;;
  add) [ -z "$OFFLINE" ] || {{ echo "no network" >&2; exit 1; }}; shift 2; echo "keywords = ['$*']" >> pyproject.toml;;
  run) shift; program=$1; shift; exec "{Path(sys.executable).parent}/$program" "$@";;
esac
"""


@pytest.fixture
def empty(box):
    """A folder without git, on a machine with uv and a git identity."""
    shutil.rmtree(box.repo / ".git")
    (box.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    (uv := box.home / "uv").write_text(UV)
    uv.chmod(0o755)
    box.env["PATH"] = f"{box.home}:{box.env['PATH']}"
    return box


def test_an_empty_folder_gets_tools_a_passing_test_documents_and_a_commit_on_main(empty):
    (empty.repo / ".env").write_text("secret")

    outcome = empty.json("bootstrap", "--language", "python")

    assert (outcome["added"], outcome["missing"]) == (["ruff", "pytest"], {})
    assert "The first test passes: uv run pytest -q" in outcome["notes"]
    assert set(empty.git("ls-tree", "-r", "--name-only", "main").split()) == SCAFFOLD | {
        *(MARKER, ".gitignore", ".mcp.json", "pyproject.toml", "uv.lock", "tests/test_smoke.py")
    }
    assert empty.git("status", "--porcelain") == "?? .env"
    settings = tomllib.loads((empty.repo / "throughline.toml").read_text())
    assert (settings["integration_branch"], settings["checks"]["lint"]) == ("main", "uv run ruff check .")
    marker = json.loads((empty.repo / MARKER).read_text())
    assert (marker["language"], len(marker["repo_steps_applied"])) == ("python", 5)
    assert "Nothing changed" in empty.ok("init")
    assert json.loads(next(empty.data.rglob("local.json")).read_text())["local_steps_completed"] == ["deps_installed"]
    assert "Active context" in empty.hook()


def test_the_scaffold_is_clean_by_lint_and_build_logs_are_ignored(empty):
    empty.ok("bootstrap", "--no-add-tools")

    linted = empty.json("lint")

    assert (linted["findings"], linted["requirements"]) == ([], [])
    assert empty.git("check-ignore", "docs/tdd/.implement-logs/run/log")


@pytest.mark.parametrize(("options", "said"), [([], "--language"), (["--language", "python"], "no network")])
def test_a_start_that_fails_leaves_the_folder_empty(empty, options, said):
    done = empty.run("bootstrap", *options, OFFLINE="1")

    assert (done.returncode, list(empty.repo.iterdir())) == (2, [])
    assert said in done.stderr


def test_an_existing_project_keeps_its_files_and_is_only_offered_what_it_lacks(empty):
    own = {"pyproject.toml": "[tool.black]\n", "uv.lock": "", "docs/prd.md": "Mine", ".gitignore": "a\r\nb"}
    empty.git("init", "-q", "-b", "trunk")
    empty.commit(own)

    printed = empty.ok("bootstrap")

    assert "kept  formatter: black" in printed
    assert "no linter; `throughline bootstrap --add-tools` adds ruff" in printed
    assert (empty.git("diff", "--name-only"), empty.git("rev-list", "--count", "HEAD")) == (".gitignore", "1")
    assert (empty.repo / ".gitignore").read_bytes().startswith(b"a\r\nb\r\ndocs/tdd/.implement-logs/\r\n")
    assert "PRD.md" not in [path.name for path in (empty.repo / "docs").iterdir()]
    assert 'integration_branch = "trunk"' in (empty.repo / "throughline.toml").read_text()

    tools = empty.json("bootstrap", "--add-tools")["tools"]

    assert tools == {"formatter": "black", "linter": "ruff", "test framework": "pytest"}


@pytest.mark.parametrize("name", ["Main.java", "agents/Main.java"])
def test_code_without_git_gets_a_repository_and_no_commit(empty, name):
    (empty.repo / name).parent.mkdir(exist_ok=True)
    (empty.repo / name).write_text("")

    outcome = empty.json("bootstrap")

    assert (outcome["language"], outcome["commit"]) == ("unknown", None)
    assert (empty.git("branch", "--show-current"), empty.git("ls-files")) == ("main", "")


@pytest.mark.parametrize("answer", ["y", "n"])
def test_at_a_terminal_the_person_is_asked_before_a_tool_is_added(empty, answer):
    for name in ("pyproject.toml", "uv.lock"):
        (empty.repo / name).touch()
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())

    done = subprocess.run(
        [COMMAND, "bootstrap"], cwd=empty.repo, env=empty.env, stdin=terminal, capture_output=True, timeout=90
    )

    os.close(keyboard)
    os.close(terminal)
    assert b"Add ruff, pytest?" in done.stdout
    assert ("ruff" in (empty.repo / "pyproject.toml").read_text()) == (answer == "y")


def test_a_commit_that_git_refuses_is_reported(empty):
    (empty.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")

    assert "Not committed" in empty.ok("bootstrap", "--no-add-tools")
    assert "docs/PRD.md" in empty.git("diff", "--cached", "--name-only")


@pytest.mark.parametrize("version", ["0.0.1", "3.2.0"])
def test_a_second_run_restores_the_scaffold_and_leaves_the_marker(box, version):
    marker = f'{{"schema":1, "plugin_version_applied":"{version}", "language":"go"}}'
    box.commit({MARKER: marker, "docs/PRD.md": "Mine"})

    printed = box.ok("bootstrap")

    assert printed.splitlines()[0] == f"already bootstrapped at {version} (language: go)"
    assert box.git("diff") == ""
    assert all((box.repo / name).exists() for name in SCAFFOLD)
    before = box.files()
    box.ok("bootstrap")
    assert box.files() == before


@pytest.mark.parametrize("marker", [None, "{broken"])
def test_the_marker_of_init_or_a_malformed_one_counts_as_absent(wired, marker):
    wired.commit({"go.mod": ""} | ({MARKER: marker} if marker else {}))

    assert wired.ok("bootstrap").startswith(f"bootstrapped at {__version__} (language: go)")

    wired.ok("init", "--undo")
    assert json.loads((wired.repo / MARKER).read_text())["language"] == "go"


def test_nothing_is_written_through_a_link_out_of_the_repository(box):
    (box.repo / "docs").symlink_to(box.home)

    done = box.run("bootstrap", "--no-add-tools")

    assert (done.returncode, box.files(box.home)) == (2, {})
    assert "out of the repository" in done.stderr


def test_a_repository_set_up_with_local_is_refused(box):
    box.ok("init", "--local")

    assert "--local" in box.run("bootstrap", "--no-add-tools").stderr
    assert box.git("status", "--porcelain") == ""


def test_a_subfolder_is_refused_until_it_is_a_repository_of_its_own(box):
    box.ok("init", "--local")
    (shop := box.repo / "shop").mkdir()

    done = box.run("bootstrap", "--no-add-tools", cwd=shop)

    assert (done.returncode, "git init" in done.stderr, box.git("status", "--porcelain")) == (2, True, "")
    box.git("init", "-q", cwd=shop)
    box.ok("bootstrap", "--no-add-tools", cwd=shop)
    assert (shop / MARKER).exists()


def test_a_linked_worktree_is_refused_and_the_main_one_left_alone(box):
    box.commit({"go.mod": ""})
    box.git("worktree", "add", "-q", str(other := box.root / "other"))

    done = box.run("bootstrap", cwd=other)

    assert (done.returncode, "another worktree" in done.stderr, box.git("status", "--porcelain")) == (2, True, "")


def test_the_home_folder_is_refused(box):
    done = box.run("bootstrap", "--no-add-tools", cwd=box.home)

    assert (done.returncode, box.files(box.home)) == (2, {})


@pytest.mark.parametrize("staged", [False, True])
def test_the_keys_of_other_mcp_servers_are_not_committed(empty, staged):
    empty.git("init", "-q", "-b", "main")
    (empty.repo / ".mcp.json").write_text('{"mcpServers": {"mine": {"command": "mine", "env": {"KEY": "quince"}}}}')
    if staged:
        empty.git("add", ".mcp.json")

    assert empty.json("bootstrap", "--no-add-tools")["commit"]
    assert "quince" not in empty.git("show", "HEAD")


def test_the_mcp_settings_of_an_earlier_init_are_committed(empty):
    empty.git("init", "-q", "-b", "main")
    empty.ok("init")

    empty.ok("bootstrap", "--no-add-tools")

    assert empty.git("status", "--porcelain") == ""


def test_a_new_index_lists_the_adrs_that_are_there(box):
    box.commit({ADR_PATH: ADR, "go.mod": ""})

    box.ok("bootstrap")

    assert "Plain text" in (box.repo / "docs/adr/INDEX.md").read_text()
