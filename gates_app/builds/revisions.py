"""What a resumed run takes from the integration branch: its commits, and the designs as they now stand."""

from pathlib import Path
from typing import Any

from django.utils import timezone

from gates_app.builds.briefings import brief
from gates_app.builds.halts import Cause
from gates_app.models import Build, BuildStatus, Mode, Run, RunState
from throughline_site.core.branches import Integration
from throughline_site.core.callers import Caller
from throughline_site.core.refusals import WrongState

Briefings = dict[int, dict[str, Any]]  # by build
_DESIGN = ("goal", "criteria", "design_text", "verification_plan", "steps", "files", "decisions")


def reread(run: Run, integration: Integration) -> Briefings:
    builds = list(run.builds.exclude(status=BuildStatus.DONE).select_related("package"))
    if run.mode == Mode.SUBMITTED or not builds:
        return {}
    briefings = brief(Path(run.root), integration, [build.package for build in builds])
    return {build.pk: briefing for build, briefing in zip(builds, briefings, strict=True)}


def take_in(caller: Caller, run: Run, integration: Integration, briefings: Briefings) -> None:
    """The pipeline merges `base_commit`. That voids cleared gates, so a mere pause does not move it."""
    builds = list(run.builds.filter(pk__in=briefings).select_related("package"))
    revised = [one for one in builds if any(one.briefing[name] != briefings[one.pk][name] for name in _DESIGN)]
    if run.halt_cause == Cause.STRUCTURAL and run.halt_package not in [one.package.key for one in revised]:
        raise WrongState(
            f"The design of {run.halt_package} is as the reviewer found it; merge a revised TDD, or redraft, edit and "
            "commit the package, and then recover. `throughline build` starts afresh."
        )
    if builds and (revised or run.state == RunState.HALTED):
        run.change(caller, base_commit=integration.commit)
    for build in builds:
        build.change(
            caller, briefing=briefings[build.pk], **_voided(build, briefings[build.pk]) if build in revised else {}
        )


def _voided(build: Build, briefing: dict[str, Any]) -> dict[str, Any]:
    """Steps are kept up to the first that changed. Reviews are not, since they held the code against the old design."""
    pairs = list(zip(build.steps[: build.steps_done], briefing["steps"], strict=False))
    kept = next((number for number, (old, new) in enumerate(pairs) if old != new), len(pairs))
    return {
        "steps_done": kept,
        "steps_reviewed": 0,
        "reviewed_through": "",
        "verified_commit": "",
        "attempts": {},
        "halt_cause": "",  # or recovering from no-change would pass over a step that is new
        "revised_at": timezone.now(),
    }
