"""The index: a cache of the transcripts, which can always be rebuilt. Times are seconds since the epoch."""

from django.db import models

from throughline_site.core.models import OnAMachine


class Source(OnAMachine):
    """The files of one session as they were last read, also where they turned out to hold none."""

    key = models.TextField()
    signature = models.CharField(max_length=16)
    size = models.BigIntegerField()
    is_resumable = models.BooleanField()
    problem = models.TextField(blank=True)
    readers = models.BinaryField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "machine"], name="one_source_per_machine")]

    def __str__(self) -> str:
        return self.key


class Session(OnAMachine):
    id = models.TextField(primary_key=True)
    provider = models.CharField(max_length=20)
    title = models.TextField()
    cwd = models.TextField("folder", blank=True)
    repository = models.TextField(blank=True)
    branch = models.TextField(blank=True)
    model = models.TextField(blank=True)
    started_at = models.FloatField()
    ended_at = models.FloatField()
    modified_at = models.FloatField(db_index=True)
    recency = models.BigIntegerField(help_text="The end in milliseconds, then digits of the id: a key for paging.")
    agent_count = models.PositiveIntegerField("agents")
    tool_calls = models.PositiveIntegerField()
    all_agent_context = models.BigIntegerField()
    skipped_lines = models.PositiveIntegerField()
    first_edit_at = models.FloatField(null=True)
    last_edit_at = models.FloatField(null=True, db_index=True)
    limits_at = models.FloatField(null=True, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["recency"], name="session_by_recency"),
            models.Index(fields=["repository", "recency"], name="session_by_repository"),
        ]

    def __str__(self) -> str:
        return self.title


class Detail(models.Model):
    """A session's bulk, as MessagePack, kept apart so that lists never read it."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, db_constraint=False)
    # Until its spend is settled, it may count messages that are also in another session.
    is_settled = models.BooleanField(db_index=True)
    shares_messages = models.BooleanField(db_index=True)
    message_ids = models.BinaryField()
    edits = models.BinaryField()
    snapshot = models.BinaryField()
    messages = models.BinaryField()

    def __str__(self) -> str:
        return f"Detail of {self.pk}"


class Spend(models.Model):
    """The columns of reading/spend.py's SpendRow."""

    session = models.ForeignKey(Session, models.CASCADE, db_constraint=False)
    slot = models.IntegerField(db_index=True)
    model = models.TextField()
    size_step = models.PositiveSmallIntegerField()
    messages = models.IntegerField()
    input = models.BigIntegerField()
    cache_write = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    output = models.BigIntegerField()
    hour_cache_write = models.BigIntegerField()

    def __str__(self) -> str:
        return f"Spend of {self.session_id}"
