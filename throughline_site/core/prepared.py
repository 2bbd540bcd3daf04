"""ORM queries that are compiled once. Building a query costs about ten times as much as running it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from django.db import connections, models
from django.db.models import QuerySet


class Slot(models.Expression):
    """Stands for a number or a text that each run supplies."""

    def __init__(self, name: str) -> None:
        super().__init__(output_field=models.Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Prepared:
    def __init__(self, build: Callable[[], QuerySet[Any, Any]]) -> None:
        self._build = build

    @cached_property
    def _compiled(self) -> tuple[Any, str, Sequence[Any], Any]:
        query = self._build()
        compiler = query.query.get_compiler(query.db)
        sql, parameters = compiler.as_sql()
        return compiler, sql, parameters, compiler.get_converters([column for column, *_ in compiler.select])

    def rows(self, **slots: int | str) -> list[Any]:
        compiler, sql, parameters, converters = self._compiled
        with connections[compiler.using].cursor() as cursor:
            cursor.execute(sql, [slots[one.name] if isinstance(one, Slot) else one for one in parameters])
            rows: list[Any] = cursor.fetchall()
        return list(compiler.apply_converters(rows, converters)) if converters else rows

    def objects(self, **slots: int | str) -> list[Any]:
        """For a query that selects all of one model's columns."""
        model = self._compiled[0].query.model
        return [model(*row) for row in self.rows(**slots)]
