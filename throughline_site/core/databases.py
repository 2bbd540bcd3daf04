"""The two databases, of the working state and of the index of sessions, as Django is to use them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from throughline_site.core import config, team
from throughline_site.core.refusals import Invalid, Refusal

INDEX_SCHEMA = "throughline_sessions"
_LOCK_SECONDS = 15


class Unavailable(Refusal):
    """Made by a door from a database's error. Unlike any other refusal, in a team it may follow a change."""

    code, http_status = "unavailable", 503


def databases() -> dict[str, dict[str, Any]]:
    if services := team.services():
        return {"default": postgres(services.database_url), "sessions": postgres(services.database_url, INDEX_SCHEMA)}
    return {"default": sqlite(config.database_path()), "sessions": sqlite(config.home() / "sessions.sqlite3")}


def sqlite(path: Path) -> dict[str, Any]:
    options = {
        # Taking the write lock at BEGIN makes writers queue, where upgrading a read lock would fail.
        "transaction_mode": "IMMEDIATE",
        "timeout": _LOCK_SECONDS,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "CONN_MAX_AGE": None, "OPTIONS": options}


def postgres(url: str, schema: str = "") -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        given = conninfo_to_dict(url)
    except ProgrammingError:  # its message would quote the password
        raise Invalid(f"{team.DATABASE_URL} cannot be read; write any of @ : / % ? in its password as %XX.") from None
    if "dbname" not in given:
        raise Invalid(f"{team.DATABASE_URL} names no database; end it with /DATABASE.")
    named = {key.upper(): given.pop(key, "") for key in ("user", "password", "host", "port")}
    # A machine that vanishes in the middle of a write must not keep the write lock.
    limits = f"-c lock_timeout={_LOCK_SECONDS}s -c idle_in_transaction_session_timeout=60s -c jit=off"
    options = f"{limits} {given.pop('options', '')}" + f" -c search_path={schema}" * bool(schema)
    return {
        "ENGINE": "throughline_site.core.postgres",
        "NAME": given.pop("dbname"),
        **named,
        "SCHEMA": schema,
        "CONN_MAX_AGE": None,
        "OPTIONS": {"connect_timeout": 5, "keepalives_idle": 15, "tcp_user_timeout": 30_000, "options": options}
        | given,
    }


@contextmanager
def one_moment() -> Iterator[None]:
    """A transaction that only reads. It sees one moment, and holds up no writer however long it lasts."""
    from django.db import connection, transaction

    reader: Any = connection
    reader.ensure_connection()
    reader.transaction_mode = None
    try:
        with transaction.atomic():
            yield
    finally:
        reader.transaction_mode = "IMMEDIATE"


def name() -> str:
    """For messages, so without the password."""
    from django.conf import settings

    given = settings.DATABASES["default"]
    return f"{given['NAME']} on {given['HOST'] or 'localhost'}" if team.services() else str(given["NAME"])


def trouble(error: Exception, *, named: bool = False) -> Unavailable:
    """A connection can be lost after the server has committed, and before it has said so."""
    cause = str(error).partition("\n")[0]
    outcome = "read the record before you repeat a change" if team.services() else "nothing was changed"
    which = f"The database {name()}" if named else "The database"
    return Unavailable(f"{which} could not be used ({cause}); {outcome}, and try `throughline doctor`.")
