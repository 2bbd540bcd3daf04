import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import throughline_site.core.team


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Errand",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("function", models.CharField(max_length=200)),
                ("arguments", models.JSONField()),
                ("asked_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("is_taken", models.BooleanField(default=False)),
                ("answer", models.JSONField(default=dict)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LoginLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("agent", "agent"),
                            ("human", "human"),
                            ("maintainer", "maintainer"),
                            ("owner", "owner"),
                        ],
                        max_length=10,
                    ),
                ),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Machine",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("name", models.TextField()),
                ("version", models.TextField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="PasswordTry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(db_index=True, max_length=64)),
                ("at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Period",
            fields=[
                ("name", models.CharField(max_length=120, primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=120, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Device",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=120)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("agent", "agent"),
                            ("human", "human"),
                            ("maintainer", "maintainer"),
                            ("owner", "owner"),
                        ],
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "person",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                        to_field="username",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("task", models.CharField(max_length=200)),
                ("subject", models.BigIntegerField()),
                (
                    "queue",
                    models.CharField(
                        choices=[("render", "Render"), ("index", "Index"), ("builds", "Builds")], max_length=10
                    ),
                ),
                ("requests", models.PositiveIntegerField(default=1)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("machine", "task", "subject"), name="one_job_per_subject")
                ],
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("name", models.CharField(max_length=120)),
                (
                    "role",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("agent", "agent"),
                            ("human", "human"),
                            ("maintainer", "maintainer"),
                            ("owner", "owner"),
                        ],
                        max_length=10,
                    ),
                ),
                ("inviter", models.CharField(blank=True, max_length=120)),
                ("expires_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Bulletin",
            fields=[
                ("machine", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("name", models.TextField()),
                ("seen_at", models.DateTimeField()),
                ("presence", models.JSONField(default=dict)),
                ("relays", models.JSONField(default=dict)),
                (
                    "project",
                    models.ForeignKey(
                        help_text="A laptop speaks to one project.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="core.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("agent", "agent"),
                            ("human", "human"),
                            ("maintainer", "maintainer"),
                            ("owner", "owner"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=120)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "person",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                        to_field="username",
                    ),
                ),
                ("project", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("agent", "agent"),
                            ("human", "human"),
                            ("maintainer", "maintainer"),
                            ("owner", "owner"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL, to_field="username"
                    ),
                ),
                ("project", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "person"), name="one_role_per_project")],
            },
        ),
        migrations.CreateModel(
            name="JournalEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("kind", models.CharField(max_length=20)),
                ("subject", models.CharField(max_length=120)),
                ("version", models.PositiveIntegerField(null=True)),
                ("operation", models.CharField(max_length=60)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("agent", "agent"),
                            ("human", "human"),
                            ("maintainer", "maintainer"),
                            ("owner", "owner"),
                        ],
                        max_length=10,
                    ),
                ),
                ("caller", models.TextField()),
                ("door", models.CharField(max_length=20)),
                ("session", models.CharField(blank=True, max_length=120)),
                ("replaced", models.JSONField(default=dict)),
                ("project", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="core.project")),
            ],
            options={
                "verbose_name_plural": "journal",
                "indexes": [models.Index(fields=["project", "kind", "subject"], name="journal_by_subject")],
            },
        ),
        migrations.CreateModel(
            name="Checkout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(default=throughline_site.core.team.machine_id, editable=False, max_length=32),
                ),
                ("identity", models.TextField()),
                ("path", models.TextField()),
                (
                    "wired",
                    models.BooleanField(default=True, help_text="Off after `init --undo`, until the next `init`."),
                ),
                (
                    "rendered_through",
                    models.BigIntegerField(default=0, help_text="The last journal entry that its files show."),
                ),
                (
                    "rendered_by",
                    models.TextField(blank=True, help_text="The version and the folder of the last full render."),
                ),
                (
                    "requires_gates",
                    models.BooleanField(default=False, help_text="What a laptop says that its clone's settings do."),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="checkouts", to="core.project"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("machine", "identity"), name="one_checkout_per_repository")
                ],
            },
        ),
    ]
