"""Makes the database ready for this version, whichever command comes first."""

from pathlib import Path

from django.apps import apps
from django.db import DatabaseError, OperationalError, connections

from sessions_app.router import INDEX
from throughline_site.core import config
from throughline_site.core.refusals import WrongState


def open_database() -> None:
    if not any(map(_needs_migration, connections)):
        return
    from django.core.management import call_command

    from throughline_site.doors.server import control
    from throughline_site.doors.server.launch import relaunch

    with control.exclusive_start():
        behind = [alias for alias in connections if _needs_migration(alias)]
        # A server on a database that lacks our migrations runs older code, which must not meet the new layout.
        if older := behind and control.current_server():
            control.stop(older)
        for alias in behind:
            path = _path_of(alias)
            connections[alias].close()
            for file in path.parent.glob(f"{path.name}*") if alias == INDEX else ():
                file.unlink()  # the session index is a cache, and is rebuilt sooner than migrated
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            call_command("migrate", *["sessions_app"] * (alias == INDEX), database=alias, verbosity=0, skip_checks=True)
    if older:
        relaunch(older)


def _path_of(alias: str) -> Path:
    return Path(connections[alias].settings_dict["NAME"])


def _needs_migration(alias: str) -> bool:
    """Compares file names, because loading the migrations would add a tenth of a second to every command."""
    if not _path_of(alias).exists():
        return True
    owners = [apps.get_app_config("sessions_app")] if alias == INDEX else apps.get_app_configs()
    shipped = {(app.label, path.stem) for app in owners for path in Path(app.path).glob("migrations/[0-9]*.py")}
    try:
        with connections[alias].cursor() as cursor:
            applied = set(cursor.execute("SELECT app, name FROM django_migrations").fetchall())
    except DatabaseError as error:
        if alias == INDEX or isinstance(error, OperationalError):  # a damaged cache, or no table yet
            return True
        raise
    if alias != INDEX and applied - shipped:
        raise WrongState(
            f"{_path_of(alias)} was written by a newer Throughline than {config.VERSION}; upgrade to open it."
        )
    return not shipped <= applied
