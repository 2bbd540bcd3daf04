from django.db import models
from django.utils import timezone

from gates_app.models import Build
from packages_app.models import Claim, Package
from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.models import Checkout, Project
from throughline_site.workspace.moving.models import Imported as Imported


class Dismissal(models.Model):
    """A warning that a person has seen enough of."""

    key = models.CharField(max_length=16, primary_key=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.key


class Notice(models.Model):
    """Something that needed a person while notices were on. The row is what keeps it from being told twice."""

    key = models.TextField(primary_key=True)
    text = models.TextField()
    sent_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return self.text


class Link(models.Model):
    """A commit of a package. It stays when the commit is gone, so that a squash or a rebase of it is known."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    commit = models.CharField(max_length=64)
    package = models.CharField(max_length=MAX_NAME, help_text="An id, since a trailer can come before its package.")
    how = models.CharField(max_length=12)
    claim = models.ForeignKey(Claim, models.SET_NULL, null=True, blank=True)
    build = models.ForeignKey(Build, models.SET_NULL, null=True, blank=True)
    subject = models.TextField()
    author = models.TextField()
    authored_at = models.BigIntegerField(help_text="In seconds, as git has it. A rebase keeps it.")
    at = models.DateTimeField()
    is_lost = models.BooleanField(default=False, help_text="No branch holds the commit any more.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "commit", "package"], name="one_link_per_commit")]
        indexes = [models.Index(fields=["project", "package"], name="link_by_package")]

    def __str__(self) -> str:
        return f"{self.commit[:7]} of {self.package}"


class LinkedFile(models.Model):
    """What a linked commit did to one file. Lines are kept as 32-bit digests, never as text."""

    link = models.ForeignKey(Link, models.CASCADE, related_name="files")
    path = models.TextField(db_index=True)
    blob = models.CharField(max_length=64, blank=True)
    added = models.BinaryField()
    removed = models.BinaryField()

    def __str__(self) -> str:
        return self.path


class Sweep(models.Model):
    """How far a checkout's commits have been linked."""

    checkout = models.OneToOneField(Checkout, models.CASCADE, primary_key=True)
    cursor = models.TextField()

    def __str__(self) -> str:
        return f"sweep of {self.checkout}"


class Work(models.Model):
    """A session's part in a package, under a claim or in a build. It outlives the transcript."""

    package = models.ForeignKey(Package, models.CASCADE, related_name="work")
    claim = models.ForeignKey(Claim, models.CASCADE, null=True, blank=True, related_name="work")
    build = models.ForeignKey(Build, models.CASCADE, null=True, blank=True, related_name="work")
    build_tokens = models.PositiveBigIntegerField(default=0, help_text="Its build's, when its sessions were listed.")
    session = models.CharField(max_length=MAX_NAME)
    role = models.CharField(max_length=10)
    provider = models.CharField(max_length=20, blank=True)
    title = models.TextField(blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    seconds = models.PositiveIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(null=True, blank=True)
    cost_usd = models.FloatField(null=True, blank=True)
    edited = models.JSONField(default=dict, help_text="When it last edited each file.")
    reading = models.TextField(blank=True, help_text="The state of the transcript that these figures come from.")
    is_settled = models.BooleanField(default=False, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["claim", "session"], name="one_work_per_claim"),
            models.UniqueConstraint(fields=["build", "session"], name="one_work_per_session_of_a_build"),
        ]

    def __str__(self) -> str:
        return f"{self.role} session {self.session}"
