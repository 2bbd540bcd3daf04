"""The key that signs cookies. A team keeps it in the database, so that every web process has the same."""

import secrets
from functools import cache

from throughline_site.core import config, team


@cache
def signing_key() -> str:
    if not team.services():
        return config.kept_secret("secret-key", 32)
    from django.db import connection, transaction

    # No model, since `manage.py check` needs the key before any migration, and no backup should hold it.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("CREATE TABLE IF NOT EXISTS signing_key AS SELECT %s::text AS key", [secrets.token_hex(32)])
        return str(cursor.execute("SELECT key FROM signing_key").fetchone()[0])
