from typing import Any

INDEX = "sessions"


class SessionsApart:
    """The session index has its own SQLite file, so that indexing never holds the lock that a tool call needs."""

    def db_for_read(self, model: Any, **hints: Any) -> str | None:
        return INDEX if model._meta.app_label == "sessions_app" else None

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return (db == INDEX) == (app_label == "sessions_app")
