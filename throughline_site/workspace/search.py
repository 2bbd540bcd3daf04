"""Full-text search on SQLite's FTS5.

Records are ranked by relevance. Log lines, which outnumber them ten to one, have a table of their
own and follow newest first, so that a common word never has them all scored.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Model

from packages_app.models import LogEntry
from throughline_site.core.markdown import printable
from throughline_site.core.records import Record
from throughline_site.workspace.kinds import RECORDS

MAX_TERMS = 32
_SHORTEST_PREFIX = 3
_ENDING = re.compile(r"(?<=[a-z]{4})(ies|ing|e[sd]?|y)$|(?<=[a-z]{2}x)es$|(?<=[a-z]{2}[a-rt-z])s$", re.IGNORECASE)
_SNIPPET_WORDS, _SNIPPET_CHARACTERS = 16, 300

# A row id is the project, then the kind, then the row's own key: one project, or one kind in it, is a range.
_KIND_BITS, _KEY_BITS = 4, 36

# These scripts put no space between words, so each character is indexed as one and searched as a phrase.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_GAP = "\u200b"


class Hit(msgspec.Struct):
    kind: str
    id: str | int
    title: str
    snippet: str


def index(row: Model, replaced: Mapping[str, Any]) -> None:
    if isinstance(row, LogEntry):
        row_id = _first_row_id(row.package.project_id) + row.pk
        _store("search_log", row_id, "", row.entry, row.KIND, row.package.key)
    elif isinstance(row, Record) and row.SEARCHED and (not replaced or replaced.keys() & row.SEARCHED):
        title, *parts = (getattr(row, name) for name in row.SEARCHED)
        body = "\n".join(" ".join(part) if isinstance(part, list) else part for part in parts if part)
        _store("search_record", _first_row_id(row.project_id, row.KIND) + row.pk, title, body, row.KIND, row.public_id)


def find(project_id: int, query: str, kind: str | None, limit: int) -> list[tuple[int, Hit]]:
    """Each hit with its project. EVERY_PROJECT takes no `kind`."""
    if not (expression := as_expression(query)):
        return []
    first, span = _first_row_id(project_id), 1 << (_KEY_BITS + _KIND_BITS if project_id else 62)
    hits = []
    if kind != LogEntry.KIND:
        rows = (_first_row_id(project_id, kind), 1 << _KEY_BITS) if kind else (first, span)
        hits += _select("search_record", "rank", expression, *rows, limit)
    if kind in (None, LogEntry.KIND) and len(hits) < limit:
        hits += _select("search_log", "rowid DESC", expression, first, span, limit - len(hits))
    return hits


def as_expression(query: str) -> str:
    """Every word, and every "quoted phrase", must match. Nothing is an operator."""
    typed = re.findall(r'"([^"]*)"|([^\s"]+)', printable(query).replace("\ufffd", " "))
    terms = [(phrase, word) for phrase, word in typed if re.search(r"[^\W_]", phrase or word)][:MAX_TERMS]
    return " ".join(f'"{_tokenizable(phrase)}"' if phrase else _as_beginning(word) for phrase, word in terms)


def _as_beginning(word: str) -> str:
    """A word matches those that begin with it, less its ending. A stemmed index would miss half-typed words."""
    if not re.search(rf"[^\W\d_]{{{_SHORTEST_PREFIX}}}$", word) or _UNSPACED.match(word[-1]):
        return f'"{_tokenizable(word)}"'
    return f'"{_tokenizable(_ENDING.sub("", word))}"*'


def _tokenizable(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", unicodedata.normalize("NFC", text))


def _first_row_id(project_id: int, kind: str | None = None) -> int:
    return (project_id << _KIND_BITS | (list(RECORDS).index(kind) if kind else 0)) << _KEY_BITS


def _store(table: str, row_id: int, title: str, body: str, kind: str, id: str | int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT OR REPLACE INTO {table} (rowid, title, body, kind, id) VALUES (%s, %s, %s, %s, %s)",
            [row_id, _tokenizable(title), _tokenizable(body), kind, id],
        )


def _select(table: str, order: str, expression: str, first: int, span: int, limit: int) -> list[tuple[int, Hit]]:
    sql = f"""
        SELECT rowid, kind, id, title, snippet({table}, -1, '«', '»', '…', {_SNIPPET_WORDS}) FROM {table}
        WHERE {table} MATCH %s AND rank MATCH 'bm25(5, 1)' AND rowid BETWEEN %s AND %s ORDER BY {order} LIMIT %s"""
    with connection.cursor() as cursor:
        rows = cursor.execute(sql, [expression, first, first + span - 1, limit]).fetchall()
    return [
        (row_id >> _KEY_BITS + _KIND_BITS, Hit(kind, id, title.replace(_GAP, "") or f"Log of {id}", _tidy(snippet)))
        for row_id, kind, id, title, snippet in rows
    ]


def _tidy(snippet: str) -> str:
    return " ".join(snippet.replace(_GAP, "").split())[:_SNIPPET_CHARACTERS]
