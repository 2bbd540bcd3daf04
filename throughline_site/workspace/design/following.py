"""Lets a command see a merge that no server has mirrored. While no branch moves, it starts no git."""

from contextlib import suppress

from decisions_app.models import Mirror
from throughline_site.core import branches, config, team
from throughline_site.core.files import read_json_object, write_private_json
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid


def follow_merges(project_id: int) -> bool:
    """Says whether the mirror moved. A team's is left to its workers, since a sync there may fetch."""
    if team.services():
        return False
    with suppress(Invalid, OSError):  # its folder is gone, or an agent's sandbox keeps the home read-only
        branch, commit = _mirrored(project_id)
        refs = branches.refs_stamp(Checkout.home_of(project_id).root, branch)
        record = config.private_folder("locks") / f"followed-{project_id}.json"
        if refs and read_json_object(record) != {"refs": refs, "commit": commit}:
            from throughline_site.workspace.design.sync import sync_project

            sync_project(project_id)
            write_private_json(record, {"refs": refs, "commit": (now := _mirrored(project_id)[1])})
            return now != commit
    return False


def _mirrored(project_id: int) -> tuple[str, str]:
    return Mirror.objects.filter(project=project_id).values_list("branch", "commit").first() or ("", "")
