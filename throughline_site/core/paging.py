"""Cursor pages. A cursor is the sort key of the last row, so a late page costs what the first does."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, TypedDict, TypeVar, Unpack

from django.db.models import Q, QuerySet
from msgspec import Meta, Struct

from throughline_site.core.refusals import Invalid

T = TypeVar("T")

PAGE_SIZE = 50
MAX_PAGE_SIZE = 1000

Cursor = Annotated[str, Meta(max_length=40)]
Limit = Annotated[int, Meta(ge=1, le=MAX_PAGE_SIZE)]


class Paging(TypedDict, total=False):
    cursor: Cursor | None
    limit: Limit | None
    reverse: Annotated[bool, Meta(description="Last first.")] | None
    brief: Annotated[bool, Meta(description="Only the fields that identify each row.")] | None


class Page(Struct, Generic[T]):
    results: list[T]
    next: str | None


def paginate(
    rows: QuerySet[Any],
    order: tuple[str, ...],
    present: Callable[[Any], T],
    brief_columns: Mapping[str, str] | None = None,
    **paging: Unpack[Paging],
) -> Page[T]:
    """`order` names one or two integer columns; `brief_columns` maps a brief row's fields to columns."""
    limit, reverse = paging.get("limit") or PAGE_SIZE, paging.get("reverse")
    rows = rows.order_by(*(f"-{column}" if reverse else column for column in order))
    if cursor := paging.get("cursor"):
        rows = rows.filter(_after(cursor, order, "lt" if reverse else "gt"))
    results: list[Any]
    if brief_columns and paging.get("brief"):
        found = list(rows.values_list(*brief_columns.values(), *order)[: limit + 1])
        results = [dict(zip(brief_columns, row, strict=False)) for row in found[:limit]]
        keys = [row[len(brief_columns) :] for row in found[limit - 1 :]]
    else:
        found = list(rows[: limit + 1])
        results = [present(row) for row in found[:limit]]
        keys = [[getattr(row, column) for column in order] for row in found[limit - 1 :]]
    return Page(results, ".".join(map(str, keys[0])) if len(found) > limit else None)


def _after(cursor: str, order: tuple[str, ...], comparison: str) -> Q:
    if not re.fullmatch(r"\.".join([r"-?[0-9]{1,18}"] * len(order)), cursor):
        raise Invalid("`cursor` must be the `next` of the previous page.")
    key = [int(part) for part in cursor.split(".")]
    later = Q(**{f"{order[0]}__{comparison}": key[0]})
    return later | Q(**{order[0]: key[0], f"{order[1]}__{comparison}": key[1]}) if len(order) == 2 else later
