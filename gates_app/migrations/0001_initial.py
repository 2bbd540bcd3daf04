import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import throughline_site.core.team


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
        ("packages_app", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("commands", models.JSONField(default=dict)),
                (
                    "unconfined",
                    models.BooleanField(default=False, help_text="Whether it covers running without a sandbox."),
                ),
                ("approved_by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("project", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("halt_cause", models.CharField(blank=True, max_length=40)),
                ("halt_gate", models.CharField(blank=True, max_length=20)),
                ("halt_detail", models.TextField(blank=True)),
                ("key", models.CharField(max_length=30, verbose_name="id")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("halted", "Halted"),
                            ("done", "Done"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("stacked", "Stacked"),
                            ("combined", "Combined"),
                            ("parallel", "Parallel"),
                            ("submitted", "Submitted"),
                        ],
                        default="stacked",
                        max_length=10,
                    ),
                ),
                ("root", models.TextField(blank=True, help_text="The checkout whose repository holds its branches.")),
                ("base_branch", models.TextField(blank=True)),
                ("base_commit", models.CharField(blank=True, max_length=64)),
                ("checks", models.JSONField(default=dict, help_text="The approved commands.")),
                (
                    "baseline",
                    models.JSONField(
                        default=dict, help_text="The base commit and the commands that were last tried on it."
                    ),
                ),
                ("agents", models.JSONField(default=dict, help_text="The author, the verifier and the reviewer.")),
                (
                    "submitter",
                    models.TextField(blank=True, help_text="The client and model that submitted the branch, if known."),
                ),
                ("started_by", models.TextField(blank=True)),
                (
                    "session",
                    models.CharField(blank=True, help_text="The conversation that started it.", max_length=120),
                ),
                (
                    "is_told",
                    models.BooleanField(default=False, help_text="Whether that conversation has heard how it ended."),
                ),
                ("halt_package", models.CharField(blank=True, max_length=120)),
                ("resume_at", models.DateTimeField(blank=True, help_text="When a pause ends by itself.", null=True)),
                ("max_tokens", models.PositiveBigIntegerField(blank=True, null=True)),
                ("max_minutes", models.PositiveIntegerField(blank=True, null=True)),
                ("seconds", models.FloatField(default=0, help_text="Time spent running, without pauses.")),
                (
                    "retries",
                    models.PositiveSmallIntegerField(default=0, help_text="Transient faults since the last progress."),
                ),
                (
                    "launches",
                    models.PositiveSmallIntegerField(default=0, help_text="Runners started since the last progress."),
                ),
                ("pid", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "processes",
                    models.JSONField(
                        default=list, help_text="The id and start time of each of the runner's descendants."
                    ),
                ),
                ("heartbeat_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "attempt_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Gates that failed before this are tried again."
                    ),
                ),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                ("project", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
        ),
        migrations.CreateModel(
            name="Learning",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "status",
                    models.CharField(
                        choices=[("pending", "Pending"), ("accepted", "Accepted"), ("dismissed", "Dismissed")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("tag", models.CharField(max_length=120)),
                ("packages", models.JSONField(default=list)),
                ("findings", models.JSONField(default=list)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="learnings", to="gates_app.run"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Build",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("halt_cause", models.CharField(blank=True, max_length=40)),
                ("halt_gate", models.CharField(blank=True, max_length=20)),
                ("halt_detail", models.TextField(blank=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("building", "Building"),
                            ("done", "Done"),
                            ("halted", "Halted"),
                            ("blocked", "Blocked"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        blank=True, help_text="A gate, or such as setup, author or rework.", max_length=20
                    ),
                ),
                (
                    "briefing",
                    models.JSONField(
                        default=dict, help_text="The package as it stood when the run was last asked for."
                    ),
                ),
                ("branch", models.TextField()),
                ("base", models.CharField(blank=True, max_length=64)),
                ("head", models.CharField(blank=True, max_length=64)),
                ("steps_done", models.PositiveSmallIntegerField(default=0)),
                ("steps_reviewed", models.PositiveSmallIntegerField(default=0)),
                ("reviewed_through", models.CharField(blank=True, max_length=64)),
                ("reworks", models.PositiveSmallIntegerField(default=0)),
                (
                    "attempts",
                    models.JSONField(default=dict, help_text="Reworks since the last recovery, by gate and step."),
                ),
                (
                    "revised_at",
                    models.DateTimeField(blank=True, help_text="When a resume found its design revised.", null=True),
                ),
                (
                    "verified_commit",
                    models.CharField(blank=True, help_text="Where the gates passed.", max_length=64),
                ),
                ("diff", models.JSONField(default=dict, help_text="Lines added and removed, by file.")),
                ("pushed", models.BooleanField(default=False)),
                ("pull_request", models.TextField(blank=True)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("session", models.CharField(blank=True, help_text="The author's latest session.", max_length=120)),
                (
                    "log_tail",
                    models.TextField(blank=True, help_text="In a team, the end of its log, for the other machines."),
                ),
                (
                    "session_at_work",
                    models.TextField(blank=True, help_text="Likewise, the last session that its log names."),
                ),
                ("merged_at", models.DateTimeField(blank=True, null=True)),
                (
                    "package",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="builds", to="packages_app.package"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="builds", to="gates_app.run"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("gate", models.CharField(max_length=20)),
                (
                    "step",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="For the review of one step; 0 for the whole."
                    ),
                ),
                ("base", models.CharField(max_length=64)),
                ("commit", models.CharField(db_index=True, max_length=64)),
                ("verdict", models.CharField(max_length=10)),
                ("findings", models.JSONField(default=list)),
                ("evidence", models.JSONField(default=dict)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "build",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="verdicts", to="gates_app.build"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["state"], name="run_by_state"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["session"], name="run_by_session"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("project", "key"), name="run_id_in_project"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ("queued", "running", "paused"))),
                fields=("project",),
                name="one_active_run",
            ),
        ),
    ]
