from datetime import datetime
from typing import Any

import msgspec
from django.db import models
from django.utils import timezone

from throughline_site.core import journal
from throughline_site.core.arguments import MAX_NAME, MAX_TITLE
from throughline_site.core.callers import Caller
from throughline_site.core.models import OnAMachine
from throughline_site.core.records import MirroredRecord, Record, StatusRecord
from throughline_site.core.relays import LAPTOP_TAG

DEFAULT_PRIORITY = 2


class Status(models.TextChoices):
    DRAFT = "draft"
    READY = "ready"
    IN_PROGRESS = "in-progress"
    DONE = "done"
    ABANDONED = "abandoned"


COMMITTED = (Status.READY, Status.IN_PROGRESS)
OPEN = (Status.DRAFT, *COMMITTED)
CLOSED = (Status.DONE, Status.ABANDONED)


class PackageView(msgspec.Struct):
    id: str
    title: str
    status: Status
    verified: bool
    priority: int
    labels: list[str]
    parent: str | None
    depends_on: list[str]
    waiting: bool
    holder: str | None
    goal: str
    acceptance_criteria: str
    out_of_scope: str
    decisions_made: str
    verification: str
    paths_glob: list[str]
    source: str
    version: int
    created_at: datetime
    updated_at: datetime
    claimed_at: datetime | None
    closed_at: datetime | None


class Package(MirroredRecord):
    KIND = "package"
    ID_FIELD = "key"
    BUILD_HOLDER = "build run "  # followed by the run's id
    SEARCHED = (
        *("title", "goal", "acceptance_criteria", "out_of_scope", "decisions_made", "verification"),
        *("key", "labels", "paths_glob"),
    )

    key = models.CharField("id", max_length=MAX_NAME)
    slug = models.CharField(max_length=MAX_NAME, editable=False, help_text="The id as a file name.")
    title = models.CharField(max_length=MAX_TITLE)
    status = models.CharField(max_length=12, choices=Status, default=Status.DRAFT)
    priority = models.PositiveSmallIntegerField(default=DEFAULT_PRIORITY)
    labels = models.JSONField(default=list, blank=True)
    parent = models.CharField(max_length=MAX_NAME, blank=True)
    depends_on = models.JSONField(default=list, blank=True)
    # Derived by graph.py, so that the ready queue is one index scan however many packages wait.
    waiting = models.BooleanField(default=False, editable=False)
    holder = models.TextField(blank=True)
    verified = models.BooleanField(default=False, help_text="Whether the gates passed. An agent's word is not enough.")
    claimed_at = models.DateTimeField(null=True, blank=True)
    closed_at = models.DateTimeField(null=True, blank=True)
    goal = models.TextField(blank=True)
    acceptance_criteria = models.TextField(blank=True)
    out_of_scope = models.TextField(blank=True)
    decisions_made = models.TextField(blank=True)
    verification = models.TextField(blank=True)
    paths_glob = models.JSONField("paths", default=list, blank=True)

    class Meta(StatusRecord.Meta):
        constraints = [
            *StatusRecord.Meta.constraints,
            models.UniqueConstraint(fields=["project", "key"], name="package_id_in_project"),
            models.UniqueConstraint(fields=["project", "slug"], name="package_file_in_project"),
        ]
        indexes = [
            models.Index(fields=["project", "status", "number"], name="package_by_status"),
            models.Index(fields=["project", "status", "updated_at"], name="package_by_recency"),
            models.Index(fields=["project", "status", "waiting", "priority", "number"], name="package_queue"),
            models.Index(fields=["project", "parent", "number"], name="package_by_parent"),
        ]

    @property
    def is_held_by_a_build(self) -> bool:
        return self.holder.startswith(self.BUILD_HOLDER)

    @property
    def standing(self) -> str:
        return f"{self.status} (unverified)" if self.status == Status.DONE and not self.verified else str(self.status)

    def view(self) -> PackageView:
        return self.view_as(PackageView, parent=self.parent or None, holder=self.holder or None)

    def log(self, caller: Caller, text: str) -> "LogEntry":
        entry = LogEntry(package=self, actor=caller.actor, entry=text)
        entry.save(force_insert=True)
        journal.record(caller, entry, LogEntry.KIND, self.key, {})
        return entry


