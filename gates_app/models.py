from pathlib import Path
from typing import Any, ClassVar

import msgspec
from django.db import models, transaction
from django.utils import timezone

from gates_app.gates import GATES
from gates_app.verdicts import GateFinding, GateResult
from packages_app.models import Package
from throughline_site.core import config, journal, team
from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.callers import Caller
from throughline_site.core.models import Machine, OnAMachine, Project
from throughline_site.core.refusals import NotFound


class RunState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    HALTED = "halted"
    DONE = "done"


ACTIVE = (RunState.QUEUED, RunState.RUNNING, RunState.PAUSED)


class Mode(models.TextChoices):
    STACKED = "stacked"
    COMBINED = "combined"
    PARALLEL = "parallel"
    SUBMITTED = "submitted"  # someone else's branch, which is only judged


class BuildStatus(models.TextChoices):
    QUEUED = "queued"
    BUILDING = "building"
    DONE = "done"
    HALTED = "halted"
    BLOCKED = "blocked"


class Journalled(models.Model):
    """Every change is journalled as the kind `run`, with the run's id as its subject."""

    KIND: ClassVar[str] = "run"

    class Meta:
        abstract = True

    @property
    def run_key(self) -> str:
        raise NotImplementedError

    def announce(self, caller: Caller, replaced: dict[str, Any] | None = None) -> None:
        journal.record(caller, self, self.KIND, self.run_key, replaced or {})

    @transaction.atomic
    def change(self, caller: Caller, **values: Any) -> None:
        """Writes only these columns, since the runner and a person change different ones at once."""
        replaced = {name: getattr(self, name) for name, value in values.items() if getattr(self, name) != value}
        type(self)._default_manager.filter(pk=self.pk).update(**values)
        for name, value in values.items():
            setattr(self, name, value)
        if replaced:
            self.announce(caller, replaced)


class Halting(Journalled):
    halt_cause = models.CharField(max_length=40, blank=True)
    halt_gate = models.CharField(max_length=20, blank=True)
    halt_detail = models.TextField(blank=True)

    class Meta:
        abstract = True


NO_HALT: dict[str, Any] = {"halt_cause": "", "halt_gate": "", "halt_detail": ""}


class Run(Halting, OnAMachine):
    """Its machine has its branches, its logs, its lease and its processes."""

    # It has a runner, even if that sleeps through a pause.
    UNDER_WAY = models.Q(state__in=[RunState.QUEUED, RunState.RUNNING]) | models.Q(
        state=RunState.PAUSED, resume_at__isnull=False
    )

    project = models.ForeignKey(Project, models.PROTECT)
    key = models.CharField("id", max_length=30)
    state = models.CharField(max_length=10, choices=RunState, default=RunState.QUEUED)
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.STACKED)
    root = models.TextField(blank=True, help_text="The checkout whose repository holds its branches.")
    base_branch = models.TextField(blank=True)
    base_commit = models.CharField(max_length=64, blank=True)
    checks = models.JSONField(default=dict, help_text="The approved commands.")
    baseline = models.JSONField(default=dict, help_text="The base commit and the commands that were last tried on it.")
    agents = models.JSONField(default=dict, help_text="The author, the verifier and the reviewer.")
    submitter = models.TextField(blank=True, help_text="The client and model that submitted the branch, if known.")
    started_by = models.TextField(blank=True)
    session = models.CharField(max_length=MAX_NAME, blank=True, help_text="The conversation that started it.")
    is_told = models.BooleanField(default=False, help_text="Whether that conversation has heard how it ended.")
    halt_package = models.CharField(max_length=MAX_NAME, blank=True)
    resume_at = models.DateTimeField(null=True, blank=True, help_text="When a pause ends by itself.")
    max_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    max_minutes = models.PositiveIntegerField(null=True, blank=True)
    seconds = models.FloatField(default=0, help_text="Time spent running, without pauses.")
    retries = models.PositiveSmallIntegerField(default=0, help_text="Transient faults since the last progress.")
    launches = models.PositiveSmallIntegerField(default=0, help_text="Runners started since the last progress.")
    pid = models.PositiveIntegerField(null=True, blank=True)
    processes = models.JSONField(default=list, help_text="The id and start time of each of the runner's descendants.")
    heartbeat_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    attempt_at = models.DateTimeField(default=timezone.now, help_text="Gates that failed before this are tried again.")
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="run_id_in_project"),
            models.UniqueConstraint(fields=["project"], condition=models.Q(state__in=ACTIVE), name="one_active_run"),
        ]
        indexes = [
            models.Index(fields=["state"], name="run_by_state"),
            models.Index(fields=["session"], name="run_by_session"),
        ]

    def __str__(self) -> str:
        return f"run {self.key}"

    @property
    def run_key(self) -> str:
        return self.key

    @classmethod
    def of(cls, project_id: int) -> models.QuerySet["Run"]:
        """Newest first."""
        return cls.objects.filter(project=project_id).order_by("-pk")

    @classmethod
    def current(cls, project_id: int) -> "Run | None":
        return cls.of(project_id).filter(state__in=ACTIVE).first() or cls.of(project_id).first()

    @classmethod
    def find(cls, caller: Caller, id: str | None) -> "Run":
        """Without an id, the active run, or else the latest."""
        if found := cls.of(caller.project_id).filter(key=id).first() if id else cls.current(caller.project_id):
            return found
        raise NotFound(f"There is no run{f' {id}' if id else ''} in this project; `throughline build` starts one.")

    @property
    def cast(self) -> dict[str, str]:
        """`agents` is as it was approved. For a submitted branch, two of them may change places."""
        if not self.submitter:
            return dict(self.agents)
        from gates_app.agents.roles import Cast, judging

        return judging(Cast(**self.agents), self.submitter)._asdict()

    @property
    def has_pulse(self) -> bool:
        """All that another machine can know of its runner."""
        return self.heartbeat_at is not None and timezone.now() - self.heartbeat_at < Machine.SILENCE

    @property
    def is_out_of_reach(self) -> bool:
        """It is not over, and neither its runner nor its machine's worker has been heard from."""
        is_elsewhere = team.services() and self.state in ACTIVE and not self.is_here
        return bool(is_elsewhere and not self.has_pulse and not Machine.live().filter(pk=self.machine).exists())

    @property
    def holder(self) -> str:
        return f"{Package.BUILD_HOLDER}{self.key}"

    @property
    def log_path(self) -> Path:
        return config.home() / "builds" / str(self.project_id) / self.key / "runner.log"


