"""Search on FTS5."""

from typing import Any

from django.db import connection

from throughline_site.workspace.search.terms import SNIPPET_WORDS, Term


def store(table: str, *row: str | int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT OR REPLACE INTO {table} (rowid, title, body, kind, id) VALUES (%s, %s, %s, %s, %s)", row
        )


def select(table: str, terms: list[Term], row_ids: range, limit: int, *, ranked: bool) -> list[Any]:
    expression = " ".join(f'"{term.text}"' + "*" * term.is_beginning for term in terms)
    sql = f"""
        SELECT rowid, kind, id, title, snippet({table}, -1, '«', '»', '…', {SNIPPET_WORDS}) FROM {table}
        WHERE {table} MATCH %s AND rank MATCH 'bm25(5, 1)' AND rowid BETWEEN %s AND %s
        ORDER BY {"rank" if ranked else "rowid DESC"} LIMIT %s"""
    with connection.cursor() as cursor:
        return list(cursor.execute(sql, [expression, row_ids[0], row_ids[-1], limit]).fetchall())
