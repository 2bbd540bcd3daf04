"""The docs, the migrations and the wheel agree with the code."""

import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path
from pkgutil import resolve_name

import pytest
from click.testing import CliRunner
from django.core.management import call_command

from tests.support import reference
from throughline_site.core.operations import all_operations
from throughline_site.doors.cli import output
from throughline_site.doors.cli.root import SECTIONS, command_names, root, root_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_current(name):
    assert (reference.DOCS / name).read_text() == reference.PAGES[name](), "run: python -m tests.support.reference"


def test_help_lists_every_command():
    shown = re.findall(r"(?m)^  ([a-z]+)  ", CliRunner().invoke(root(), ["--help"]).output)

    assert sorted(shown) == sorted(root().commands)


def test_a_command_without_a_heading_is_listed_too(monkeypatch):
    monkeypatch.delitem(SECTIONS, "Move in and out")

    assert "  export " in CliRunner().invoke(root(), ["--help"]).output.partition("\nMore:\n")[2]


def test_each_wording_is_of_a_result_that_some_command_gives():
    kinds = {output.kind_of(one.returns) for one in all_operations().values() if one.command}

    assert {*output.ONE_FIELD, *output.WORDED} <= kinds
    assert all(callable(resolve_name(f"{output.__package__}.{name}")) for name in output.WORDED.values())


def test_each_command_can_be_loaded_alone():
    for words in command_names(root()):
        alone = root_for([*words.split(), "--help"])

        assert words in command_names(alone)
        assert len(alone.commands) == 1


def test_a_command_loads_no_other_commands_and_no_higher_services(wired):
    traced = wired.run("package", "list", PYTHONVERBOSE="1").stderr

    loaded = set(re.findall(r"(?m)^import '([\w.]+)'", traced))
    assert "packages_app.services.reading" in loaded
    assert not loaded & {
        "gates_app.services",
        "throughline_site.workspace.services",
        "throughline_site.doors.cli.setup",
    }


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_shell_completes_commands_and_options(box, shell):
    def completed(*words):
        place = words[-1] if shell == "fish" else str(len(words))
        asked = {"COMP_WORDS": " ".join(["throughline", *words]), "COMP_CWORD": place}
        return box.run(_THROUGHLINE_COMPLETE=f"{shell}_complete", **asked).stdout

    assert f"_THROUGHLINE_COMPLETE={shell}_source" in (ROOT / "docs/settings.md").read_text()
    assert "abandon" in completed("package", "ab")
    assert "--dry-run" in completed("build", "--dr")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_quick_start_runs(box):
    for line in re.findall(r"(?m)^throughline (.*)", (ROOT / "docs/quick-start.md").read_text()):
        box.ok(*shlex.split(line))

    assert [row["id"] for row in box.json("ready")["results"]] == ["rate"]


@pytest.mark.django_db(databases="__all__")
def test_the_migrations_match_the_models():
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_the_wheel_carries_templates_static_files_and_migrations(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)

    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())

    files = [*ROOT.glob("templates/**/*.*"), *ROOT.glob("static/**/*.*")]
    assets = {f"throughline_site/{path.relative_to(ROOT)}" for path in files}
    assert len(assets) > 5
    assert names >= assets | {str(path.relative_to(ROOT)) for path in ROOT.glob("*_app/migrations/*.py")}


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_each_module_that_a_guide_names_exists(page):
    modules = [path.as_posix() for folder in ("*_app", "throughline_site") for path in ROOT.glob(f"{folder}/**/*.py")]
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / page).read_text())

    assert [name for name in named if not any(module.endswith(f"/{name}") for module in modules)] == []
