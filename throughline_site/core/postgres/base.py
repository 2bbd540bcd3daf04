"""PostgreSQL, made to keep the promises that the services rely on SQLite for."""

import json
import selectors
from typing import Any

from django.db import Error
from django.db.backends.postgresql import base, operations
from psycopg.types.string import StrDumperUnknown

_BY_BYTES = 'COLLATE "C"'
_ONE_MOMENT = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0"
)
_WRITE_LOCK = "SELECT pg_advisory_xact_lock(hashtext('throughline ' || current_schema()))"


class _WithoutNul(StrDumperUnknown):
    """Operations refuse NUL, but a transcript or a committed file may hold one, and PostgreSQL cannot."""

    def dump(self, text: str) -> Any:
        return super().dump(text.replace("\0", "\ufffd"))


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: Any) -> Any:
        return json.dumps(value, cls=encoder)


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations
    transaction_mode: str | None = "IMMEDIATE"  # as SQLite's backend has it
    # jsonb would sort an object's keys, varchar refuse what SQLite takes, and a locale sort text its own way.
    data_types = base.DatabaseWrapper.data_types | {"JSONField": "text", "CharField": "text"}
    data_types_suffix = base.DatabaseWrapper.data_types_suffix | {"CharField": _BY_BYTES, "TextField": _BY_BYTES}

    def get_new_connection(self, conn_params: Any) -> Any:
        connection = super().get_new_connection(conn_params)
        connection.adapters.register_dumper(str, _WithoutNul)
        return connection

    def prepare_database(self) -> None:
        if schema := self.settings_dict.get("SCHEMA"):
            with self.cursor() as cursor:
                cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")

    def _set_autocommit(self, autocommit: bool) -> None:
        """Writers queue, as after BEGIN IMMEDIATE. So a check holds until its commit, and the journal's ids
        are in the order of their commits, which everything that follows the journal depends on.
        """
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if not autocommit:
            try:
                with self.wrap_database_errors:
                    self.connection.execute(_WRITE_LOCK if self.transaction_mode else _ONE_MOMENT)
            except Error:
                self.close()
                raise

    def ensure_connection(self) -> None:
        """Our threads outlive a restart of the server, and their first query after one should not be lost."""
        if self.connection is not None and self.autocommit and not self.in_atomic_block and self._was_dropped():
            self.close()
        super().ensure_connection()

    def _was_dropped(self) -> bool:
        """An idle connection has nothing to read, unless the server has said goodbye."""
        if self.connection.closed:
            return True
        with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
            selector.register(self.connection.fileno(), selectors.EVENT_READ)
            return bool(selector.select(0))
