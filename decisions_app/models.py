from datetime import date, datetime

import msgspec
from django.db import models

from throughline_site.core.arguments import MAX_TITLE
from throughline_site.core.records import StatusRecord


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
    revisit_on: date | None
    superseded_by: int | None
    rejection: str
    version: int
    created_at: datetime
    updated_at: datetime
    ratified_at: datetime | None


class Decision(StatusRecord):
    KIND = "decision"
    SEARCHED = ("title", "decision", "context", "alternatives", "consequences", "rejection")

    title = models.CharField(max_length=MAX_TITLE)
    status = models.CharField(max_length=12, choices=DecisionStatus, default=DecisionStatus.PROPOSED)
    context = models.TextField()
    decision = models.TextField()
    alternatives = models.TextField(blank=True)
    consequences = models.TextField(blank=True)
    paths_glob = models.JSONField("paths", default=list, blank=True)
    revisit_on = models.DateField(null=True, blank=True)
    superseded_by = models.PositiveIntegerField(null=True, blank=True)
    rejection = models.TextField("why rejected", blank=True)
    ratified_at = models.DateTimeField(null=True, blank=True)

    class Meta(StatusRecord.Meta):
        indexes = [models.Index(fields=["project", "status", "number"], name="decision_by_status")]

    def view(self) -> DecisionView:
        return self.view_as(DecisionView)
