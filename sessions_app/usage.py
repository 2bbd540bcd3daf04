"""Tokens spent and what they cost. This is never context: a long session spends its context again with each reply."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any, Literal

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from sessions_app import facts, prices, store
from sessions_app.models import Detail, Session, Spend
from sessions_app.ownership import project_namer
from sessions_app.reading.spend import SLOT_SECONDS, add_up
from sessions_app.router import INDEX

Grouping = Literal["day", "project", "model", "session"]

_IDS_IN_MEMORY = 500_000
_COUNTS = ("messages", "input", "cache_write", "cache_read", "output")
_messages = msgspec.msgpack.Decoder(list[facts.Spend])


class Usage(msgspec.Struct):
    name: str
    messages: int = 0
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0
    total: int = 0
    cost_usd: float | None = None  # of the models with a known price
    unpriced_tokens: int = 0


def usage_by(
    groupings: list[Grouping],
    sessions: QuerySet[Session],
    since: date | None,
    until: date | None,
) -> dict[str, list[Usage]]:
    """The rows of each grouping, and under "total" the one row of their sum. Days are the machine's own."""
    settle()
    project_of = project_namer()
    rows = Spend.objects.filter(session__in=sessions) if sessions.query.has_filters() else Spend.objects.all()
    rows = rows.filter(slot__gte=_slot_at(since)) if since else rows
    rows = rows.filter(slot__lt=_slot_at(until + timedelta(1))) if until and until < date.max else rows
    where = ("session__machine", "session__repository", "session__cwd") if "project" in groupings else ("session",) * 3
    day_of = cache(lambda slot: date.fromtimestamp(slot * SLOT_SECONDS).isoformat())
    namers: dict[str, Callable[[Any], str]] = {
        "day": lambda row: day_of(row[1]),
        "model": lambda row: row[2] or "unknown",
        "session": lambda row: row[0],
        "project": lambda row: project_of(*row[4:7]),
        "total": lambda row: "total",
    }
    groups: dict[str, dict[str, list[Any]]] = {name: defaultdict(list) for name in (*groupings, "total")}
    for row in rows.values_list("session", "slot", "model", "size_step", *where, *_COUNTS, "hour_cache_write"):
        messages, fresh, written, read, output, for_an_hour = row[7:]
        total = fresh + written + read + output
        if rate := prices.rates(row[2], row[1] * SLOT_SECONDS // 86_400, row[3]):
            cost = fresh * rate[0] + written * rate[1] + read * rate[2] + output * rate[3] + for_an_hour * rate[4]
        priced = (messages, fresh, written, read, output, total, cost if rate else 0, 0 if rate else total)
        for name, group in groups.items():
            group[namers[name](row)].append(priced)
    summed = {name: _summed(group, by_name=name == "day") for name, group in groups.items()}
    return summed | {"total": summed["total"] or [Usage("total")]}


def _summed(group: dict[str, list[Any]], *, by_name: bool) -> list[Usage]:
    rows = [Usage(name, *map(sum, zip(*parts, strict=True))) for name, parts in group.items()]
    for row in rows:
        row.cost_usd = None if row.unpriced_tokens == row.total else round(row.cost_usd or 0, 4)
    return sorted(rows, key=lambda row: row.name if by_name else (-row.total, row.name))


def _slot_at(day: date) -> int:
    return int(datetime.combine(max(day, date(1971, 1, 1)), time()).timestamp()) // SLOT_SECONDS


def settle() -> None:
    """Count each message for the oldest session that holds it, and for no other.

    Done when usage is asked for, and only for what changed, which spares indexing a row for each message.
    """
    if not Detail.objects.filter(is_settled__in=[False]).exists():
        return
    with transaction.atomic(INDEX):
        sharing = (
            set(Detail.objects.filter(shares_messages__in=[True]).values_list("pk", flat=True)) | _sharing_messages()
        )
        ages = Session.objects.values_list("started_at", "ended_at", "id")
        counted: set[int] = set()
        for *_, id in sorted(age for age in ages if age[2] in sharing) if sharing else ():
            detail = Detail.objects.filter(pk=id)
            ids, packed = detail.values_list("message_ids", "messages").get()
            pairs = zip(array("Q", ids), _messages.decode(packed), strict=True)
            store.replace_spend(id, add_up(message for message_id, message in pairs if message_id not in counted))
            counted.update(array("Q", ids))
            detail.update(shares_messages=True)
        Detail.objects.filter(is_settled__in=[False]).update(is_settled=True)


def _sharing_messages() -> set[str]:
    """The sessions with a message that an unsettled session has too, and those."""
    sharing: set[str] = set()
    for owners in _owners_of_unsettled():
        for id, packed in Detail.objects.values_list("pk", "message_ids").iterator():
            ids = array("Q", packed)
            if not owners.keys().isdisjoint(ids) and (others := set(map(owners.get, ids)) - {id, None}):
                sharing |= {id, *filter(None, others)}
    return sharing


def _owners_of_unsettled() -> Iterator[dict[int, str]]:
    owners: dict[int, str] = {}
    for id, packed in Detail.objects.filter(is_settled__in=[False]).values_list("pk", "message_ids").iterator():
        owners.update(dict.fromkeys(array("Q", packed), id))
        if len(owners) > _IDS_IN_MEMORY:
            yield owners
            owners = {}
    yield owners
