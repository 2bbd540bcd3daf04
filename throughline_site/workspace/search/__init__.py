"""Full-text search, on SQLite's FTS5 or on PostgreSQL's.

Records are ranked by relevance. Log lines, which outnumber them ten to one, have a table of their
own and follow newest first, so that a common word never has them all scored.
"""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Model

from packages_app.models import LogEntry
from throughline_site.core.arguments import MAX_NUMBER
from throughline_site.core.callers import EVERY_PROJECT
from throughline_site.core.records import Record
from throughline_site.workspace.kinds import RECORDS
from throughline_site.workspace.search import postgres, sqlite
from throughline_site.workspace.search.terms import GAP, Term, terms_in, tokenizable

_SNIPPET_CHARACTERS = 300
_RECORDS, _LOG = "search_record", "search_log"

# A row id is the project, then the kind, then the row's own key: one project, or one kind in it, is a range.
_KIND_BITS, _KEY_BITS = 4, 36


class Hit(msgspec.Struct):
    kind: str
    id: str | int
    title: str
    snippet: str


def index(row: Model, replaced: Mapping[str, Any]) -> None:
    if isinstance(row, LogEntry):
        row_id = _first_row_id(row.package.project_id) + row.pk
        _engine().store(_LOG, row_id, "", tokenizable(row.entry), row.KIND, row.package.key)
    elif isinstance(row, Record) and row.SEARCHED and (not replaced or replaced.keys() & row.SEARCHED):
        title, *parts = (getattr(row, name) for name in row.SEARCHED)
        body = "\n".join(" ".join(part) if isinstance(part, list) else part for part in parts if part)
        row_id = _first_row_id(row.project_id, row.KIND) + row.pk
        _engine().store(_RECORDS, row_id, tokenizable(title), tokenizable(body), row.KIND, row.public_id)


def rebuild() -> None:
    with connection.cursor() as cursor:
        for table in (_RECORDS, _LOG):
            cursor.execute(f"DELETE FROM {table}")
    for rows in (*(model.objects.all() for model in RECORDS.values()), LogEntry.objects.select_related("package")):
        for row in rows.iterator():
            index(row, {})


def find(project_id: int, query: str, kind: str | None, limit: int) -> list[tuple[int, Hit]]:
    """Each hit with its project. EVERY_PROJECT takes no `kind`."""
    if not (terms := terms_in(query)):
        return []
    hits = []
    if kind != LogEntry.KIND:
        hits += _select(_RECORDS, terms, _row_ids(project_id, kind), limit)
    if kind in (None, LogEntry.KIND) and len(hits) < limit:
        hits += _select(_LOG, terms, _row_ids(project_id), limit - len(hits))
    return hits


def find_among(projects: tuple[int, ...] | None, query: str, limit: int) -> list[tuple[int, Hit]]:
    """In a caller's `projects`. Each one's best hit comes before a second of any."""
    found = [find(id, query, None, limit) for id in ((EVERY_PROJECT,) if projects is None else projects)]
    return [hit for rank in zip_longest(*found) for hit in rank if hit][:limit]


def ids_with_word(project_id: int, kind: str, word: str) -> list[str | int]:
    return [hit.id for _, hit in _select(_RECORDS, [Term(word)], _row_ids(project_id, kind), MAX_NUMBER)]


def _engine() -> Any:
    return sqlite if connection.vendor == "sqlite" else postgres


def _first_row_id(project_id: int, kind: str | None = None) -> int:
    return (project_id << _KIND_BITS | (list(RECORDS).index(kind) if kind else 0)) << _KEY_BITS


def _row_ids(project_id: int, kind: str | None = None) -> range:
    first = _first_row_id(project_id, kind)
    return range(first, first + (1 << (_KEY_BITS if kind else _KEY_BITS + _KIND_BITS if project_id else 62)))


def _select(table: str, terms: list[Term], row_ids: range, limit: int) -> list[tuple[int, Hit]]:
    return [
        (row_id >> _KEY_BITS + _KIND_BITS, Hit(kind, id, title.replace(GAP, "") or f"Log of {id}", _tidy(snippet)))
        for row_id, kind, id, title, snippet in _engine().select(table, terms, row_ids, limit, ranked=table == _RECORDS)
    ]


def _tidy(snippet: str) -> str:
    return " ".join(snippet.replace(GAP, "").split())[:_SNIPPET_CHARACTERS]
