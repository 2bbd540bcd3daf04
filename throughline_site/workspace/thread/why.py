"""Joins what git blamed with what the database knows. No git."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from decisions_app.models import Decision, DecisionStatus, Requirement
from gates_app.models import Build
from packages_app.models import Claim, Package
from throughline_site.core.globs import covers
from throughline_site.workspace.thread import strands, work
from throughline_site.workspace.thread.facts import Blame
from throughline_site.workspace.thread.matching import Tie, ties_of
from throughline_site.workspace.thread.recording import moment
from throughline_site.workspace.thread.views import CommitLink, PackageLink, RequirementLink, SessionLink, Why


def explain(project_id: int, blame: Blame) -> Why:
    commits, ties, notes = [], [], list(blame.notes)
    for origin, counts in zip(blame.origins, ties_of(project_id, blame.origins), strict=True):
        commit = origin.commit
        for tie, count in counts.items():
            link = CommitLink(commit.id, commit.subject, commit.author, moment(commit.committed_at))
            link.path, link.lines = origin.change.path, count or None
            if tie:
                link.package, link.how, link.inferred = tie.package, tie.how, tie.inferred
                ties.append(tie)
            elif commit.packages:
                notes.append(
                    f"{commit.id[:7]} names {', '.join(commit.packages)}; which of them wrote this is unknown."
                )
            commits.append(link)
    if unlinked := list(dict.fromkeys(one.id[:7] for one in commits if not one.package)):
        notes.append(
            f"No package is known for {', '.join(unlinked)}: no build, trailer or single claim accounts for it."
        )

    inferred = {tie.package: all(one.inferred for one in ties if one.package == tie.package) for tie in ties}
    known = {one.key: one for one in Package.of(project_id).filter(key__in=inferred)}
    packages = [
        strands.package_link(known[key], inferred=flag)
        if key in known
        else PackageLink(key, "", "unknown", False, None)
        for key, flag in inferred.items()
    ]
    designs = strands.Designs(project_id, known)
    requirements = list(_requirements(designs, known, inferred))
    cited = {number: f"cited by the design of {key}" for key in known for number in designs.cited_by(key)}
    decisions = strands.decision_links(project_id, _governing(project_id, blame.path, commits) | cited)
    sessions = _sessions(ties)
    evidence = [one for some in strands.evidence_of({tie.build for tie in ties if tie.build}).values() for one in some]
    for key in inferred:
        if key not in known:
            notes.append(f"A trailer names {key}, which this project does not have.")
        elif all(one.package != key for one in evidence):
            notes.append(f"No gate is known to have judged this change of {key}.")
    return Why(
        blame.path, blame.line, commits, packages, requirements, decisions, sessions, evidence, blame.passed, notes
    )


def _requirements(
    designs: strands.Designs, packages: dict[str, Package], inferred: dict[str, bool]
) -> Iterator[RequirementLink]:
    for key, package in packages.items():
        ids, is_mentioned = designs.requirements_of(package)
        for one in Requirement.of(package.project_id).filter(key__in=ids).order_by("number") if ids else ():
            yield RequirementLink(one.key, one.title, one.status, key, is_mentioned or inferred[key])


def _governing(project_id: int, path: str, commits: Sequence[CommitLink]) -> dict[int, str]:
    """The ratified decisions that cover the file, and those that did when it was written."""
    rows = Decision.of(project_id)
    ratified = rows.filter(status=DecisionStatus.RATIFIED).values_list("number", "paths_glob")
    found = {number: "governs this path" for number, paths in ratified if covers(paths, path)}
    superseded = rows.filter(status=DecisionStatus.SUPERSEDED)
    for number, paths, start, end in superseded.values_list("number", "paths_glob", "ratified_at", "updated_at"):
        then = (one for one in commits if start and start.replace(microsecond=0) <= one.at <= end)
        if any(covers(paths, one.path or path) for one in then):
            found[number] = "governed this path when it was written"
    return found


def _sessions(ties: Sequence[Tie]) -> list[SessionLink]:
    claims, builds = {tie.claim for tie in ties if tie.claim}, {tie.build for tie in ties if tie.build}
    sessions = []
    for row, link in work.links_of(Claim.objects.filter(pk__in=claims), Build.objects.filter(pk__in=builds)):
        own = (tie for tie in ties if (tie.claim == row.claim_id if row.claim_id else tie.build == row.build_id))
        sessions.append(replace(link, inferred=all(tie.inferred for tie in own)))
    return sessions
