"""A package becomes done and verified once the commit on which its gates passed has been merged."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from gates_app.builds.briefings import as_committed
from gates_app.builds.commits import contains
from gates_app.models import Build, BuildStatus
from packages_app.models import COMMITTED, Package, Status
from packages_app.services.lifecycle import move
from throughline_site.core import team
from throughline_site.core.branches import GitFailed, git, tips, tips_of
from throughline_site.core.callers import Caller
from throughline_site.core.models import Machine


def settle_merged(caller: Caller, root: Path, integration: str) -> None:
    unmerged = Build.objects.filter(run__project=caller.project_id, status=BuildStatus.DONE, merged_at=None)
    # The machine that built it has its branch, and so can tell best.
    unmerged = unmerged.exclude(run__machine__in=Machine.live().exclude(pk=team.machine_id()))
    for build in unmerged.filter(package__verified=False, package__status__in=[*COMMITTED, Status.DONE]):
        if _is_for_this_package(build):
            with suppress(GitFailed):  # a commit that is gone
                has_gained = any(_is_gained_and_merged(root, build, tip, integration) for tip in _tips(root, build))
                if (
                    has_gained
                    or contains(root, integration, build.verified_commit)
                    or _holds(root, integration, build.head)
                ):
                    _settle(caller, build, verified=not has_gained and _landed_as_judged(root, build, integration))


def _is_for_this_package(build: Build) -> bool:
    """A plain package that was redrafted since asks for something that the gates never judged."""
    package, judged = build.package, build.briefing
    is_same_plan = judged.get("verification_plan", plan := as_committed(package, "verification")) == plan
    return bool(package.source) or (judged.get("criteria") == package.acceptance_criteria and is_same_plan)


def _landed_as_judged(root: Path, build: Build, integration: str) -> bool:
    """Reads the commit that brought the work, since the branch may be gone. Catching up with a merge is no new work."""
    judged = build.verified_commit
    if not (line := git(root, "rev-list", "--first-parent", "--reverse", integration, f"^{judged}").split()):
        return True
    if contains(root, integration, judged):
        landing = _first(line, lambda commit: contains(root, commit, judged))
        later = set(_unjudged(root, build, "--ancestry-path", f"^{judged}", landing))
        is_fast_forward = contains(root, f"{landing}^", judged)
        if is_fast_forward:
            return True
        merges = git(root, "rev-list", "--merges", "--ancestry-path", f"^{judged}", landing).split()
        is_clean = all(
            _merged_tree(root, f"{one}^1", f"{one}^2") == git(root, "rev-parse", f"{one}^{{tree}}") for one in merges
        )
        return is_clean and not later & set(_unjudged(root, build, landing, f"^{landing}^"))
    landing = _first(line, lambda commit: _holds(root, commit, build.head))
    tree = git(root, "rev-parse", f"{landing}^{{tree}}")
    is_squash = any(_merged_tree(root, f"{landing}^", head) == tree for head in _judged(build))
    return is_squash or git(root, "cherry", build.head, landing, f"{landing}^").startswith("-")  # or a rebase


def _first(commits: list[str], holds: Callable[[str], bool]) -> str:
    """The last of them is known to."""
    return commits[bisect_left(commits, True, hi=len(commits) - 1, key=holds)]


def _is_gained_and_merged(root: Path, build: Build, tip: str, integration: str) -> bool:
    gained = _unjudged(root, build, "--first-parent", tip)
    # The oldest, since the branch may have gone on after it was merged.
    return (
        bool(gained)
        and contains(root, tip, build.head)
        and any(_holds(root, integration, one) for one in {gained[-1], tip})
    )


def _unjudged(root: Path, build: Build, *span: str) -> list[str]:
    return git(
        root, "rev-list", "--ignore-missing", "--no-merges", *span, *(f"^{one}" for one in _judged(build))
    ).split()


def _judged(build: Build) -> list[str]:
    """A stack may be merged in one go."""
    return list(build.run.builds.filter(status=BuildStatus.DONE).values_list("head", flat=True))


def _tips(root: Path, build: Build) -> set[str]:
    return set(tips_of(build.branch, tips(root))) - {"", build.head}


@transaction.atomic
def _settle(caller: Caller, build: Build, *, verified: bool) -> None:
    if not Build.objects.filter(pk=build.pk, merged_at=None).exists():  # another machine came first
        return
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


def _holds(root: Path, commit: str, work: str) -> bool:
    """After a squash or a rebase the work's commit is absent, but merging it again would change nothing."""
    return contains(root, commit, work) or _merged_tree(root, commit, work) == git(
        root, "rev-parse", f"{commit}^{{tree}}"
    )


def _merged_tree(root: Path, ours: str, theirs: str) -> str:
    with suppress(GitFailed):  # a conflict
        return git(root, "merge-tree", "--write-tree", ours, theirs)
    return ""
