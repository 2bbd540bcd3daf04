"""Moves a run, with its builds and their packages, from one state to another."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from gates_app.builds.halts import Cause, Halt
from gates_app.models import NO_HALT, Build, BuildStatus, Run, RunState
from packages_app.models import Package, Status
from packages_app.services.lifecycle import move
from throughline_site.core.callers import Caller


def claim(caller: Caller, build: Build) -> None:
    package = Package.objects.get(pk=build.package_id)
    if package.status == Status.READY or (package.status == Status.IN_PROGRESS and package.is_held_by_a_build):
        if package.holder != build.run.holder:
            held = {"holder": build.run.holder, "claimed_at": timezone.now()}
            move(
                caller,
                package,
                Status.IN_PROGRESS,
                [Status(package.status)],
                f"Claimed by {build.run.holder}",
                "",
                **held,
            )
    else:
        held_by = f", held by {package.holder}" if package.status == Status.IN_PROGRESS else ""
        raise Halt(Cause.PACKAGE_CHANGED, f"The {package} is now {package.status}{held_by}.")


def pause(caller: Caller, run: Run, cause: Cause, detail: str, until: datetime | None = None) -> None:
    run.change(caller, state=RunState.PAUSED, halt_cause=cause, halt_detail=detail, resume_at=until)


@transaction.atomic
def halt(caller: Caller, run: Run, why: Halt, package: str = "") -> None:
    """Its unfinished packages become ready again, so that nothing stays claimed by a run that is over."""
    fields = {"halt_cause": why.cause, "halt_gate": why.gate, "halt_detail": why.detail}
    for build in run.builds.exclude(status=BuildStatus.DONE).select_related("package"):
        if build.status == BuildStatus.BUILDING:
            build.change(caller, status=BuildStatus.HALTED, **fields)
            package = package or build.package.key
        elif build.status == BuildStatus.QUEUED:
            build.change(caller, status=BuildStatus.BLOCKED)
        if (build.package.status, build.package.holder) == (Status.IN_PROGRESS, run.holder):
            free = {"holder": "", "claimed_at": None}
            move(caller, build.package, Status.READY, [Status.IN_PROGRESS], "Build stopped", why.cause, **free)
    run.change(caller, state=RunState.HALTED, halt_package=package, resume_at=None, ended_at=timezone.now(), **fields)


def requeue(caller: Caller, run: Run) -> None:
    if run.state == RunState.HALTED:
        for build in run.builds.exclude(status=BuildStatus.DONE):
            # Recovering says that the step needed nothing. The gates still judge the whole.
            if build.halt_cause == Cause.NO_CHANGE and build.head != build.base and build.steps_done < len(build.steps):
                build.change(caller, steps_done=build.steps_done + 1)
            build.change(caller, status=BuildStatus.QUEUED, attempts={}, **NO_HALT)
        run.change(caller, attempt_at=timezone.now())
    afresh = {"resume_at": None, "ended_at": None, "retries": 0, "launches": 0, "halt_package": "", "is_told": False}
    run.change(caller, state=RunState.QUEUED, **afresh, **NO_HALT)
