import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import throughline_site.core.team


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Mirror",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("branch", models.TextField(blank=True)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("is_pushed", models.BooleanField(default=False, help_text="Whether `commit` was origin's.")),
                (
                    "requires_gates",
                    models.BooleanField(help_text="Unknown until the settings have been read.", null=True),
                ),
                ("prd_revision", models.CharField(blank=True, max_length=64)),
                ("tips", models.JSONField(default=list, help_text="The commits that `commit` was chosen from.")),
                (
                    "reader",
                    models.TextField(
                        blank=True, help_text="The version and the bounds that the documents were read with."
                    ),
                ),
                ("findings", models.JSONField(default=list)),
                ("synced_at", models.DateTimeField(null=True)),
                ("project", models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("source", models.TextField(blank=True, default="", editable=False)),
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
                (
                    "revisit_rule",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="A date, or a period such as 6 months.",
                        max_length=120,
                        verbose_name="revisit",
                    ),
                ),
                ("revisit_on", models.DateField(blank=True, null=True, verbose_name="next due on")),
                ("superseded_by", models.PositiveIntegerField(blank=True, null=True)),
                ("rejection", models.TextField(blank=True, verbose_name="why rejected")),
                ("ratified_at", models.DateTimeField(blank=True, null=True)),
                ("reaffirmed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
                "indexes": [
                    models.Index(fields=["project", "status", "number"], name="decision_by_status"),
                    models.Index(fields=["project", "status", "revisit_on"], name="decision_by_due_date"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("project", "number"), name="decision_number_in_project")
                ],
            },
        ),
        migrations.CreateModel(
            name="Document",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("path", models.TextField()),
                ("kind", models.CharField(max_length=12)),
                ("title", models.CharField(max_length=500)),
                ("status", models.CharField(blank=True, max_length=12)),
                ("removed", models.BooleanField(default=False)),
                ("blob", models.CharField(blank=True, max_length=64)),
                ("record", models.CharField(blank=True, max_length=120)),
                ("designed", models.JSONField(blank=True, default=dict)),
                (
                    "reading",
                    models.BinaryField(default=b"", help_text="What was read from it, so that it is read only once."),
                ),
                ("text", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("project", "number"), name="document_number_in_project")
                ],
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("skill", models.CharField(max_length=20)),
                ("started_at", models.DateTimeField(help_text="Empty when no interview is in progress.", null=True)),
                ("prd_rev_at_start", models.CharField(blank=True, max_length=64)),
                ("interview", models.JSONField(default=list)),
                ("draft_doc", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("project", "number"), name="draft_number_in_project"),
                    models.UniqueConstraint(fields=("project", "skill"), name="draft_skill_in_project"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Requirement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("key", models.CharField(max_length=500, verbose_name="id")),
                ("title", models.CharField(max_length=500)),
                (
                    "status",
                    models.CharField(
                        choices=[("live", "Live"), ("retired", "Retired"), ("removed", "Removed")], max_length=12
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("acceptance", models.TextField(blank=True)),
                ("source", models.TextField()),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=("project", "number"), name="requirement_number_in_project"),
                    models.UniqueConstraint(fields=("project", "key"), name="requirement_id_in_project"),
                ],
            },
        ),
    ]
