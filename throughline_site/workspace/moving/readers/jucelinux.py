"""The SQLite database of the jucelinux/throughline server."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from decisions_app.models import DecisionStatus
from packages_app.models import DiscoveryKind, DiscoveryStatus
from throughline_site.core.arguments import MAX_TITLE
from throughline_site.workspace.moving.files import SQLITE, SQLITE_COMPANIONS, Files, Place
from throughline_site.workspace.moving.incoming import Batch, Incoming, Line

NAME = "jucelinux/throughline"

Tables = dict[str, list[dict[str, Any]]]


def recognises(files: Files) -> bool:
    return any(content.startswith(SQLITE) for content in files.values())


def read(files: Files) -> Batch:
    name = next(name for name, content in files.items() if content.startswith(SQLITE))
    tables, batch = _tables(name, files), Batch()
    if not tables.keys() >= {"packages", "execution_log"}:
        raise Place(name, "its tables").refusal(
            "there is no packages or no execution_log", f"name the state.db of a {NAME} server"
        )

    def rows(table: str) -> list[tuple[Place, dict[str, Any]]]:
        return [(Place(name, f"row {number} of {table}"), row) for number, row in enumerate(tables.pop(table, []), 1)]

    packages = {one.id: one for one in (_package(batch.add("package", *row)) for row in rows("packages"))}
    for order, (place, row) in enumerate(rows("execution_log")):
        _log_line(Incoming("log", place, row, batch.notes), order, packages, batch)
    for table, kind, fill in (
        ("decisions", "decision", _decision),
        ("discoveries", "discovery", _discovery),
        ("state_sections", "section", _section),
    ):
        for place, row in rows(table):
            fill(batch.add(kind, place, row))
    for table in [table for table in tables if tables[table]]:
        section = batch.add("section", Place(name, f"table {table}"), {})
        section.id = f"table {table}"
        section.values = {"content": section.as_text("\n".join(map(section.as_text, tables[table])))}
        batch.notes.add("Tables that have no place here are kept as text, each in a section", table)
    return batch


def _tables(name: str, files: Files) -> Tables:
    """Read from a copy, into which SQLite replays the write-ahead log."""
    with TemporaryDirectory(prefix="throughline-import-") as folder:
        for ending in ("", *SQLITE_COMPANIONS):
            if name + ending in files:
                Path(folder, f"copy{ending}").write_bytes(files[name + ending])
        table = "sqlite_master"
        try:
            with closing(sqlite3.connect(Path(folder, "copy"))) as database:
                database.row_factory = sqlite3.Row
                listing = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%' AND name NOT GLOB 'sqlite_*'"
                tables: Tables = {}
                for (table,) in database.execute(listing).fetchall():
                    quoted = table.replace('"', '""')
                    tables[table] = [dict(row) for row in database.execute(f'SELECT * FROM "{quoted}"')]
                return tables
        except sqlite3.Error as error:
            raise Place(name, f"table {table}").refusal(f"SQLite cannot read it ({error})") from None


def _one_of(record: Incoming, name: str, choices: Collection[str]) -> str:
    if (word := record.text(name)) not in choices:
        raise record.place.refusal(f"its {name} is not one of {', '.join(choices)}")
    return word


def _package(record: Incoming) -> Incoming:
    record.identify("id")
    with suppress(ValueError, TypeError, RecursionError):
        record.rest["paths_glob"] = json.loads(record.rest.get("paths_glob"))  # type: ignore[arg-type]
    texts = ("goal", "acceptance_criteria", "out_of_scope", "decisions_made", "verification")
    record.values = {
        "title": record.title(record.id),
        "paths_glob": record.names("paths_glob", limit=MAX_TITLE),
        **{name: record.text(name) for name in texts},
        **{name: record.moment(name) for name in ("created_at", "updated_at", "closed_at")},
    }
    record.set_status(record.text("status"))
    return record


def _log_line(row: Incoming, order: int, packages: dict[str, Incoming], batch: Batch) -> None:
    if package := packages.get(str(row.rest.get("package_id")).strip()):
        row.text("id"), row.text("package_id")
        actor, entry, at = _one_of(row, "actor", ("human", "agent")), row.text("entry"), row.moment("timestamp")
        package.log.append(Line(actor, "\n\n".join(filter(None, (entry, row.kept(NAME)))), at, order))
    else:
        section = batch.add("section", row.place, row.rest)
        section.id, section.values = f"log line {section.text('id')}", {"content": section.text("entry")}
        batch.notes.add("Log lines of a package that is missing are kept as text, each in a section", section.id)


def _decision(record: Incoming) -> None:
    record.identify("id")
    record.values = {
        "title": record.title(record.id),
        "status": _one_of(record, "status", DecisionStatus.values),
        **{name: record.text(name) for name in ("context", "decision", "alternatives", "consequences")},
        "superseded_by": record.text("superseded_by"),
        **{name: record.moment(name) for name in ("created_at", "ratified_at")},
    }


def _discovery(record: Incoming) -> None:
    record.identify("id")
    record.values = {
        "title": record.title(record.id),
        "kind": _one_of(record, "kind", DiscoveryKind.values),
        "status": _one_of(record, "status", DiscoveryStatus.values),
        **{name: record.text(name) for name in ("body", "resolution", "package_id", "absorbed_into_id")},
        **{name: record.moment(name) for name in ("created_at", "resolved_at")},
    }
    if record.values["absorbed_into_id"]:
        record.values["absorbed_into_kind"] = _one_of(record, "absorbed_into_kind", ("package", "decision"))


def _section(record: Incoming) -> None:
    record.identify("name")
    record.values = {"content": record.text("content"), "updated_at": record.moment("updated_at")}
