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
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("title", models.CharField(max_length=500)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("ratified", "Ratified"),
                            ("rejected", "Rejected"),
                            ("superseded", "Superseded"),
                        ],
                        default="proposed",
                        max_length=12,
                    ),
                ),
                ("context", models.TextField()),
                ("decision", models.TextField()),
                ("alternatives", models.TextField(blank=True)),
                ("consequences", models.TextField(blank=True)),
                ("paths_glob", models.JSONField(blank=True, default=list, verbose_name="paths")),
                ("revisit_on", models.DateField(blank=True, null=True)),
                ("superseded_by", models.PositiveIntegerField(blank=True, null=True)),
                ("rejection", models.TextField(blank=True, verbose_name="why rejected")),
                ("ratified_at", models.DateTimeField(blank=True, null=True)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
                "indexes": [models.Index(fields=["project", "status", "number"], name="decision_by_status")],
                "constraints": [
                    models.UniqueConstraint(fields=("project", "number"), name="decision_number_in_project")
                ],
            },
        ),
    ]
