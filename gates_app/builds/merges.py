"""A package becomes done and verified once the commit on which its gates passed has been merged."""

from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from gates_app.builds.commits import contains
from gates_app.models import Build, BuildStatus
from packages_app.models import COMMITTED, Package, Status
from packages_app.services.lifecycle import move
from throughline_site.core.branches import GitFailed, git, tips, tips_of
from throughline_site.core.callers import Caller


def settle_merged(caller: Caller, root: Path, integration: str) -> None:
    unmerged = Build.objects.filter(run__project=caller.project_id, status=BuildStatus.DONE, merged_at=None)
    for build in unmerged.filter(package__verified=False, package__status__in=[*COMMITTED, Status.DONE]):
        if _is_for_this_package(build) and _is_merged(root, build, integration):
            _settle(caller, build, verified=not _gained_commits(root, build, integration))


def _is_for_this_package(build: Build) -> bool:
    """A plain package that was redrafted since asks for something that the gates never judged."""
    return bool(build.package.source) or build.briefing["criteria"] == build.package.acceptance_criteria


def _gained_commits(root: Path, build: Build, integration: str) -> bool:
    """Whether work that no gate saw was merged with the branch. Catching up with a merge is not such work."""
    judged = [f"^{head}" for head in build.run.builds.exclude(head="").values_list("head", flat=True)]
    for tip in filter(None, tips_of(build.branch, tips(root))):
        with suppress(GitFailed):
            for commit in git(root, "rev-list", "--first-parent", "--no-merges", tip, *judged).split():
                if contains(root, integration, commit):
                    return True
    return False


@transaction.atomic
def _settle(caller: Caller, build: Build, *, verified: bool) -> None:
    package = Package.objects.get(pk=build.package_id)
    commit = build.verified_commit[:12]
    event = f"Verified at {commit}, and merged" if verified else f"Merged with commits after {commit}, so unverified"
    if package.status == Status.DONE:
        package.change(caller, verified=verified)
        package.log(caller, event)
    elif package.status in COMMITTED and not package.source:
        move(caller, package, Status.DONE, COMMITTED, event, verified=verified)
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
