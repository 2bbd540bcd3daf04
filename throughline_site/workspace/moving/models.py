from django.db import models

from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.models import Project


class Imported(models.Model):
    """Which record a source's record became, so that a repeat can tell whose copy has changed."""

    project = models.ForeignKey(Project, models.PROTECT)
    origin = models.TextField(help_text="The format, and the prefix that it was imported with.")
    kind = models.CharField(max_length=20)
    source_id = models.TextField()
    record = models.CharField(max_length=MAX_NAME)
    digests = models.JSONField(default=dict, help_text="Of each value, as it was last taken from the source.")

    def __str__(self) -> str:
        return f"{self.kind} {self.record}, from {self.origin}"
