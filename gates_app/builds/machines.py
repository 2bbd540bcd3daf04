"""Which machine of a team builds. Each takes one run at a time; embedded, there is no such limit."""

from collections.abc import Mapping
from typing import Any

from gates_app.builds.halts import Cause
from gates_app.models import Run, RunState
from throughline_site.core import team
from throughline_site.core.callers import Caller
from throughline_site.core.models import Machine
from throughline_site.core.placing import a_checkout, machines_with
from throughline_site.core.refusals import WrongState


def _busy(project_id: int) -> set[str]:
    """With another project's run. A second run of the same one is refused anyway."""
    if not team.services():
        return set()
    return set(Run.objects.filter(Run.UNDER_WAY).exclude(project=project_id).values_list("machine", flat=True))


def a_builder(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """That of the project's run, while it can go on. If none is free, a busy one shows the plan and refuses it."""
    machines, busy = machines_with(caller.project_id), _busy(caller.project_id)
    run = Run.current(caller.project_id) if len(machines) > 1 else None
    begun = run.machine if run and run.state != RunState.DONE and run.halt_cause != Cause.CANCELLED else ""
    return min(machines, key=lambda machine: (machine in busy, machine != begun))


def the_submitters(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """A branch that has not been pushed is only in the caller's own clone."""
    own = a_checkout(caller, arguments)
    return a_builder(caller, arguments) if own in _busy(caller.project_id) else own


def the_runs_own(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """Only that clone has its branches."""
    return Run.find(caller, arguments["id"]).machine


def require_free(project_id: int) -> None:
    if (here := team.machine_id()) in _busy(project_id):
        raise WrongState(
            f"The machine {Machine.name_of(here)} is building another project; "
            "try again when it is done, or give another worker a clone of this one."
        )
