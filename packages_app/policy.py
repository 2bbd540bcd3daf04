"""Whether a project lets a package be done on an agent's word."""

from typing import NamedTuple

from decisions_app.models import Mirror
from throughline_site.core import branches, team
from throughline_site.core.models import Checkout, Machine
from throughline_site.core.refusals import Invalid, WrongState


class _Known(NamedTuple):
    branch: str
    stamp: list[int]
    is_required: bool


_known: dict[str, _Known] = {}


def requires_gates(project_id: int) -> bool:
    """A team's mirror answers for all its machines, with a clone or without."""
    if not team.services():
        return _as_this_clone_has_it(project_id)
    mirror = Mirror.objects.filter(project=project_id).first()
    if mirror and mirror.requires_gates is not None:
        return mirror.requires_gates
    if Checkout.in_use().filter(project=project_id).exists():
        return _as_this_clone_has_it(project_id)
    workers = Checkout.objects.filter(project=project_id, wired=True, machine__in=Machine.objects.all())
    if mirror is None and workers.exists():
        raise WrongState("It is not known yet whether this project requires the gates; run `throughline sync` first.")
    return False  # it has no integration branch, or no machine that could run them


def _as_this_clone_has_it(project_id: int) -> bool:
    """Asks git only after a branch has moved, since tool calls share one thread."""
    try:
        checkout = Checkout.home_of(project_id)
        known = _known.get(checkout.path, _Known("", [], False))
        if (stamp := branches.refs_stamp(checkout.root, known.branch)) != known.stamp:
            found = branches.integration(checkout.root)
            known = _known[checkout.path] = _Known(found.branch, stamp, found.settings.require_gates)
    except branches.BadSettings:
        raise  # the unreadable file may be what requires them
    except Invalid:  # no folder, or no integration branch
        return False
    return known.is_required
