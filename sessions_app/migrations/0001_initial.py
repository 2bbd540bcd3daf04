import django.db.models.deletion
from django.db import migrations, models

import throughline_site.core.team


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Session",
            fields=[
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("id", models.TextField(primary_key=True, serialize=False)),
                ("provider", models.CharField(max_length=20)),
                ("title", models.TextField()),
                ("cwd", models.TextField(blank=True, verbose_name="folder")),
                ("repository", models.TextField(blank=True)),
                ("branch", models.TextField(blank=True)),
                ("model", models.TextField(blank=True)),
                ("started_at", models.FloatField()),
                ("ended_at", models.FloatField()),
                ("modified_at", models.FloatField(db_index=True)),
                (
                    "recency",
                    models.BigIntegerField(
                        help_text="The end in milliseconds, then digits of the id: a key for paging."
                    ),
                ),
                ("agent_count", models.PositiveIntegerField(verbose_name="agents")),
                ("tool_calls", models.PositiveIntegerField()),
                ("all_agent_context", models.BigIntegerField()),
                ("skipped_lines", models.PositiveIntegerField()),
                ("first_edit_at", models.FloatField(null=True)),
                ("last_edit_at", models.FloatField(db_index=True, null=True)),
                ("limits_at", models.FloatField(db_index=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("key", models.TextField()),
                ("signature", models.CharField(max_length=16)),
                ("size", models.BigIntegerField()),
                ("is_resumable", models.BooleanField()),
                ("problem", models.TextField(blank=True)),
                ("readers", models.BinaryField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Spend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slot", models.IntegerField(db_index=True)),
                ("model", models.TextField()),
                ("size_step", models.PositiveSmallIntegerField()),
                ("messages", models.IntegerField()),
                ("input", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("hour_cache_write", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Detail",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="sessions_app.session",
                    ),
                ),
                ("is_settled", models.BooleanField(db_index=True)),
                ("shares_messages", models.BooleanField(db_index=True)),
                ("message_ids", models.BinaryField()),
                ("edits", models.BinaryField()),
                ("snapshot", models.BinaryField()),
                ("messages", models.BinaryField()),
            ],
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["recency"], name="session_by_recency"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["repository", "recency"], name="session_by_repository"),
        ),
        migrations.AddConstraint(
            model_name="source",
            constraint=models.UniqueConstraint(fields=("key", "machine"), name="one_source_per_machine"),
        ),
        migrations.AddField(
            model_name="spend",
            name="session",
            field=models.ForeignKey(
                db_constraint=False, on_delete=django.db.models.deletion.CASCADE, to="sessions_app.session"
            ),
        ),
    ]
