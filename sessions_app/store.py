"""Writes what was read into the index. Plain SQL, because building model objects would take longer than reading."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from django.db import connections, transaction
from django.db.models import Model
from django.dispatch import Signal

from sessions_app.models import Detail, Session, Source, Spend
from sessions_app.reading.session import Indexed
from sessions_app.reading.spend import SpendRow
from sessions_app.router import INDEX

# Sent with `ids`, after the commit, in the process that wrote.
sessions_changed = Signal()


def save(outcomes: Sequence[Indexed]) -> None:
    sessions = [outcome for outcome in outcomes if outcome.session]
    with transaction.atomic(INDEX):
        _remove([outcome.key for outcome in outcomes])
        _insert(Source, [(o.key, o.signature, o.size, o.readers is not None, o.problem, o.readers) for o in outcomes])
        for model in (Session, Detail):
            names = _columns(model)
            settling = {"is_settled": False, "shares_messages": False}
            values = (outcome.session | settling | {"session_id": outcome.session["id"]} for outcome in sessions)
            _insert(model, [[row[name] for name in names] for row in values])
        _insert(Spend, [(outcome.session["id"], *row) for outcome in sessions for row in outcome.spend])
    sessions_changed.send(None, ids=[_id_in(outcome.key) for outcome in outcomes])


def forget(keys: Iterable[str]) -> None:
    keys = iter(keys)
    while some := list(islice(keys, 500)):
        with transaction.atomic(INDEX):
            _remove(some)
            # They may now be the only holders of messages that were counted elsewhere.
            Detail.objects.filter(shares_messages=True).update(is_settled=False)
        sessions_changed.send(None, ids=list(map(_id_in, some)))


def replace_spend(session_id: str, rows: list[SpendRow]) -> None:
    _delete(Spend, "session_id", [session_id])
    _insert(Spend, [(session_id, *row) for row in rows])


def _id_in(key: str) -> str:
    return key.partition(":")[2]


def _remove(keys: list[str]) -> None:
    _delete(Source, "key", keys)
    for model, column in ((Spend, "session_id"), (Detail, "session_id"), (Session, "id")):
        _delete(model, column, list(map(_id_in, keys)))


def _delete(model: type[Model], column: str, values: list[str]) -> None:
    with connections[INDEX].cursor() as cursor:
        cursor.execute(f'DELETE FROM {model._meta.db_table} WHERE "{column}" IN ({_marks(values)})', values)


def _insert(model: type[Model], rows: Sequence[Sequence[Any]]) -> None:
    names = _columns(model)
    columns = ", ".join(f'"{name}"' for name in names)
    with connections[INDEX].cursor() as cursor:
        cursor.executemany(f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({_marks(names)})", rows)


def _columns(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields if not field.auto_created]


def _marks(values: Sequence[Any]) -> str:
    return ", ".join(["%s"] * len(values))
