"""`throughline backup` and `throughline restore`."""

from pathlib import Path

import click

from throughline_site.core import config, team
from throughline_site.core.models import Project
from throughline_site.core.refusals import Conflict, NotFound
from throughline_site.doors.cli.output import report, with_json_option
from throughline_site.doors.server.database import open_database


@with_json_option
@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def backup(file: Path, force: bool, as_json: bool) -> None:
    """Save every project to one file, also while the server runs."""
    from throughline_site.core import backups

    if file.resolve() == config.database_path() or (file.exists() and not force):
        raise Conflict(f"{file} exists; choose another name{'' if force else ', or replace it with --force'}.")
    if not file.parent.is_dir():
        raise NotFound(f"There is no folder {file.parent}; make it first.")
    if not (team.services() or config.database_path().exists()):
        raise NotFound(f"There is no database at {config.database_path()}; check THROUGHLINE_HOME.")
    open_database()
    backups.save(file)
    report({"file": str(file), "projects": _names()}, f"Saved {_listed()} to {file}.", as_json=as_json)


@with_json_option
@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path, as_json: bool) -> None:
    """Put a backup in place of this home's projects, and keep what it replaces."""
    from throughline_site.doors.server import restore

    kept = restore.restore(file)
    text = f"Restored {_listed()}." + f" What was here before is in {kept}." * bool(kept)
    report({"projects": _names(), "replaced": kept and str(kept)}, text, as_json=as_json)


def _names() -> list[str]:
    return list(Project.objects.order_by("name").values_list("name", flat=True))


def _listed() -> str:
    return ", ".join(_names()) or "no project"
