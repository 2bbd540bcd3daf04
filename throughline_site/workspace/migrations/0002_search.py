from django.db import migrations

TOKENIZER = "tokenize = 'unicode61 remove_diacritics 2'"


class Migration(migrations.Migration):
    dependencies = [("workspace", "0001_initial")]
    operations = [
        migrations.RunSQL(
            f"CREATE VIRTUAL TABLE {table} USING fts5(title, body, kind UNINDEXED, id UNINDEXED, {TOKENIZER})",
            f"DROP TABLE {table}",
        )
        for table in ("search_record", "search_log")
    ]
