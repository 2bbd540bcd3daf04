"""A team's one mirror and its several clones: which of them may move it, and when.

The machine that last moved it is its keeper. Any clone may move it forwards, but only the keeper elsewhere,
as after a forced push. So a stale clone, or one of a fork, cannot move it to and fro.
"""

from contextlib import suppress
from pathlib import Path

from decisions_app.models import Mirror
from gates_app.builds.commits import contains
from throughline_site.core import branches, team
from throughline_site.core.models import Checkout, Machine
from throughline_site.workspace.design.snapshot import reader


def is_keeper(mirror: Mirror) -> bool:
    """Every machine is heir to a keeper that has left the project."""
    if not (team.services() and mirror.commit) or mirror.is_here:
        return True
    return not Checkout.objects.filter(machine=mirror.machine, project=mirror.project_id, wired=True).exists()


def has_live_keeper(mirror: Mirror) -> bool:
    return not is_keeper(mirror) and Machine.live().filter(pk=mirror.machine).exists()


def ask_origin(root: Path, mirror: Mirror) -> bool:
    """Fetches where this clone and the mirror differ, since either may be stale. Says whether origin answered."""
    if not (team.services() and mirror.branch and branches.has_origin(root)):
        return False
    is_level = branches.tips_of(mirror.branch, branches.tips(root))[1] == mirror.commit
    return not is_level and not branches.fetch(root, mirror.branch)


def may_move(root: Path, mirror: Mirror, target: branches.Integration, *, is_fetched: bool) -> bool:
    # An heir that has an origin must still show that it is not stale.
    if is_keeper(mirror) and (mirror.is_here or not (team.services() and mirror.commit and target.is_pushed)):
        return True
    if target.is_pushed != mirror.is_pushed:
        return target.is_pushed
    if target.commit == mirror.commit:
        return mirror.reader != reader() and not has_live_keeper(mirror)
    with suppress(branches.GitFailed):  # this clone lacks the mirror's commit
        if contains(root, target.commit, mirror.commit):
            return True
    return is_fetched and not has_live_keeper(mirror)
