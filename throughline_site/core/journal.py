"""Every change is written here in its own transaction. It is how a lower layer tells a higher one."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Model

from throughline_site.core.callers import Caller
from throughline_site.core.models import JournalEntry
from throughline_site.core.prepared import Prepared, Slot

Listener = Callable[[Model, Mapping[str, Any]], None]
_listeners: list[Listener] = []

_LATEST = Prepared(
    lambda: JournalEntry.objects.filter(project=Slot("project")).order_by("-id").values_list("id", "at")[:1]
)
_SINCE = Prepared(
    lambda: JournalEntry.objects.filter(id__gt=Slot("after")).values_list("id", "project", "kind", "subject", "version")
)


class Change(msgspec.Struct):
    id: int
    at: datetime
    version: int | None
    operation: str
    role: str
    caller: str
    door: str
    session: str
    replaced: dict[str, Any]


def listen(listener: Listener) -> None:
    """Call `listener` with each changed row and its replaced values, inside the change's transaction."""
    _listeners.append(listener)


def record(caller: Caller, row: Model, kind: str, subject: str | int, replaced: Mapping[str, Any]) -> None:
    JournalEntry.objects.create(
        project_id=caller.project_id,
        kind=kind,
        subject=str(subject),
        version=getattr(row, "version", None),
        operation=caller.operation,
        role=caller.role,
        caller=caller.name,
        door=caller.door,
        session=caller.session,
        replaced=msgspec.to_builtins(replaced),
    )
    for listener in _listeners:
        listener(row, replaced)


def latest(project_id: int) -> tuple[int, datetime | None]:
    """The id and time of a project's last entry. While they stay the same, so does the project."""
    rows = _LATEST.rows(project=project_id)
    return (rows[0][0], rows[0][1]) if rows else (0, None)


def last_id() -> int:
    return JournalEntry.objects.order_by("-id").values_list("id", flat=True).first() or 0


def since(entry_id: int) -> list[tuple[int, int, str, str, int | None]]:
    """The id, project, kind, subject and version of each later entry."""
    return _SINCE.rows(after=entry_id)


def as_change(entry: JournalEntry) -> Change:
    return msgspec.convert(entry, Change, from_attributes=True)
