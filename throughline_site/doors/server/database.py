"""Makes the database ready for this version, whichever command comes first."""

from pathlib import Path

from django.apps import apps
from django.db import OperationalError, connection

from throughline_site.core import config
from throughline_site.core.refusals import WrongState


def open_database() -> None:
    if config.database_path().exists() and not _needs_migration():
        return
    from django.core.management import call_command

    from throughline_site.doors.server import control
    from throughline_site.doors.server.launch import relaunch

    with control.exclusive_start():
        config.database_path().parent.mkdir(parents=True, exist_ok=True)
        if not config.database_path().exists():
            config.database_path().touch(mode=0o600)
        if not _needs_migration():
            return
        # A server on a database that lacks our migrations runs older code, which must not meet the new layout.
        if older := control.current_server():
            control.stop(older)
        call_command("migrate", verbosity=0, skip_checks=True)
    if older:
        relaunch(older)


def _needs_migration() -> bool:
    """Compares file names, because loading the migrations would add a tenth of a second to every command."""
    shipped = {
        (app.label, path.stem) for app in apps.get_app_configs() for path in Path(app.path).glob("migrations/[0-9]*.py")
    }
    try:
        with connection.cursor() as cursor:
            applied = set(cursor.execute("SELECT app, name FROM django_migrations").fetchall())
    except OperationalError:
        return True
    if applied - shipped:
        raise WrongState(
            f"{config.database_path()} was written by a newer Throughline than {config.VERSION}; upgrade to open it."
        )
    return applied != shipped
