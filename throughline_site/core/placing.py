"""Chooses the machine for an operation that needs a project's checkout."""

from collections.abc import Callable, Mapping
from typing import Any

from throughline_site.core import team
from throughline_site.core.callers import Caller
from throughline_site.core.models import Checkout, Machine
from throughline_site.core.refusals import WrongState

Placement = Callable[[Caller, Mapping[str, Any]], str]  # from the caller and the checked arguments


def machines_with(project_id: int) -> list[str]:
    """This one first, then those with a live worker. Never empty."""
    here = team.machine_id()
    if not team.services():
        return [here]
    checkouts = Checkout.objects.filter(project=project_id, wired=True).order_by("pk")
    ours = [here for one in checkouts.filter(machine=here) if one.root.is_dir()]
    live = checkouts.filter(machine__in=Machine.live().exclude(pk=here)).values_list("machine", flat=True)
    if found := list(dict.fromkeys([*ours, *live])):
        return found
    raise WrongState(
        "This needs a clone of the project, and no machine with a live worker has one; "
        "run `throughline init --project NAME` in a clone, and `throughline worker` on its machine."
    )


def a_checkout(caller: Caller, arguments: Mapping[str, Any]) -> str:
    """The machine that the caller's folder is on, as far as its path tells, or else the first that has the project."""
    machines = machines_with(caller.project_id)
    if len(machines) > 1 and caller.worktree:
        rows = Checkout.objects.filter(project=caller.project_id, wired=True, path=caller.worktree)
        own = set(rows.values_list("machine", flat=True))
        machines.sort(key=lambda machine: machine not in own)
    return machines[0]
