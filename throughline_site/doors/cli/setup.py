"""Commands that set a repository up and look after it."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from throughline_site.core import projects
from throughline_site.core.local import LocalState
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid, Refusal
from throughline_site.doors.cli.output import print_json, report, say, with_json_option
from throughline_site.doors.server.database import open_database

if TYPE_CHECKING:  # the wiring is imported where it is used, so that other commands do not pay for it
    from throughline_site.workspace.bootstrap import Setup
    from throughline_site.workspace.wiring.changes import Change

TO_TRUST = """Left for you to trust, the first time that each client starts here:
  Claude Code: the folder.
  Codex: the folder, then Throughline's hooks."""

format_on_edit_option = click.option(
    "--format-on-edit", is_flag=True, help="Format and lint each file that an agent edits, and show it the errors."
)


def _commands() -> list[str]:
    from throughline_site.doors.cli.root import command_names, root

    return list(command_names(root()))


def setup_of(folder: Path, **choices: bool) -> "Setup":
    from throughline_site.workspace.bootstrap import Setup

    return Setup(folder, _commands(), **choices)


def register_and_wire(
    setup: "Setup", project: str | None = None, *, leave: Path | None = None
) -> "tuple[Checkout, list[Change]]":
    from throughline_site.doors.mcp import catalogue
    from throughline_site.workspace.scheduler import render_now

    checkout = setup.register(project)
    for earlier in Checkout.in_use().filter(project=checkout.project) if project else ():
        if not earlier.root.is_dir():  # where the project was moved from
            setup_of(earlier.identity_path).undo()
    changes = setup.wire(leave=leave)
    catalogue.save()
    render_now(Checkout.objects.filter(pk=checkout.pk))
    return checkout, changes


def _init_user(*, dry_run: bool, undo: bool, as_json: bool) -> None:
    from throughline_site.doors.mcp import catalogue
    from throughline_site.workspace.bootstrap import UserSetup

    setup = UserSetup(_commands())
    if dry_run:
        changes = setup.undoing_changes() if undo else setup.changes()
    elif undo:
        changes = setup.undo()
    else:
        changes = setup.wire()
        catalogue.save()
    report_changes(changes, as_json=as_json, dry_run=dry_run)