class Build(Halting):
    """One package in one run. Its columns are the checkpoint that a new runner starts from."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="builds")
    package = models.ForeignKey(Package, models.PROTECT, related_name="builds")
    status = models.CharField(max_length=10, choices=BuildStatus, default=BuildStatus.QUEUED)
    stage = models.CharField(max_length=20, blank=True, help_text="A gate, or such as setup, author or rework.")
    briefing = models.JSONField(default=dict, help_text="The package as it stood when the run was last asked for.")
    branch = models.TextField()
    base = models.CharField(max_length=64, blank=True)
    head = models.CharField(max_length=64, blank=True)
    steps_done = models.PositiveSmallIntegerField(default=0)
    steps_reviewed = models.PositiveSmallIntegerField(default=0)
    reviewed_through = models.CharField(max_length=64, blank=True)
    reworks = models.PositiveSmallIntegerField(default=0)
    attempts = models.JSONField(default=dict, help_text="Reworks since the last recovery, by gate and step.")
    revised_at = models.DateTimeField(null=True, blank=True, help_text="When a resume found its design revised.")
    verified_commit = models.CharField(max_length=64, blank=True, help_text="Where the gates passed.")
    diff = models.JSONField(default=dict, help_text="Lines added and removed, by file.")
    pushed = models.BooleanField(default=False)
    pull_request = models.TextField(blank=True)
    tokens = models.PositiveBigIntegerField(default=0)
    session = models.CharField(max_length=MAX_NAME, blank=True, help_text="The author's latest session.")
    log_tail = models.TextField(blank=True, help_text="In a team, the end of its log, for the other machines.")
    session_at_work = models.TextField(blank=True, help_text="Likewise, the last session that its log names.")
    merged_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"build of {self.package.key}"

    @property
    def run_key(self) -> str:
        return self.run.key

    def still_holds(self, verdict: "Verdict") -> bool:
        return not GATES[verdict.gate].reads_design or not self.revised_at or verdict.created_at >= self.revised_at

    @property
    def steps(self) -> list[str]:
        return list(self.briefing.get("steps", []))

    @property
    def log_path(self) -> Path:
        return self.run.log_path.with_name(f"package-{self.package.slug}.log")


class Verdict(Journalled):
    """What a gate concluded about one commit. Only the runner writes one, and none is ever changed."""

    build = models.ForeignKey(Build, models.CASCADE, related_name="verdicts")
    gate = models.CharField(max_length=20)
    step = models.PositiveSmallIntegerField(default=0, help_text="For the review of one step; 0 for the whole.")
    base = models.CharField(max_length=64)
    commit = models.CharField(max_length=64, db_index=True)
    verdict = models.CharField(max_length=10)
    findings = models.JSONField(default=list)
    evidence = models.JSONField(default=dict)
    tokens = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.gate} at {self.commit[:7]}: {self.verdict}"

    @property
    def run_key(self) -> str:
        return self.build.run.key

    @property
    def is_cleared(self) -> bool:
        return self.verdict == "pass" or (self.verdict == "skip" and GATES[self.gate].may_skip)

    @property
    def found(self) -> list[GateFinding]:
        return msgspec.convert(self.findings, list[GateFinding])

    @staticmethod
    def columns(result: GateResult) -> dict[str, Any]:
        values: dict[str, Any] = msgspec.to_builtins(result, enc_hook=str)
        return {"gate": values.pop("name"), **values}


class Learning(Journalled):
    """A kind of finding that recurred across a run's packages, offered for LEARNINGS.md."""

    class Status(models.TextChoices):
        PENDING = "pending"
        ACCEPTED = "accepted"
        DISMISSED = "dismissed"

    run = models.ForeignKey(Run, models.CASCADE, related_name="learnings")
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    tag = models.CharField(max_length=MAX_NAME)
    packages = models.JSONField(default=list)
    findings = models.JSONField(default=list)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.tag

    @property
    def run_key(self) -> str:
        return self.run.key

    @property
    def summary(self) -> str:
        return str(self.findings[0]["message"])


class Approval(models.Model):
    """The owner's consent to exactly these commands and agents."""

    KIND = "approval"

    project = models.ForeignKey(Project, models.PROTECT)
    digest = models.CharField(max_length=64)
    commands = models.JSONField(default=dict)
    unconfined = models.BooleanField(default=False, help_text="Whether it covers running without a sandbox.")
    approved_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"approval {self.digest[:12]}"
