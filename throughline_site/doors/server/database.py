"""Makes the database ready for this version, whichever command comes first."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.apps import apps
from django.db import DatabaseError, OperationalError, ProgrammingError, connections

from sessions_app.router import INDEX
from throughline_site.core import config, databases, team
from throughline_site.core.refusals import WrongState


def open_database() -> None:
    if any(map(_needs_migration, connections)):
        _migrate()
    team.remember()


def _migrate() -> None:
    from django.core.management import call_command

    from throughline_site.core import backups
    from throughline_site.doors.server import control
    from throughline_site.doors.server.launch import relaunch

    with control.exclusive_start(), _other_machines_wait():
        behind = [alias for alias in connections if _needs_migration(alias)]
        # A server on a database that lacks our migrations runs older code, which must not meet the new layout.
        if older := behind and control.current_server():
            control.stop(older)
        if "default" in behind and _holds_projects():
            backups.save(backups.automatic_path("migration"))
        for alias in behind:
            (_prepare_schema if team.services() else _prepare_file)(alias)
            call_command("migrate", *["sessions_app"] * (alias == INDEX), database=alias, verbosity=0, skip_checks=True)
    if older:
        relaunch(older)


def _holds_projects() -> bool:
    exists = team.services() or _path_of("default").exists()
    return bool(exists) and "core_project" in connections["default"].introspection.table_names()


@contextmanager
def _other_machines_wait() -> Iterator[None]:
    if not team.services():
        yield
        return
    with closing(connections.create_connection("default")) as holder, holder.cursor() as cursor:
        cursor.execute("SET lock_timeout = 0; SELECT pg_advisory_lock(hashtext('throughline migration'))")
        yield


def _prepare_schema(alias: str) -> None:
    if alias == INDEX:  # the session index is a cache, and is rebuilt sooner than migrated
        with connections[alias].cursor() as cursor:
            cursor.execute(f"DROP SCHEMA IF EXISTS {databases.INDEX_SCHEMA} CASCADE")


def _prepare_file(alias: str) -> None:
    path = _path_of(alias)
    connections[alias].close()
    for file in path.parent.glob(f"{path.name}*") if alias == INDEX else ():
        file.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)


def _path_of(alias: str) -> Path:
    return Path(connections[alias].settings_dict["NAME"])


def _needs_migration(alias: str) -> bool:
    """Compares file names, because loading the migrations would add a tenth of a second to every command."""
    if not (team.services() or _path_of(alias).exists()):
        return True
    owners = [apps.get_app_config("sessions_app")] if alias == INDEX else apps.get_app_configs()
    shipped = {(app.label, path.stem) for app in owners for path in Path(app.path).glob("migrations/[0-9]*.py")}
    try:
        with connections[alias].cursor() as cursor:
            applied = set(cursor.execute("SELECT app, name FROM django_migrations").fetchall())
    except DatabaseError as error:
        has_no_table = isinstance(error, ProgrammingError if team.services() else OperationalError)
        if has_no_table or (alias == INDEX and not team.services()):  # or a damaged cache
            return True
        raise
    if alias != INDEX and applied - shipped:
        raise WrongState(
            f"{databases.name()} was written by a newer Throughline than {config.VERSION}; upgrade to open it."
        )
    return not shipped <= applied