@with_json_option
@click.command()
@click.argument("path", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--desktop", is_flag=True, help="Also wire Claude Desktop, as a human.")
@click.option("--planner", is_flag=True, help="Also give Claude Code the human tools; each call asks you first.")
@format_on_edit_option
@click.option("--local", "local_only", is_flag=True, help="Change no tracked file, for someone else's repository.")
@click.option("--user", is_flag=True, help="Instead, offer the session signal, status line and skills in every folder.")
@click.option("--project", metavar="NAME", help="Name the project, or join the one of that name after a move.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("--undo", is_flag=True, help="Take the changes out. The project's records are kept.")
@click.option("--refresh", is_flag=True, hidden=True)
def init(
    path: Path,
    project: str | None,
    user: bool,
    dry_run: bool,
    undo: bool,
    refresh: bool,
    as_json: bool,
    **choices: bool,
) -> None:
    """Register a repository, and wire Claude Code and Codex to it."""
    from throughline_site.doors.mcp import catalogue
    from throughline_site.workspace.wiring.clients import relay_definition

    if user:
        if project or any(choices.values()) or path != Path():
            raise Invalid("--user is not about one repository; run it apart from a path and the other options.")
        return _init_user(dry_run=dry_run, undo=undo, as_json=as_json)
    if project is not None and not (project.strip() and project.isprintable() and len(project) <= 100):
        raise Invalid("--project must be one line of at most 100 characters.")
    if not path.is_dir() and not (undo and LocalState(path.resolve()).folder.is_dir()):
        raise Invalid(f"There is no folder {path}; name the repository to set up.")
    setup = setup_of(path, **choices)
    is_new = not setup.local.folder.is_dir()
    if dry_run:
        return report_changes(setup.undoing_changes() if undo else setup.changes(), as_json=as_json, dry_run=True)
    if refresh:  # run by a hook after an upgrade, so it leaves the database and the server alone
        catalogue.save()
        return report_changes(setup.wire(), as_json=as_json)
    if setup.local.joined:
        return _init_joined(setup, project, undo=undo, as_json=as_json)
    open_database()
    if undo:
        return report_changes(setup.undo(), as_json=as_json)
    checkout, changes = register_and_wire(setup, project)
    snippet = {"mcpServers": {"throughline": relay_definition("--project", checkout.path)}}
    if as_json:
        return print_json({"project": checkout.project.name, "files": listed(changes), "snippet": snippet})
    say(f"Project {checkout.project.name}, in {checkout.path}" + " (set up with --local)" * setup.wiring.local_only)
    report_changes(changes, as_json=False)
    if is_new or any(change.is_needed for change in changes):
        say(f"\n{TO_TRUST}" + "\n  Claude Desktop: restart it." * setup.wiring.desktop)
        say(f"\nFor any other MCP client, paste this into its settings:\n  {json.dumps(snippet)}")
        _lead_on(checkout)
    for other in Checkout.in_use().exclude(project=checkout.project) if is_new else ():
        if not other.root.is_dir():
            say(
                f"If this is {other.path}, moved: `throughline init --project {other.project}` brings its records here."
            )
    return None


def _lead_on(checkout: Checkout) -> None:
    """To the first package: the repository's own tracker may hold it already."""
    from packages_app.models import Package
    from throughline_site.workspace.moving.files import trackers_in

    packages = Package.of(checkout.project_id)
    for name, path in ({} if packages.exists() else trackers_in(checkout.root)).items():
        _offer_import(name, path, checkout.root)
    if packages.filter(status="ready").exists():
        say('\nNext: `claude "Take the next package"`, or the same with codex.')
    else:
        say('\nNext: `throughline queue "TITLE" --acceptance-criteria "…"`, then `claude "Take the next package"`.')
    say("`throughline doctor` tries every link.")


def _offer_import(name: str, path: Path, root: Path) -> None:
    from throughline_site.doors.cli.calling import caller_here
    from throughline_site.doors.cli.moving import import_for
    from throughline_site.workspace.services.moving import import_records

    question = f"\nImport this repository's tasks from {name}? Its files stay as they are."
    with contextlib.chdir(root):
        if sys.stdin.isatty() and click.confirm(question, default=True):
            try:
                return import_for(caller_here(import_records), path)
            except Refusal as refusal:  # the wiring stands, so init has not failed
                say(str(refusal))
    return say(
        f"\nThis repository uses {name}: `throughline import {path.relative_to(root)}` in it brings its tasks in."
    )


def _init_joined(setup: "Setup", project: str | None, *, undo: bool, as_json: bool) -> None:
    from throughline_site.doors.cli.joining import leave, require_role
    from throughline_site.doors.mcp import catalogue

    if undo:
        return report_changes(leave(setup), as_json=as_json)
    if project:
        raise Invalid(f"This folder has joined {setup.local.joined['url']}; run `throughline init --undo` first.")
    require_role(setup, setup.local.joined["role"])
    catalogue.save()
    return report_changes(setup.wire(), as_json=as_json)


def listed(changes: "list[Change]") -> list[dict[str, object]]:
    return [{"path": str(one.file.path), "changed": one.is_needed, "problem": one.problem or None} for one in changes]


def _short(path: Path) -> Path:
    for folder, name in ((Path.cwd(), ""), (Path.home(), "~")):
        if path.is_relative_to(folder):
            return name / path.relative_to(folder)
    return path


def report_changes(changes: "list[Change]", *, as_json: bool, dry_run: bool = False) -> None:
    if as_json:
        return print_json({"files": listed(changes)})
    written: dict[tuple[str, str], list[Path]] = {}
    for change in changes:
        if change.problem:
            say(f"  left alone  {change.file.path}: {change.problem}. Mend it and run this again.")
        elif change.kept_because:
            say(f"  kept  {change.file.path}: {change.kept_because}")
        elif change.is_needed and dry_run:
            say(change.diff())
        elif change.is_needed:
            verb = "created" if change.before is None else "removed" if change.after is None else "changed"
            written.setdefault((verb, change.file.purpose), []).append(change.file.path)
    for (verb, purpose), paths in written.items():
        say(f"  {verb}  {_short(Path(os.path.commonpath(paths)))}: {purpose}")
    if dry_run:
        say("A dry run: nothing was changed.")
    elif not any(change.is_needed for change in changes):
        say("Nothing changed" + ("." if any(change.problem for change in changes) else ": already up to date."))
    return None


@with_json_option
@click.command()
def doctor(as_json: bool) -> None:
    """Try each link between clients, server and files, and say how to mend a broken one."""
    from throughline_site.doors.cli.doctor import examine

    findings = list(examine(Path.cwd()))
    lines = [
        f"{one.status:4}  {one.link}: {one.detail}" + f"\n      To mend: {one.mend}" * bool(one.mend)
        for one in findings
    ]
    healthy = all(one.status != "fail" for one in findings)
    report({"ok": healthy, "checks": [one._asdict() for one in findings]}, "\n".join(lines), as_json=as_json)
    sys.exit(0 if healthy else 1)


@with_json_option
@click.command()
@click.option("--context-only", is_flag=True, hidden=True)
def render(context_only: bool, as_json: bool) -> None:
    """Check every generated file against the database, and rewrite those that differ."""
    from throughline_site.workspace.render import render_checkout, save_context_of

    if (local := projects.local_state_of(Path.cwd())).joined:
        from throughline_site.workspace.link import Link

        Link(local).pull(afresh=True)
        folder = local.root() / local.docs_dir()
        return report({"folder": str(folder)}, f"{folder} is up to date.", as_json=as_json)
    open_database()
    checkout = projects.checkout_holding(Path.cwd())
    if context_only:
        save_context_of(checkout)
        return None
    Checkout.objects.filter(pk=checkout.pk).update(rendered_by="")
    render_checkout(checkout.pk)
    folder = checkout.docs
    return report({"folder": str(folder)}, f"{folder} is up to date.", as_json=as_json)


# doors/entry.py starts these two itself. They are here to be listed.
mcp = click.Command("mcp", help="Serve MCP on standard input and output, for a client that starts it.")
hook = click.Command("hook", params=[click.Argument(["event"])], help="Hand the active context to a new session.")
