import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
        ("gates_app", "0001_initial"),
        ("packages_app", "0001_initial"),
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
            name="Sweep",
            fields=[
                (
                    "checkout",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="core.checkout",
                    ),
                ),
                ("cursor", models.TextField()),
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
        migrations.CreateModel(
            name="Link",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("commit", models.CharField(max_length=64)),
                (
                    "package",
                    models.CharField(help_text="An id, since a trailer can come before its package.", max_length=120),
                ),
                ("how", models.CharField(max_length=12)),
                ("subject", models.TextField()),
                ("author", models.TextField()),
                ("authored_at", models.BigIntegerField(help_text="In seconds, as git has it. A rebase keeps it.")),
                ("at", models.DateTimeField()),
                ("is_lost", models.BooleanField(default=False, help_text="No branch holds the commit any more.")),
                (
                    "build",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="gates_app.build"
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="packages_app.claim"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="core.project"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LinkedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField(db_index=True)),
                ("blob", models.CharField(blank=True, max_length=64)),
                ("added", models.BinaryField()),
                ("removed", models.BinaryField()),
                (
                    "link",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="files", to="workspace.link"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Work",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "build_tokens",
                    models.PositiveBigIntegerField(default=0, help_text="Its build's, when its sessions were listed."),
                ),
                ("session", models.CharField(max_length=120)),
                ("role", models.CharField(max_length=10)),
                ("provider", models.CharField(blank=True, max_length=20)),
                ("title", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("seconds", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveBigIntegerField(blank=True, null=True)),
                ("cost_usd", models.FloatField(blank=True, null=True)),
                ("edited", models.JSONField(default=dict, help_text="When it last edited each file.")),
                (
                    "reading",
                    models.TextField(blank=True, help_text="The state of the transcript that these figures come from."),
                ),
                ("is_settled", models.BooleanField(db_index=True, default=False)),
                (
                    "build",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="work",
                        to="gates_app.build",
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="work",
                        to="packages_app.claim",
                    ),
                ),
                (
                    "package",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="work", to="packages_app.package"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="link",
            index=models.Index(fields=["project", "package"], name="link_by_package"),
        ),
        migrations.AddConstraint(
            model_name="link",
            constraint=models.UniqueConstraint(fields=("project", "commit", "package"), name="one_link_per_commit"),
        ),
        migrations.AddConstraint(
            model_name="work",
            constraint=models.UniqueConstraint(fields=("claim", "session"), name="one_work_per_claim"),
        ),
        migrations.AddConstraint(
            model_name="work",
            constraint=models.UniqueConstraint(fields=("build", "session"), name="one_work_per_session_of_a_build"),
        ),
    ]
