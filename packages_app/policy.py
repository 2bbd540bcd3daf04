"""Whether a project lets a package be done on an agent's word."""

from typing import NamedTuple

from throughline_site.core import branches
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid


class _Known(NamedTuple):
    branch: str
    stamp: list[int]
    is_required: bool


_known: dict[str, _Known] = {}


def requires_gates(project_id: int) -> bool:
    """Asks git only after a branch has moved, since this runs inside a tool call's transaction."""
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
