import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Dismissal",
            fields=[
                ("key", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("text", models.TextField()),
                ("sent_at", models.DateTimeField(db_index=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Imported",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.TextField(help_text="The format, and the prefix that it was imported with.")),
                ("kind", models.CharField(max_length=20)),
                ("source_id", models.TextField()),
                ("record", models.CharField(max_length=120)),
                (
                    "digests",
                    models.JSONField(default=dict, help_text="Of each value, as it was last taken from the source."),
                ),
                ("project", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
        ),
    ]
