"""A backup is one SQLite file, whichever database it came from. So it also carries a home into a team."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from django.core.management.color import no_style
from django.db import connection, connections, router, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.utils import ConnectionHandler
from django.utils import timezone

from throughline_site.core import config, databases, team
from throughline_site.core.local import JOINED
from throughline_site.core.refusals import Invalid

ALIAS = "backup"
_BATCH = 500
# What the database cannot give back. Tokens are issued again, and the rest of a home is caches and logs.
_KEPT = re.compile(r"(user|notices|checkouts/[0-9a-f]{16}/local)\.json")
_MACHINE = "machine"


class Extras(NamedTuple):
    machine: str
    files: dict[str, bytes]


def save(target: Path) -> None:
    """The state of one moment, taken while others write. The file appears whole or not at all."""
    with TemporaryDirectory(dir=target.parent, prefix=".throughline-") as folder:
        (draft := Path(folder, "backup")).touch(mode=0o600)
        if team.services():
            _copy_from_postgres(draft)
        else:
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(draft)])
        with closing(sqlite3.connect(draft)) as copy, copy:
            copy.execute("PRAGMA journal_mode = DELETE")
            copy.execute("CREATE TABLE backup_extras (name, content)")
            rows = [(_MACHINE, team.machine_id().encode()), *_home_files()]
            copy.executemany("INSERT INTO backup_extras VALUES (?, ?)", rows)
        draft.replace(target)


def automatic_path(occasion: str) -> Path:
    return config.private_folder("backups") / f"before-{occasion}-{timezone.now():%Y%m%d-%H%M%S-%f}.sqlite3"


def unpack(source: Path, draft: Path) -> Extras:
    """Leaves the database of `source` at `draft`, checked and in this version's layout."""
    draft.touch(mode=0o600)
    shutil.copyfile(source, draft)
    try:
        with closing(sqlite3.connect(draft)) as copy, copy:
            if (verdict := copy.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict.partition("\n")[0])
            extras = dict(copy.execute("SELECT name, content FROM backup_extras"))
            copy.execute("DROP TABLE backup_extras")
    except sqlite3.DatabaseError as error:
        raise Invalid(f"{source} is not a whole file from `throughline backup` ({error}).") from None
    with _opened(draft) as executor:
        if executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
            raise Invalid(f"{source} was written by a newer Throughline than {config.VERSION}; upgrade to restore it.")
        executor.migrate(executor.loader.graph.leaf_nodes())
    return Extras(extras[_MACHINE].decode(), {name: data for name, data in extras.items() if _KEPT.fullmatch(name)})


def replace_rows(draft: Path) -> None:
    """Makes PostgreSQL hold what `draft` does. Call inside a transaction."""
    models = _models(MigrationExecutor(connection))
    tables = [model._meta.db_table for model in models]
    with _opened(draft), connection.cursor() as cursor:
        for statement in connection.ops.sql_flush(no_style(), tables):
            cursor.execute(statement)
        _copy_rows(models, ALIAS, "default")
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _home_files() -> Iterator[tuple[str, bytes]]:
    for path in (*config.home().glob("*.json"), *config.home().glob("checkouts/*/*.json")):
        is_joined = path.with_name(JOINED).exists()  # without its token it would come back as a project of our own
        if not is_joined and _KEPT.fullmatch(name := path.relative_to(config.home()).as_posix()):
            yield name, path.read_bytes()


def _copy_from_postgres(draft: Path) -> None:
    """By the migrations that were applied, since a backup also comes before new ones."""
    applied = MigrationExecutor(connection)
    with _opened(draft) as executor:
        executor.migrate(list(applied.loader.applied_migrations), plan=_plan_up_to(applied))
        with databases.one_moment(), transaction.atomic(ALIAS):
            _copy_rows(_models(applied), "default", ALIAS)


def _plan_up_to(applied: MigrationExecutor) -> list[tuple[Any, bool]]:
    whole = applied.migration_plan(applied.loader.graph.leaf_nodes(), clean_start=True)
    return [(one, False) for one, _ in whole if (one.app_label, one.name) in applied.loader.applied_migrations]


def _models(executor: MigrationExecutor) -> list[Any]:
    state = executor.loader.project_state(list(executor.loader.applied_migrations))
    models = state.apps.get_models(include_auto_created=True)
    return [model for model in models if router.allow_migrate_model("default", model)]


def _copy_rows(models: list[Any], source: str, target: str) -> None:
    for model in models:
        rows = model._base_manager.using(source).iterator(_BATCH)
        while batch := list(islice(rows, _BATCH)):
            model._base_manager.using(target).bulk_create(batch)


@contextmanager
def _opened(path: Path) -> Iterator[MigrationExecutor]:
    settings = databases.sqlite(path)
    connections[ALIAS] = ConnectionHandler({"default": settings, ALIAS: settings}).create_connection(ALIAS)
    try:
        yield MigrationExecutor(connections[ALIAS])
    finally:
        connections[ALIAS].close()
        del connections[ALIAS]