class Claim(OnAMachine):
    """One spell of work on a package. It outlives the session's transcript, and ties commits to the package."""

    package = models.ForeignKey(Package, models.PROTECT, related_name="claims")
    holder = models.TextField()
    session = models.CharField(max_length=MAX_NAME, blank=True, db_index=True)
    worktree = models.TextField(blank=True)
    branch = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"claim of {self.package.key} by {self.holder}"

    @property
    def place(self) -> str:
        """Its worktree, tagged if it is on another machine, which may have the same paths. A laptop tags its own."""
        is_plain = self.is_here or not self.worktree or LAPTOP_TAG.match(self.worktree)
        return self.worktree if is_plain else f"{self.machine}:{self.worktree}"


class Wait(models.Model):
    """An index of `depends_on` and `parent`: a package waits for its dependencies, and a parent for its children."""

    waiter = models.ForeignKey(Package, models.CASCADE, related_name="waits")
    awaited = models.ForeignKey(Package, models.CASCADE, related_name="awaited_by")
    for_child = models.BooleanField()

    def __str__(self) -> str:
        return f"{self.waiter} waits for {self.awaited}"


class PackageLabel(models.Model):
    """An index of `labels`."""

    package = models.ForeignKey(Package, models.CASCADE, related_name="label_index")
    name = models.CharField(max_length=MAX_NAME)

    class Meta:
        indexes = [models.Index(fields=["name", "package"], name="package_by_label")]

    def __str__(self) -> str:
        return self.name


class LogEntryView(msgspec.Struct):
    id: int
    package_id: str
    actor: str
    entry: str
    timestamp: datetime


class LogEntry(models.Model):
    KIND = "log"

    package = models.ForeignKey(Package, models.PROTECT, related_name="log_entries")
    actor = models.CharField(max_length=10)
    entry = models.TextField()
    timestamp = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "log entries"

    def __str__(self) -> str:
        return f"log entry {self.pk}"

    def view(self, package_key: str) -> LogEntryView:
        return LogEntryView(self.pk, package_key, self.actor, self.entry, self.timestamp)


class DiscoveryKind(models.TextChoices):
    BLOCKER = "blocker"
    INSIGHT = "insight"
    HYPOTHESIS = "hypothesis"
    RISK = "risk"


class DiscoveryStatus(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"
    ABSORBED = "absorbed"


class DiscoveryView(msgspec.Struct):
    id: int
    kind: DiscoveryKind
    title: str
    body: str
    status: DiscoveryStatus
    resolution: str | None
    package_id: str | None
    absorbed_into_id: str | None
    absorbed_into_kind: str | None
    version: int
    created_at: datetime
    resolved_at: datetime | None


class Discovery(StatusRecord):
    KIND = "discovery"
    SEARCHED = ("title", "body", "resolution")

    kind = models.CharField(max_length=12, choices=DiscoveryKind)
    title = models.CharField(max_length=MAX_TITLE)
    status = models.CharField(max_length=12, choices=DiscoveryStatus, default=DiscoveryStatus.OPEN)
    package = models.ForeignKey(Package, models.PROTECT, null=True, blank=True, related_name="discoveries")
    absorbed_into_kind = models.CharField(max_length=12, blank=True)
    absorbed_into_id = models.CharField(max_length=MAX_NAME, blank=True)
    resolved_at = models.DateTimeField(null=True, blank=True)
    body = models.TextField()
    resolution = models.TextField(blank=True)

    class Meta(StatusRecord.Meta):
        verbose_name_plural = "discoveries"
        indexes = [
            models.Index(fields=["project", "status", "number"], name="discovery_by_status"),
            models.Index(fields=["project", "status", "kind", "number"], name="discovery_by_kind"),
        ]

    def view(self) -> DiscoveryView:
        unset: dict[str, Any] = {
            name: getattr(self, name) or None for name in ("resolution", "absorbed_into_id", "absorbed_into_kind")
        }
        return self.view_as(DiscoveryView, package_id=self.package.key if self.package else None, **unset)


class SectionView(msgspec.Struct):
    name: str
    content: str
    version: int
    updated_at: datetime


class Section(Record):
    KIND = "section"
    ID_FIELD = "name"
    SEARCHED = ("name", "content")

    name = models.CharField(max_length=MAX_NAME)
    content = models.TextField(blank=True)

    class Meta(Record.Meta):
        constraints = [
            *Record.Meta.constraints,
            models.UniqueConstraint(fields=["project", "name"], name="section_name_in_project"),
        ]

    def view(self) -> SectionView:
        return self.view_as(SectionView)
