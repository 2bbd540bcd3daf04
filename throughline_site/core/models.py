from datetime import timedelta
from pathlib import Path
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from throughline_site.core import config, team
from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.callers import Role
from throughline_site.core.local import LocalState
from throughline_site.core.refusals import Invalid

ROLE_CHOICES = [(role.value, role.value) for role in Role]


class Project(models.Model):
    name = models.CharField(max_length=MAX_NAME, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def among(cls, seen: tuple[int, ...] | None) -> models.QuerySet["Project"]:
        """`seen` is a caller's `projects`."""
        return cls.objects.all() if seen is None else cls.objects.filter(pk__in=seen)


class Machine(models.Model):
    """A home of a team whose worker has been seen. Embedded, there is no row."""

    SILENCE = timedelta(seconds=15)

    id = models.CharField(max_length=32, primary_key=True)
    name = models.TextField()
    version = models.TextField()
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def beat(cls, name: str) -> None:
        cls(team.machine_id(), name, config.VERSION, timezone.now()).save()

    @classmethod
    def live(cls) -> models.QuerySet["Machine"]:
        return cls.objects.filter(seen_at__gt=timezone.now() - cls.SILENCE)

    @classmethod
    def name_of(cls, id: str) -> str:
        return str(cls.objects.filter(pk=id).first() or id)


class Bulletin(models.Model):
    """What a worker's machine or a laptop last said about its sessions, which only it can know."""

    machine = models.CharField(max_length=32, primary_key=True)
    name = models.TextField()
    project = models.ForeignKey(Project, models.PROTECT, null=True, help_text="A laptop speaks to one project.")
    seen_at = models.DateTimeField()
    presence = models.JSONField(default=dict)
    relays = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.name

    @property
    def is_current(self) -> bool:
        return timezone.now() - self.seen_at < Machine.SILENCE


class OnAMachine(models.Model):
    machine = models.CharField(max_length=32, default=team.machine_id, editable=False)

    class Meta:
        abstract = True

    @classmethod
    def here(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(machine=team.machine_id())

    @property
    def is_here(self) -> bool:
        return self.machine == team.machine_id()


class Checkout(OnAMachine):
    """A project's folder on one machine. All worktrees of a repository share one."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="checkouts")
    identity = models.TextField()
    path = models.TextField()
    wired = models.BooleanField(default=True, help_text="Off after `init --undo`, until the next `init`.")
    rendered_through = models.BigIntegerField(default=0, help_text="The last journal entry that its files show.")
    rendered_by = models.TextField(blank=True, help_text="The version and the folder of the last full render.")
    requires_gates = models.BooleanField(default=False, help_text="What a laptop says that its clone's settings do.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["machine", "identity"], name="one_checkout_per_repository")]

    def __str__(self) -> str:
        return self.path

    @classmethod
    def in_use(cls) -> models.QuerySet["Checkout"]:
        return cls.here().filter(wired=True)

    @classmethod
    def home_of(cls, project_id: int) -> "Checkout":
        """The oldest of a project's folders that still exists. Its documents are the ones that are mirrored."""
        for checkout in cls.in_use().filter(project=project_id).order_by("pk"):
            if checkout.root.is_dir():
                return checkout
        raise Invalid("This project has no folder on this machine; run `throughline init` in its repository.")

    @property
    def root(self) -> Path:
        return Path(self.path)

    @property
    def identity_path(self) -> Path:
        return Path(self.identity)

    @property
    def docs(self) -> Path:
        return self.root / LocalState(self.identity_path).docs_dir()


class Membership(models.Model):
    project = models.ForeignKey(Project, models.PROTECT)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, to_field="username")
    role = models.CharField(max_length=10, choices=ROLE_CHOICES)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "person"], name="one_role_per_project")]

    def __str__(self) -> str:
        return f"{self.person_id} as {self.role}"


class Invitation(models.Model):
    """A single-use link to join a project or, without a project, to choose a new password."""

    digest = models.CharField(max_length=64, unique=True)
    project = models.ForeignKey(Project, models.PROTECT, null=True)
    name = models.CharField(max_length=MAX_NAME)
    role = models.CharField(max_length=10, choices=ROLE_CHOICES, blank=True)
    inviter = models.CharField(max_length=MAX_NAME, blank=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation of {self.name}"

    @classmethod
    def open(cls) -> models.QuerySet["Invitation"]:
        return cls.objects.filter(expires_at__gt=timezone.now())


class PasswordTry(models.Model):
    """A wrong password, or one that is being checked. In the database, so that every web process counts it."""

    key = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Try at {self.at:%H:%M}"


class Token(models.Model):
    project = models.ForeignKey(Project, models.PROTECT)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, to_field="username", null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    role = models.CharField(max_length=10, choices=ROLE_CHOICES)
    name = models.CharField(max_length=MAX_NAME)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class LoginLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=10, choices=ROLE_CHOICES)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Login link until {self.expires_at:%H:%M}"


class Device(models.Model):
    """A browser that has used a login link or a pairing link, or in which a person has signed in."""

    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, to_field="username", null=True, blank=True)
    name = models.CharField(max_length=MAX_NAME)
    role = models.CharField(max_length=10, choices=ROLE_CHOICES)
    created_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class JournalEntry(models.Model):
    """One change: who made it, through which door, and the values that it replaced."""

    project = models.ForeignKey(Project, models.PROTECT)
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=20)
    subject = models.CharField(max_length=MAX_NAME)
    version = models.PositiveIntegerField(null=True)
    operation = models.CharField(max_length=60)
    role = models.CharField(max_length=10, choices=ROLE_CHOICES)
    caller = models.TextField()
    door = models.CharField(max_length=20)
    session = models.CharField(max_length=MAX_NAME, blank=True)
    replaced = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "journal"
        indexes = [models.Index(fields=["project", "kind", "subject"], name="journal_by_subject")]

    def __str__(self) -> str:
        return f"{self.operation} of {self.kind} {self.subject}"


class Queue(models.TextChoices):
    """Each machine has its own of each."""

    RENDER = "render"
    INDEX = "index"
    BUILDS = "builds"


class Job(OnAMachine):
    """Work that is still to be done. The row goes once it succeeds."""

    task = models.CharField(max_length=200)
    subject = models.BigIntegerField()
    queue = models.CharField(max_length=10, choices=Queue)
    requests = models.PositiveIntegerField(default=1)
    due_at = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["machine", "task", "subject"], name="one_job_per_subject")]

    def __str__(self) -> str:
        return f"{self.task.rpartition('.')[2]} {self.subject}"


class Errand(OnAMachine):
    """A call that another machine waits for. That one deletes the row."""

    AWAITED = timedelta(minutes=1)

    function = models.CharField(max_length=200)
    arguments = models.JSONField()
    asked_at = models.DateTimeField(db_default=Now())  # the database's clock, which both machines share
    is_taken = models.BooleanField(default=False)
    answer = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.function

    @classmethod
    def abandoned(cls) -> models.QuerySet["Errand"]:
        return cls.objects.filter(asked_at__lt=Now() - cls.AWAITED)


class Period(models.Model):
    """When work that one machine does for all is next due."""

    name = models.CharField(max_length=MAX_NAME, primary_key=True)
    due_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
