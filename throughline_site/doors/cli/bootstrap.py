"""`throughline bootstrap`: from any folder to a project that is ready for its first PRD."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gates_app.languages import LANGUAGES
from throughline_site.core import projects
from throughline_site.core.local import REPOSITORY_MARKER
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli import setup as init
from throughline_site.doors.cli.output import print_json, say, with_json_option
from throughline_site.doors.server.database import open_database

if TYPE_CHECKING:
    from throughline_site.workspace.starting.project import Outcome, ProjectStart

_LANGUAGE = click.Choice(list(LANGUAGES), case_sensitive=False)


@with_json_option
@click.command()
@click.argument("path", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--language", type=_LANGUAGE, help="For an empty project, or one with several languages.")
@click.option(
    "--add-tools/--no-add-tools",
    default=None,
    help="Install a linter, formatter and test framework where missing. Unasked only in an empty project.",
)
@init.format_on_edit_option
def bootstrap(path: Path, language: str | None, add_tools: bool | None, format_on_edit: bool, as_json: bool) -> None:
    """Give a project its tools, docs/ and git, then do what init does."""
    from throughline_site.workspace.starting.project import ProjectStart

    if not path.is_dir():
        raise Invalid(f"There is no folder {path}; make it first.")
    projects.refuse_if_joined((setup := init.setup_of(path)).local)
    wiring, is_new = setup.wiring, not setup.local.folder.is_dir()
    _require_own_folder(path.resolve(), wiring.root)
    if wiring.local_only:
        raise Invalid(
            f"{wiring.root} was set up with --local, and bootstrap writes files to commit; "
            "run `throughline init --undo` first."
        )
    open_database()
    start = ProjectStart(wiring.root, language)
    if add_tools is None:
        add_tools = _ask(start) if sys.stdin.isatty() and not as_json else start.is_empty
    start.prepare(add_tools=add_tools)
    setup = init.setup_of(wiring.root, format_on_edit=format_on_edit)  # anew, since there may be a repository now
    checkout, changes = init.register_and_wire(setup, leave=wiring.root / REPOSITORY_MARKER)
    outcome = start.finish(setup.local)
    if as_json:
        return print_json({"project": checkout.project.name, **vars(outcome), "files": init.listed(changes)})
    _describe(outcome)
    if any(change.is_needed or change.problem for change in changes):
        init.report_changes(changes, as_json=False)
    if not outcome.already_bootstrapped:
        say(f"\n{init.TO_TRUST}\n" * is_new + "\nNext: /prd-author in Claude Code, or $prd-author in Codex.")
    return None


def _require_own_folder(folder: Path, root: Path) -> None:
    if Path.home().resolve().is_relative_to(folder):
        raise Invalid(f"{folder} holds all your files; make a folder for the project, and run this there.")
    if folder != root and (folder / ".git").exists():
        raise Invalid(f"{folder} is another worktree of {root}, where bootstrap writes; run this there.")
    if folder != root:
        raise Invalid(
            f"{folder} is inside the project at {root}; run this there, "
            "or run `git init -b main` here first to make it a project of its own."
        )


def _ask(start: "ProjectStart") -> bool:
    if start.is_empty:
        start.language = start.language or click.prompt("Language", type=_LANGUAGE)
        return True
    offered = ", ".join(dict.fromkeys(start.missing().values()))
    return bool(offered) and not start.already and click.confirm(f"Add {offered}?")


def _describe(outcome: "Outcome") -> None:
    language = f"(language: {outcome.language})"
    done = "already bootstrapped" if outcome.already_bootstrapped else "bootstrapped"
    say(f"{done} at {outcome.version} {language}")
    for job, name in outcome.tools.items():
        say(f"  {'added' if name in outcome.added else 'kept'}  {job}: {name}")
    for job, name in outcome.missing.items():
        say(f"  no {job}; `throughline bootstrap --add-tools` adds {name}")
    for name in outcome.written:
        say(f"  wrote  {name}")
    for note in outcome.notes:
        say(f"  {note}")
