"""Whether a project lets a package be done on an agent's word."""

from pathlib import Path
from typing import NamedTuple

from decisions_app.models import Mirror
from throughline_site.core import branches, team
from throughline_site.core.models import Checkout, Machine
from throughline_site.core.refusals import Invalid, WrongState


class _Known(NamedTuple):
    branch: str
    stamp: list[int]
    is_required: bool


_known: dict[Path, _Known] = {}


def requires_gates(project_id: int) -> bool:
    """The server's own clones decide. Where none can say, one laptop's word is enough to require them."""
    if (is_required := _as_the_server_has_it(project_id)) is not None:
        return is_required
    return Checkout.objects.filter(project=project_id, requires_gates=True).exists()


def laptops_word(root: Path) -> bool:
    try:
        return bool(_required_in(root))
    except branches.BadSettings:
        return True


def _as_the_server_has_it(project_id: int) -> bool | None:
    """A team's mirror answers for all its machines, with a clone or without."""
    if not team.services():
        return _as_this_clone_has_it(project_id)
    mirror = Mirror.objects.filter(project=project_id).first()
    is_here = Checkout.in_use().filter(project=project_id).exists()
    workers = Checkout.objects.filter(project=project_id, wired=True, machine__in=Machine.objects.all())
    if mirror and mirror.requires_gates is not None and (mirror.requires_gates or is_here or workers.exists()):
        return mirror.requires_gates
    if is_here:
        return _as_this_clone_has_it(project_id)
    if mirror is None and workers.exists():
        raise WrongState("It is not known yet whether this project requires the gates; run `throughline sync` first.")
    return None


def _as_this_clone_has_it(project_id: int) -> bool | None:
    try:
        root = Checkout.home_of(project_id).root
    except Invalid:
        return None
    return _required_in(root)


def _required_in(root: Path) -> bool | None:
    """Asks git only after a branch has moved, since tool calls share one thread."""
    known = _known.get(root, _Known("", [], False))
    try:
        if (stamp := branches.refs_stamp(root, known.branch)) != known.stamp:
            found = branches.integration(root)
            known = _known[root] = _Known(found.branch, stamp, found.settings.require_gates)
    except branches.BadSettings:
        raise  # the unreadable file may be what requires them
    except Invalid:  # no integration branch
        return None
    return known.is_required if stamp else None
