"""The runner's only way to write. Each write first checks that the run is still this process's."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Sum
from django.utils import timezone

from gates_app.agents.logs import note
from gates_app.builds import tails
from gates_app.builds.halts import Cause, Halt, Stopped
from gates_app.models import Build, Run, RunState, Verdict
from gates_app.verdicts import GateResult
from throughline_site.core.callers import Caller, Role

# The database's trouble and not the build's, so it halts nothing.
OUTAGES = (OperationalError, InterfaceError)


def await_database() -> None:
    """Through a restart of PostgreSQL, so that a task or a verdict that is in hand is not lost."""
    while connection.vendor == "postgresql":
        try:
            return connection.ensure_connection()
        except OUTAGES:
            time.sleep(0.5)
    return None


def caller_of(run: Run) -> Caller:
    return Caller(run.project_id, Role.AGENT, run.holder, "runner", operation="build")


class Ledger:
    def __init__(self, run: Run) -> None:
        self.run, self.caller = run, caller_of(run)

    @contextmanager
    def writing(self) -> Iterator[Caller]:
        """A gate whose processes were ended by a pause seems to fail. This keeps that from being recorded."""
        await_database()
        with transaction.atomic():
            if not Run.objects.filter(pk=self.run.pk, state=RunState.RUNNING, pid=os.getpid()).exists():
                raise Stopped
            yield self.caller

    def save(self, build: Build, **values: Any) -> None:
        with self.writing():
            build.change(self.caller, **values)

    def progress(self, build: Build, **values: Any) -> None:
        with self.writing():
            build.change(self.caller, **values)
            Run.objects.filter(pk=self.run.pk).update(retries=0, launches=0)

    def enter(self, build: Build, stage: str) -> None:
        self.save(build, stage=stage)
        self.log(build, f"{stage} at {(build.head or self.run.base_commit)[:7]}")

    def require_tokens(self) -> None:
        await_database()
        if (
            self.run.max_tokens
            and (spent := self.run.builds.aggregate(all=Sum("tokens"))["all"]) >= self.run.max_tokens
        ):
            raise Halt(Cause.OVER_BUDGET, f"It has used {spent:,} tokens, and its cap is {self.run.max_tokens:,}.")

    def record(self, build: Build, result: GateResult, base: str, step: int, seconds: float) -> Verdict:
        with self.writing():
            verdict = build.verdicts.create(
                step=step, base=base, commit=build.head, seconds=seconds, **Verdict.columns(result)
            )
            verdict.announce(self.caller)
            self.progress(build, tokens=build.tokens + result.tokens)
        self.log(
            build, "\n".join([str(verdict), *(f"  {one.rule} {one.path}: {one.message}" for one in result.findings)])
        )
        return verdict

    def log(self, build: Build, text: str) -> None:
        note(build.log_path, f"[{timezone.localtime():%H:%M:%S}] {text}")
        with suppress(*OUTAGES):
            tails.share(self.run)  # now, since a page stops following the log when the run ends
