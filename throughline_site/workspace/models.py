from django.db import models
from django.utils import timezone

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
