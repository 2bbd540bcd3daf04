"""Search on PostgreSQL's tsvector.

Words are split here, as FTS5 splits them. The server's parser would keep a path or an id whole, and its
idea of a letter depends on its locale.
"""

import json
import re
import unicodedata
from collections import defaultdict
from typing import Any

from django.db import connection

from throughline_site.workspace.search.terms import SNIPPET_WORDS, Term

_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")
# A tsvector's own limits are 1 MB, 2 KB for a word, and 256 places for each, none past this one.
_MOST_BYTES, _LONGEST_WORD, _MOST_PLACES, _LAST_PLACE = 900_000, 200, 255, 16_383


def store(table: str, row_id: int, title: str, body: str, kind: str, id: str | int) -> None:
    sql = f"""
        INSERT INTO {table} (rowid, title, body, kind, id, words) VALUES (%s, %s, %s, %s, %s, %s::tsvector)
        ON CONFLICT (rowid) DO UPDATE SET (title, body, words) = (excluded.title, excluded.body, excluded.words)"""
    with connection.cursor() as cursor:
        cursor.execute(sql, [row_id, title, body, kind, json.dumps(id), _vector(title, body)])


def select(table: str, terms: list[Term], row_ids: range, limit: int, *, ranked: bool) -> list[Any]:
    phrases = (" <-> ".join(f"'{word}'" for word in _words(term.text)) + ":*" * term.is_beginning for term in terms)
    sql = f"""
        SELECT rowid, kind, id, title, body FROM {table}
        WHERE words @@ %(query)s::tsquery AND rowid BETWEEN %(first)s AND %(last)s
        ORDER BY {"ts_rank(words, %(query)s::tsquery, 1) DESC, rowid" if ranked else "rowid DESC"} LIMIT %(limit)s"""
    wanted: dict[str, Any] = {"query": " & ".join(phrases), "first": row_ids[0], "last": row_ids[-1], "limit": limit}
    with connection.cursor() as cursor:
        return [
            (row_id, kind, json.loads(id), title, _snippet(title, terms) or _snippet(body, terms))
            for row_id, kind, id, title, body in cursor.execute(sql, wanted).fetchall()
        ]


def _words(text: str) -> list[str]:
    plain = (
        text if text.isascii() else unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))
    )
    return [word[:_LONGEST_WORD] for word in _WORD.findall(plain.lower())]


def _vector(title: str, body: str) -> str:
    places: dict[str, list[str]] = defaultdict(list)
    heading, room = _words(title), _MOST_BYTES
    for place, word in enumerate([*heading, "", *_words(body)], 1):  # the blank keeps a phrase within one of them
        room -= 0 if word in places else len(word.encode()) + 8
        if word and room > 0 and (word not in places or (len(places[word]) < _MOST_PLACES and place < _LAST_PLACE)):
            places[word].append(f"{min(place, _LAST_PLACE)}{'A' * (place <= len(heading))}")
    return " ".join(f"'{word}':{','.join(found)}" for word, found in places.items())


def _snippet(text: str, terms: list[Term]) -> str:
    """The words around the first match, with the matches marked."""
    whole = {word for term in terms for word in _words(term.text)}
    beginnings = tuple(_words(term.text)[-1] for term in terms if term.is_beginning)

    def is_match(found: re.Match[str]) -> bool:
        return any(word in whole or word.startswith(beginnings) for word in _words(found[0]))

    before: list[re.Match[str]] = []
    words = _WORD.finditer(text)
    for found in words:
        before = [*before[-SNIPPET_WORDS // 3 :], found]
        if is_match(found):
            break
    else:
        return ""
    shown = [*before, *(found for _, found in zip(range(SNIPPET_WORDS - len(before)), words, strict=False))]
    start, end = shown[0].start(), shown[-1].end()
    marked = _WORD.sub(lambda found: f"«{found[0]}»" if is_match(found) else found[0], text[start:end])
    return "…" * bool(_WORD.search(text, 0, start)) + marked + "…" * bool(_WORD.search(text, end))
