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
            name="Package",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("source", models.TextField(blank=True, default="", editable=False)),
                ("key", models.CharField(max_length=120, verbose_name="id")),
                ("slug", models.CharField(editable=False, help_text="The id as a file name.", max_length=120)),
                ("title", models.CharField(max_length=500)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("ready", "Ready"),
                            ("in-progress", "In Progress"),
                            ("done", "Done"),
                            ("abandoned", "Abandoned"),
                        ],
                        default="draft",
                        max_length=12,
                    ),
                ),
                ("priority", models.PositiveSmallIntegerField(default=2)),
                ("labels", models.JSONField(blank=True, default=list)),
                ("parent", models.CharField(blank=True, max_length=120)),
                ("depends_on", models.JSONField(blank=True, default=list)),
                ("waiting", models.BooleanField(default=False, editable=False)),
                ("holder", models.TextField(blank=True)),
                (
                    "verified",
                    models.BooleanField(
                        default=False, help_text="Whether the gates passed. An agent's word is not enough."
                    ),
                ),
                ("claimed_at", models.DateTimeField(blank=True, null=True)),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                ("goal", models.TextField(blank=True)),
                ("acceptance_criteria", models.TextField(blank=True)),
                ("out_of_scope", models.TextField(blank=True)),
                ("decisions_made", models.TextField(blank=True)),
                ("verification", models.TextField(blank=True)),
                ("paths_glob", models.JSONField(blank=True, default=list, verbose_name="paths")),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LogEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.CharField(max_length=10)),
                ("entry", models.TextField()),
                ("timestamp", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "package",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="log_entries",
                        to="packages_app.package",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "log entries",
            },
        ),
        migrations.CreateModel(
            name="Discovery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("blocker", "Blocker"),
                            ("insight", "Insight"),
                            ("hypothesis", "Hypothesis"),
                            ("risk", "Risk"),
                        ],
                        max_length=12,
                    ),
                ),
                ("title", models.CharField(max_length=500)),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "Open"), ("resolved", "Resolved"), ("absorbed", "Absorbed")],
                        default="open",
                        max_length=12,
                    ),
                ),
                ("absorbed_into_kind", models.CharField(blank=True, max_length=12)),
                ("absorbed_into_id", models.CharField(blank=True, max_length=120)),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                ("body", models.TextField()),
                ("resolution", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
                (
                    "package",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="discoveries",
                        to="packages_app.package",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "discoveries",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("holder", models.TextField()),
                ("session", models.CharField(blank=True, db_index=True, max_length=120)),
                ("worktree", models.TextField(blank=True)),
                ("branch", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                (
                    "package",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="claims", to="packages_app.package"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PackageLabel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=120)),
                (
                    "package",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="label_index",
                        to="packages_app.package",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Section",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(editable=False)),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.CharField(max_length=120)),
                ("content", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("for_child", models.BooleanField()),
                (
                    "awaited",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="awaited_by",
                        to="packages_app.package",
                    ),
                ),
                (
                    "waiter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="waits", to="packages_app.package"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="package",
            index=models.Index(fields=["project", "status", "number"], name="package_by_status"),
        ),
        migrations.AddIndex(
            model_name="package",
            index=models.Index(fields=["project", "status", "updated_at"], name="package_by_recency"),
        ),
        migrations.AddIndex(
            model_name="package",
            index=models.Index(fields=["project", "status", "waiting", "priority", "number"], name="package_queue"),
        ),
        migrations.AddIndex(
            model_name="package",
            index=models.Index(fields=["project", "parent", "number"], name="package_by_parent"),
        ),
        migrations.AddConstraint(
            model_name="package",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="package_number_in_project"),
        ),
        migrations.AddConstraint(
            model_name="package",
            constraint=models.UniqueConstraint(fields=("project", "key"), name="package_id_in_project"),
        ),
        migrations.AddConstraint(
            model_name="package",
            constraint=models.UniqueConstraint(fields=("project", "slug"), name="package_file_in_project"),
        ),
        migrations.AddIndex(
            model_name="discovery",
            index=models.Index(fields=["project", "status", "number"], name="discovery_by_status"),
        ),
        migrations.AddIndex(
            model_name="discovery",
            index=models.Index(fields=["project", "status", "kind", "number"], name="discovery_by_kind"),
        ),
        migrations.AddConstraint(
            model_name="discovery",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="discovery_number_in_project"),
        ),
        migrations.AddIndex(
            model_name="packagelabel",
            index=models.Index(fields=["name", "package"], name="package_by_label"),
        ),
        migrations.AddConstraint(
            model_name="section",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="section_number_in_project"),
        ),
        migrations.AddConstraint(
            model_name="section",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="section_name_in_project"),
        ),
    ]
