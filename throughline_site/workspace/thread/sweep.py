"""Records links while git still has what they need: it carries facts from `history` to `recording`."""

import time
from itertools import islice

import msgspec
from django.db.models import Min
from filelock import FileLock

from decisions_app.models import Mirror
from gates_app.models import Build
from packages_app.models import Claim
from throughline_site.core import config
from throughline_site.core.branches import GitFailed
from throughline_site.core.git import Repository, find_repository
from throughline_site.core.models import Checkout
from throughline_site.workspace.models import Link, Sweep
from throughline_site.workspace.thread import history, work
from throughline_site.workspace.thread.facts import Cursor
from throughline_site.workspace.thread.recording import Recorder, record_trailers

MOST_READ = 100  # of the fetched commits with trailers in one sweep
_OVERLAP_SECONDS = 2  # a commit is dated before its reflog has it


def has_work_to_link(project_id: int) -> bool:
    claims = Claim.objects.filter(package__project=project_id)
    return claims.exists() or Mirror.objects.filter(project=project_id).exists()


def sweep_project(project_id: int) -> list[str]:
    """The server's job, which runs no git unless something is new. Gives what went wrong."""
    work.keep(project_id)
    problems = []
    for checkout in Checkout.in_use().filter(project=project_id):
        if checkout.root.is_dir() and (repository := find_repository(checkout.root)):
            try:
                with FileLock(config.private_folder("locks") / f"links-{project_id}.lock"):
                    _sweep(checkout, repository)
            except GitFailed as failure:  # the cursor stays, so the next sweep tries again
                problems.append(f"New commits could not be linked: {failure}")
    return problems


def _sweep(checkout: Checkout, repository: Repository) -> None:
    project_id, began = checkout.project_id, time.time()
    stored = Sweep.objects.filter(checkout=checkout).values_list("cursor", flat=True).first()
    cursor, stamp = msgspec.json.decode(stored or "{}", type=Cursor), history.stamp(repository)
    begun = Build.objects.filter(run__project=project_id).exclude(base="").exclude(head="")
    builds = {pk: (base, head) for pk, base, head in begun.values_list("pk", "base", "head")}
    moved = {pk: ends for pk, ends in builds.items() if cursor.builds.get(pk) != ends[1]}
    if stamp == cursor.stamp and not moved:
        return
    first = Claim.objects.filter(package__project=project_id).aggregate(first=Min("started_at"))["first"]
    commits, tips = history.survey(repository, cursor, first.timestamp() if first else None, moved)
    older = [one for one in commits if one.packages and not (one.made_here or one.build)][:-MOST_READ]
    record_trailers(project_id, older)
    done = {one.id for one in older}
    for commit in (one for one in commits if one.id not in done):
        recorder = Recorder(project_id, commit)
        if (paths := recorder.paths_to_read()) or commit.packages or commit.build:
            recorder.record(history.changes(repository.worktree, commit, paths) if paths else [])
    _mark_lost(project_id, repository, cursor.tips, tips, [one.id for one in commits if one.made_here])
    cursor = Cursor(stamp, tips, began - _OVERLAP_SECONDS, {pk: head for pk, (_, head) in builds.items()})
    Sweep.objects.update_or_create(checkout=checkout, defaults={"cursor": msgspec.json.encode(cursor).decode()})


def _mark_lost(project_id: int, repository: Repository, before: list[str], now: list[str], made: list[str]) -> None:
    """Work on a branch that was deleted unmerged must not count as the package's code."""
    links, root = Link.objects.filter(project=project_id), repository.worktree
    changes = {True: history.reachable(root, [*before, *made], now)}
    if before and links.filter(is_lost=True).exists():
        changes[False] = history.reachable(root, now, before)
    for is_lost, ids in changes.items():
        rest = iter(ids)
        while some := list(islice(rest, 500)):
            links.filter(commit__in=some).update(is_lost=is_lost)
