"""Who has what in hand: open claims, those that an ended session left, and what to claim next."""

from django.db.models import Exists, OuterRef, QuerySet

from packages_app import graph
from packages_app.models import Claim, Package, Status
from throughline_site.core import bulletins, globs
from throughline_site.core.prepared import Prepared, Slot

MOST_OPEN = 200
# These bound what a claim costs, however many packages there are.
_CANDIDATES, _PATHS_OF_A_CANDIDATE, _BUSY_PATHS = 25, 20, 500

_FIRST = Prepared(lambda: graph.ready_queue(Slot("project"))[:1])
_OPEN = Prepared(lambda: Claim.objects.filter(package=Slot("package"), ended_at=None)[:1])


def open_claims() -> QuerySet[Claim]:
    return Claim.objects.filter(ended_at=None).select_related("package").order_by("-pk")


def in_project(project_id: int) -> Exists:
    """For a few rows that point to packages. With a join, SQLite would start from every package of the project."""
    return Exists(Package.of(project_id).filter(pk=OuterRef("package")))


def claim_on(package: Package) -> Claim | None:
    """A build's is none of a session's business: the runner has a lease of its own."""
    is_claimed = package.status == Status.IN_PROGRESS and not package.is_held_by_a_build
    return next(iter(_OPEN.objects(package=package.pk)), None) if is_claimed else None


def stale_claims() -> list[Claim]:
    """Of every project, oldest first: those whose session is known to have ended."""
    by_sessions = open_claims().exclude(session="").exclude(holder__startswith=Package.BUILD_HOLDER)
    held = list(by_sessions.values_list("pk", "session")[:MOST_OPEN])
    live = bulletins.liveness({session for _, session in held})
    stale = [pk for pk, session in held if live.get(session) is False]
    return list(by_sessions.filter(pk__in=stale).select_related("package__project").order_by("pk"))


def next_to_claim(project_id: int) -> Package | None:
    """Priority always wins. Within one, a package whose paths meet work in progress gives way to a younger one."""
    first: Package | None = next(iter(_FIRST.objects(project=project_id)), None)
    if first is None or not first.paths_glob:
        return first
    working = Package.of(project_id).filter(status=Status.IN_PROGRESS).order_by("-updated_at")
    declared = working.values_list("paths_glob", flat=True)[:MOST_OPEN]
    busy = list(dict.fromkeys(path for paths in declared for path in paths))[:_BUSY_PATHS]
    peers = graph.ready_queue(project_id).filter(priority=first.priority).values_list("pk", "paths_glob")
    for pk, paths in peers[:_CANDIDATES] if busy else ():
        if not (paths and globs.meet(paths[:_PATHS_OF_A_CANDIDATE], busy)):
            return first if pk == first.pk else Package.objects.get(pk=pk)
    return first
