"""Each requirement's thread, from the database. No git."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec.structs import replace

from decisions_app.documents.requirements import KINDS
from decisions_app.models import Document, Requirement
from gates_app.models import Build
from packages_app.models import Claim, Package
from throughline_site.workspace import search
from throughline_site.workspace.design.coverage import Coverage
from throughline_site.workspace.models import Link
from throughline_site.workspace.thread import strands, work
from throughline_site.workspace.thread.gaps import judge
from throughline_site.workspace.thread.views import STATED, CommitLink, Strand, Thread


def every_thread(project_id: int) -> list[Thread]:
    """With one for each id that a design cites and the PRD never had."""
    rows = list(Requirement.of(project_id).order_by("number"))
    designed = Document.of(project_id).filter(removed=False).values_list("designed", flat=True)
    missing = {id for ids in designed for id in ids} - {one.key for one in rows}
    return threads_of(project_id, [*rows, *(Requirement(key=id, status="missing") for id in sorted(missing))])


def threads_of(project_id: int, requirements: Sequence[Requirement]) -> list[Thread]:
    coverage = Coverage(project_id)
    covers = {one.key: [cover for cover in coverage.of(one).designs if cover.package] for one in requirements}
    mentions = _mentions(project_id, covers)
    keys = {cover.package for some in covers.values() for cover in some}.union(*mentions.values())
    built = _strands(project_id, keys)
    threads = []
    for one in requirements:
        own = [replace(built[cover.package], changed=cover.changed) for cover in covers[one.key]]
        own += [replace(built[key], package=replace(built[key].package, inferred=True)) for key in mentions[one.key]]
        threads.append(judge(Thread(one.key, one.title, one.status, own)))
    return threads


def commits_of(project_id: int, keys: Iterable[str]) -> dict[str, list[CommitLink]]:
    """Newest first, then those that no branch holds. Of a commit and its rebased copies, only the last."""
    found: dict[str, dict[tuple[int, str], CommitLink]] = defaultdict(dict)
    for one in Link.objects.filter(project=project_id, package__in=keys).order_by("is_lost", "-at", "-pk"):
        link = CommitLink(one.commit, one.subject, one.author, one.at, one.package, one.how, one.how not in STATED)
        link.lost = one.is_lost
        found[one.package].setdefault((one.authored_at, one.subject), link)
    return {key: list(links.values()) for key, links in found.items()}


def _mentions(project_id: int, ids: Mapping[str, object]) -> dict[str, list[str]]:
    """The packages with no design whose text names each requirement."""
    naming = {key for kind in KINDS for key in search.ids_with_word(project_id, Package.KIND, kind)}
    found: dict[str, list[str]] = {id: [] for id in ids}
    plain = Package.of(project_id).filter(key__in=naming, source="").only("key", "number", *strands.PROSE_FIELDS)
    for package in sorted(plain, key=attrgetter("number")):
        for id in found.keys() & strands.mentioned_by(package):
            found[id].append(package.key)
    return found


def _strands(project_id: int, keys: set[str]) -> dict[str, Strand]:
    packages = Package.of(project_id).filter(key__in=keys)
    designs, commits = strands.Designs(project_id, keys), commits_of(project_id, keys)
    found = {one.key: Strand(strands.package_link(one), False, commits=commits.get(one.key, [])) for one in packages}
    cited = {key: dict.fromkeys(designs.cited_by(key), "cited by its design") for key in found}
    known = strands.decisions_from(project_id, {number for reasons in cited.values() for number in reasons})
    for key, strand in found.items():
        strand.decisions = strands.links_among(known, cited[key])
    builds = Build.objects.filter(package__in=packages)
    for _, link in work.links_of(Claim.objects.filter(package__in=packages), builds):
        found[link.package].sessions.append(link)
    merged = set(builds.exclude(merged_at=None).values_list("pk", flat=True))
    for _, evidence in sorted(strands.evidence_of(builds).items(), key=lambda item: (item[0] in merged, item[0])):
        found[evidence[0].package].evidence = evidence
    return found
