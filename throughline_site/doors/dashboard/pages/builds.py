"""A run with its gates, evidence and logs, and the form that starts one."""

from typing import Any

from gates_app.builds.halts import FOR_THE_DESIGNER, Cause
from gates_app.builds.tails import tail_of
from gates_app.builds.views import run_view
from gates_app.models import ACTIVE, Build, Run, RunState
from gates_app.services.learnings import list_learnings
from gates_app.services.starting import plan_build
from throughline_site.doors.dashboard.changes import LOGS
from throughline_site.doors.dashboard.regions import Visit, region

MOST_RUNS, TAIL_LINES = 15, 30
MODES = {
    "stacked": "Each package builds on the one before, and gets its own pull request.",
    "combined": "One branch and one pull request for all of them.",
    "parallel": "Independent branches, for packages whose files do not meet.",
}


@region("builds")
def builds(visit: Visit) -> dict[str, Any]:
    project = visit.project.pk
    current = Run.current(project)
    run = Run.find(visit.in_project, visit.route["id"]) if "id" in visit.route else current
    context: dict[str, Any] = {"title": "Builds", "topics": {f"run {project}"}}
    if run is None or current is None:
        return context
    view, rows = run_view(run), list(run.builds.select_related("package"))
    is_stopped = run.state in (RunState.PAUSED, RunState.HALTED)
    return context | {
        "run": view,
        "builds": [_shown(row) | {"view": one} for row, one in zip(rows, view.packages, strict=False)],
        "is_active": run.state in ACTIVE,
        "can_start": current.state not in ACTIVE,
        "can_resume": is_stopped and run.halt_cause != Cause.CANCELLED,
        "needs_design": run.halt_cause in FOR_THE_DESIGNER,
        "learnings": list_learnings(visit.in_project).learnings,
        "runs": Run.of(project)[:MOST_RUNS],
        "topics": context["topics"] | ({LOGS} if run.state == RunState.RUNNING else set()),
    }


def _shown(build: Build) -> dict[str, Any]:
    text, at_work = tail_of(build)
    tail = "\n".join(text.splitlines()[-TAIL_LINES:])
    return {"package": build.package, "tail": tail, "session": at_work or build.session}


@region("build_form")
def build_form(visit: Visit) -> dict[str, Any]:
    mode = visit.query["mode"] if visit.query.get("mode") in MODES else "stacked"
    plan = plan_build(visit.in_project, combined=mode == "combined", parallel=mode == "parallel")
    return {"title": "Start a build", "plan": plan, "modes": MODES, "mode": mode}
