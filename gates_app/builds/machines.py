"""Which machine of a team builds. Each takes one run at a time, and the rest wait; embedded, there is no such limit."""

from collections.abc import Mapping
from typing import Any

from gates_app.builds.halts import Cause
from gates_app.models import Run, RunState
from throughline_site.core import team
from throughline_site.core.callers import Caller
from throughline_site.core.placing import a_checkout, machines_with
from throughline_site.core.relays import LAPTOP


def _busy(project_id: int) -> set[str]:
    """With another project's run. A second run of the same one is refused anyway."""
    if not team.services():
        return set()
    return set(Run.objects.filter(Run.UNDER_WAY).exclude(project=project_id).values_list("machine", flat=True))


def a_builder(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """That of the project's run, while it can go on. If none is free, the run waits on a busy one."""
    machines, busy = machines_with(caller.project_id), _busy(caller.project_id)
    run = Run.current(caller.project_id) if len(machines) > 1 else None
    begun = run.machine if run and run.state != RunState.DONE and run.halt_cause != Cause.CANCELLED else ""
    return min(machines, key=lambda machine: (machine in busy, machine != begun))


def the_submitters(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """A branch that has not been pushed is only in the caller's own clone. A laptop's is in none of ours."""
    return (a_builder if caller.worktree.startswith(LAPTOP) else a_checkout)(caller, arguments)


def the_runs_own(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """Only that clone has its branches."""
    return Run.find(caller, arguments["id"]).machine


def awaits_its_machine(run: Run) -> bool:
    """Another project's run has the machine, or was asked for first."""
    if run.state != RunState.QUEUED or not team.services():
        return False
    others = Run.objects.filter(Run.UNDER_WAY, machine=run.machine)
    return others.exclude(state=RunState.QUEUED, pk__gte=run.pk).exists()
