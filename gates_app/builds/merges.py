"""A package becomes done and verified once the commit on which its gates passed has been merged."""

from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from gates_app.builds.commits import contains
from gates_app.models import Build, BuildStatus
from packages_app.models import COMMITTED, Package, Status
from packages_app.services.lifecycle import move
from throughline_site.core.branches import GitFailed, git
from throughline_site.core.callers import Caller


def settle_merged(caller: Caller, root: Path, integration: str) -> None:
    unmerged = Build.objects.filter(run__project=caller.project_id, status=BuildStatus.DONE, merged_at=None)
    for build in unmerged.filter(package__verified=False, package__status__in=[*COMMITTED, Status.DONE]):
        if _is_merged(root, build, integration):
            _settle(caller, build)


@transaction.atomic
def _settle(caller: Caller, build: Build) -> None:
    package = Package.objects.get(pk=build.package_id)
    event = f"Verified at {build.verified_commit[:12]}, and merged"
    if package.status == Status.DONE:
        package.change(caller, verified=True)
        package.log(caller, event)
    elif package.status in COMMITTED and not package.source:
        move(caller, package, Status.DONE, COMMITTED, event, verified=True)
    else:  # its file owns its status, and does not say implemented yet
        return
    build.change(caller, merged_at=timezone.now())


def _is_merged(root: Path, build: Build, integration: str) -> bool:
    with suppress(GitFailed):  # a conflict, or a commit that is gone
        if contains(root, integration, build.verified_commit):
            return True
        # After a squash or a rebase the commit is absent, but merging it again would change nothing.
        again = git(root, "merge-tree", "--write-tree", integration, build.head)
        return again == git(root, "rev-parse", f"{integration}^{{tree}}")
    return False
