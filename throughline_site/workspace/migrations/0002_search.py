from typing import Any

from django.db import migrations

LAYOUT = {
    "sqlite": [
        "CREATE VIRTUAL TABLE {table} USING "
        "fts5(title, body, kind UNINDEXED, id UNINDEXED, tokenize = 'unicode61 remove_diacritics 2')"
    ],
    "postgresql": [
        "CREATE TABLE {table} (rowid bigint PRIMARY KEY, title text, body text, kind text, id text, words tsvector)",
        "CREATE INDEX ON {table} USING gin (words)",
    ],
}


def create_tables(apps: Any, editor: Any) -> None:
    for table in ("search_record", "search_log"):
        for statement in LAYOUT[editor.connection.vendor]:
            editor.execute(statement.format(table=table))


class Migration(migrations.Migration):
    dependencies = [("workspace", "0001_initial")]
    operations = [migrations.RunPython(create_tables)]
