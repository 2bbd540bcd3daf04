"""Writes what was read into the index. Plain SQL, because building model objects would take longer than reading."""

from collections.abc import Container, Iterable, Sequence
from itertools import islice
from math import inf
from typing import Any

from django.db import connections, transaction
from django.db.models import Model

from sessions_app.models import Detail, Session, Source, Spend
from sessions_app.reading.session import Indexed
from sessions_app.reading.spend import SpendRow
from sessions_app.router import INDEX
from sessions_app.signals import sessions_changed
from throughline_site.core import team

_MOVED_SECONDS = 300


def save(outcomes: Sequence[Indexed], laptop: str = "") -> None:
    """Of this machine, or as a laptop sent them. A session has one machine, however many have its transcript."""
    machine, ids = laptop or team.machine_id(), [_id_in(outcome.key) for outcome in outcomes]
    with transaction.atomic(INDEX):
        elsewhere = _held_elsewhere(ids, machine)
        for one in outcomes if not laptop else ():  # a copy that was resumed here takes over
            if one.session and one.session["ended_at"] > elsewhere.get(one.session["id"], inf) + _MOVED_SECONDS:
                del elsewhere[one.session["id"]]
        _remove([outcome.key for outcome in outcomes], machine, elsewhere)
        sources = [(o.key, o.signature, o.size, o.readers is not None, o.problem, o.readers) for o in outcomes]
        _insert(Source, [(machine, *row) for row in sources])
        sessions = [one for one in outcomes if one.session and one.session["id"] not in elsewhere]
        for model in (Session, Detail):
            names = _columns(model)
            common = {"machine": machine, "is_settled": False, "shares_messages": False}
            values = (outcome.session | common | {"session_id": outcome.session["id"]} for outcome in sessions)
            _insert(model, [[row[name] for name in names] for row in values])
        _insert(Spend, [(outcome.session["id"], *row) for outcome in sessions for row in outcome.spend])
    sessions_changed.send(None, ids=ids)


def forget(keys: Iterable[str], laptop: str = "") -> None:
    keys, machine = iter(keys), laptop or team.machine_id()
    while some := list(islice(keys, 500)):
        with transaction.atomic(INDEX):
            elsewhere = _held_elsewhere(list(map(_id_in, some)), machine)
            _remove(some, machine, elsewhere)
            # Another machine with a copy reads it again, and then has the session.
            _delete(Source, "key", [key for key in some if _id_in(key) not in elsewhere])
            # They may now be the only holders of messages that were counted elsewhere.
            Detail.objects.filter(shares_messages=True).update(is_settled=False)
        sessions_changed.send(None, ids=list(map(_id_in, some)))


def clear() -> None:
    with transaction.atomic(INDEX), connections[INDEX].cursor() as cursor:
        for model in (Spend, Detail, Session, Source):
            cursor.execute(f"DELETE FROM {model._meta.db_table}")


def replace_spend(session_id: str, rows: list[SpendRow]) -> None:
    _delete(Spend, "session_id", [session_id])
    _insert(Spend, [(session_id, *row) for row in rows])


def _id_in(key: str) -> str:
    return key.partition(":")[2]


def _held_elsewhere(ids: list[str], machine: str) -> dict[str, float]:
    """When each ended."""
    query = f"SELECT id, ended_at FROM {Session._meta.db_table} WHERE id IN ({_marks(ids)}) AND machine <> %s"
    with connections[INDEX].cursor() as cursor:
        return dict(cursor.execute(query, [*ids, machine]).fetchall()) if ids else {}


def _remove(keys: list[str], machine: str, elsewhere: Container[str]) -> None:
    _delete(Source, "key", keys, machine)
    for model, column in ((Spend, "session_id"), (Detail, "session_id"), (Session, "id")):
        _delete(model, column, [id for id in map(_id_in, keys) if id not in elsewhere])


def _delete(model: type[Model], column: str, values: list[str], machine: str = "") -> None:
    query = f'DELETE FROM {model._meta.db_table} WHERE "{column}" IN ({_marks(values)})'
    if values:
        with connections[INDEX].cursor() as cursor:
            cursor.execute(query + " AND machine = %s" * bool(machine), [*values, machine] if machine else values)


def _insert(model: type[Model], rows: Sequence[Sequence[Any]]) -> None:
    names = _columns(model)
    columns = ", ".join(f'"{name}"' for name in names)
    with connections[INDEX].cursor() as cursor:
        cursor.executemany(f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({_marks(names)})", rows)


def _columns(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields if not field.auto_created]


def _marks(values: Sequence[Any]) -> str:
    return ", ".join(["%s"] * len(values))
