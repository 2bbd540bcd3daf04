from datetime import date, datetime
from typing import Literal

import msgspec
from django.db import models
from django.utils import timezone

from throughline_site.core.arguments import MAX_NAME, MAX_TITLE
from throughline_site.core.models import OnAMachine, Project
from throughline_site.core.records import MirroredRecord, Record


class DecisionStatus(models.TextChoices):
    PROPOSED = "proposed"
    RATIFIED = "ratified"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"


class DecisionView(msgspec.Struct):
    id: int
    title: str
    status: DecisionStatus
    context: str
    decision: str
    alternatives: str
    consequences: str
    paths_glob: list[str]
    source: str
    revisit_rule: str
    revisit_on: date | None
    superseded_by: int | None
    rejection: str
    version: int
    created_at: datetime
    updated_at: datetime
    ratified_at: datetime | None
    reaffirmed_at: datetime | None


class Decision(MirroredRecord):
    KIND = "decision"
    SEARCHED = ("title", "decision", "context", "alternatives", "consequences", "rejection")

    title = models.CharField(max_length=MAX_TITLE)
    status = models.CharField(max_length=12, choices=DecisionStatus, default=DecisionStatus.PROPOSED)
    context = models.TextField()
    decision = models.TextField()
    alternatives = models.TextField(blank=True)
    consequences = models.TextField(blank=True)
    paths_glob = models.JSONField("paths", default=list, blank=True)
    revisit_rule = models.CharField(
        "revisit", max_length=MAX_NAME, blank=True, default="", help_text="A date, or a period such as 6 months."
    )
    revisit_on = models.DateField("next due on", null=True, blank=True)
    superseded_by = models.PositiveIntegerField(null=True, blank=True)
    rejection = models.TextField("why rejected", blank=True)
    ratified_at = models.DateTimeField(null=True, blank=True)
    reaffirmed_at = models.DateTimeField(null=True, blank=True)

    class Meta(MirroredRecord.Meta):
        indexes = [
            models.Index(fields=["project", "status", "number"], name="decision_by_status"),
            models.Index(fields=["project", "status", "revisit_on"], name="decision_by_due_date"),
        ]

    @property
    def is_due(self) -> bool:
        due_on = self.revisit_on if self.status == DecisionStatus.RATIFIED else None
        return due_on is not None and due_on <= timezone.localdate()

    def view(self) -> DecisionView:
        return self.view_as(DecisionView)


class RequirementView(msgspec.Struct):
    id: str
    title: str
    status: str
    text: str
    acceptance: str
    source: str
    version: int
    updated_at: datetime


class Requirement(Record):
    KIND = "requirement"
    ID_FIELD = "key"
    SEARCHED = ("title", "text", "acceptance", "key")

    class Status(models.TextChoices):
        LIVE = "live"
        RETIRED = "retired"
        REMOVED = "removed"

    key = models.CharField("id", max_length=MAX_TITLE)
    title = models.CharField(max_length=MAX_TITLE)
    status = models.CharField(max_length=12, choices=Status)
    text = models.TextField(blank=True)
    acceptance = models.TextField(blank=True)
    source = models.TextField()

    class Meta(Record.Meta):
        constraints = [
            *Record.Meta.constraints,
            models.UniqueConstraint(fields=["project", "key"], name="requirement_id_in_project"),
        ]

    def view(self) -> RequirementView:
        return self.view_as(RequirementView)


class DocumentView(msgspec.Struct):
    id: int
    path: str
    kind: str
    title: str
    status: str
    removed: bool
    text: str
    version: int
    updated_at: datetime


class Document(Record):
    """A file of the integration branch, as it last was."""

    KIND = "document"
    SEARCHED = ("title", "path", "text")

    path = models.TextField()
    kind = models.CharField(max_length=12)
    title = models.CharField(max_length=MAX_TITLE)
    status = models.CharField(max_length=12, blank=True)
    removed = models.BooleanField(default=False)
    blob = models.CharField(max_length=64, blank=True)
    # The id of the package or the decision that it is.
    record = models.CharField(max_length=MAX_NAME, blank=True)
    # For a design: its requirements, and a digest of each as it stood when it was designed.
    designed = models.JSONField(default=dict, blank=True)
    reading = models.BinaryField(default=b"", help_text="What was read from it, so that it is read only once.")
    text = models.TextField(blank=True)

    def view(self) -> DocumentView:
        return self.view_as(DocumentView)


class Mirror(OnAMachine):
    """How far a project's documents have been mirrored, and by which machine."""

    KIND = "mirror"

    project = models.OneToOneField(Project, models.PROTECT)
    branch = models.TextField(blank=True)
    commit = models.CharField(max_length=64, blank=True)
    is_pushed = models.BooleanField(default=False, help_text="Whether `commit` was origin's.")
    requires_gates = models.BooleanField(null=True, help_text="Unknown until the settings have been read.")
    prd_revision = models.CharField(max_length=64, blank=True)
    tips = models.JSONField(default=list, help_text="The commits that `commit` was chosen from.")
    reader = models.TextField(blank=True, help_text="The version and the bounds that the documents were read with.")
    findings = models.JSONField(default=list)
    synced_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.branch} at {self.commit[:7]}"

    @property
    def errors(self) -> int:
        return sum(finding["severity"] == "error" for finding in self.findings)


Skill = Literal["prd-author", "tdd-author"]


class Answer(msgspec.Struct):
    ts: int
    kind: str
    header: str
    question: str
    answer: str


class DraftView(msgspec.Struct):
    skill: str
    started_at: datetime | None
    updated_at: datetime | None
    prd_rev_at_start: str
    prd_moved: bool
    interview: list[Answer]
    assumptions: dict[str, str]
    rubric: dict[str, str]
    draft_doc: str


class Draft(Record):
    """An interview in progress. A discarded one is emptied, so the journal keeps what it held."""

    KIND = "draft"
    ID_FIELD = "skill"
    SEARCHED = ()

    skill = models.CharField(max_length=20)
    started_at = models.DateTimeField(null=True, help_text="Empty when no interview is in progress.")
    prd_rev_at_start = models.CharField(max_length=64, blank=True)
    interview = models.JSONField(default=list)
    draft_doc = models.TextField(blank=True)

    class Meta(Record.Meta):
        constraints = [
            *Record.Meta.constraints,
            models.UniqueConstraint(fields=["project", "skill"], name="draft_skill_in_project"),
        ]

    def view(self, prd_rev: str) -> DraftView:
        answers = msgspec.convert(self.interview, list[Answer])
        headers = [(*map(str.strip, one.header.split(":", 1)), one.answer) for one in answers if ":" in one.header]
        assumptions, rubric = (
            {name: answer for kind, name, answer in headers if kind.lower() == wanted}
            for wanted in ("assumption", "rubric")
        )
        moved = bool(self.started_at) and prd_rev != self.prd_rev_at_start
        updated_at = self.started_at and self.updated_at
        derived = {"interview": answers, "assumptions": assumptions, "rubric": rubric, "updated_at": updated_at}
        return self.view_as(DraftView, prd_moved=moved, **derived)
