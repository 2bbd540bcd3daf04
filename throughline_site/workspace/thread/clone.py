"""Each requirement's thread from one commit of a repository alone, which is all that CI has. No database."""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from decisions_app.documents import layout
from packages_app.designs.library import Library
from packages_app.designs.tdds import Design
from throughline_site.core import branches
from throughline_site.core.git import Repository
from throughline_site.core.globs import covers
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.design.snapshot import Snapshot, digest
from throughline_site.workspace.thread import history
from throughline_site.workspace.thread.facts import Commit
from throughline_site.workspace.thread.gaps import judge
from throughline_site.workspace.thread.recording import moment
from throughline_site.workspace.thread.trailers import TRAILER
from throughline_site.workspace.thread.views import CommitLink, DecisionLink, PackageLink, Strand, Thread, Trace

_STATUS = {"implemented": "done", "superseded": "abandoned"}
_NO_DATABASE = "Read from the repository alone: sessions and verdicts are in the database, and are not checked."
_SHALLOW = "This clone is shallow, so commits and changed requirements are not checked; fetch its whole history."


def trace_clone(repository: Repository, revision: str) -> Trace:
    root = repository.worktree
    try:
        commit = branches.git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    except branches.GitFailed:
        raise Invalid(f"{revision} names no commit in {root}; commit the documents, or name another.") from None
    snapshot, is_shallow = Snapshot(root, commit), bool(history.shallow_ends(repository))
    library = snapshot.library
    if unsound := [one.path for one in library.readings if not one.is_sound and one.kind in ("prd", "spec", "tdd")]:
        raise Invalid(f"{unsound[0]} cannot be read, so its thread is unknown; `throughline lint` says why.")
    now = {one.id: digest(*one.substance[:3]) for one in library.requirements}
    threads = {
        one.id: Thread(one.id, one.title, "retired" if one.retired else "live", []) for one in library.requirements
    }
    commits = {} if is_shallow else _commits(root, commit, library.designs)
    for design in library.designs:
        behind = [] if is_shallow else snapshot.requirements_behind(design)
        then = {one.id: digest(*one.substance[:3]) for one in reversed(behind)}
        package = PackageLink(_key(design), design.title, _STATUS.get(design.status, "ready"), False, design.path)
        strand = Strand(package, False, _cited(library, design), commits=commits.get(package.id, []))
        for id in design.requirements:
            thread = threads.setdefault(id, Thread(id, "", "missing", []))
            thread.strands.append(replace(strand, changed=id in then and then[id] != now.get(id)))
    unknown = ("unverified", "no-commit") if is_shallow else ("unverified",)
    return Trace(
        commit, [judge(one, unknown) for one in threads.values()], [_NO_DATABASE, *[_SHALLOW] * is_shallow], False
    )


def _key(design: Design) -> str:
    """A promoted package keeps the id that it had, and its trailers use that."""
    promoted = design.origin.removeprefix("package ").rpartition(", created ")[0]
    return promoted or (design.path.split("/")[-2] if design.number is None else f"TDD-{design.number:04}")


def _cited(library: Library, design: Design) -> list[DecisionLink]:
    ours_last = sorted(library.decisions, key=lambda adr: layout.folder_of(adr.path).lower() == layout.ADR_FOLDER)
    adrs = {adr.number: adr for adr in ours_last}
    statuses = {"accepted": "ratified", "deprecated": "superseded"}
    return [
        DecisionLink(
            number, adr.title, statuses.get(adr.status, adr.status), "", "cited by its design", adr.superseded_by
        )
        for number in design.adrs
        if (adr := adrs.get(number))
    ]


def _commits(root: Path, head: str, designs: list[Design]) -> dict[str, list[CommitLink]]:
    """By trailer. Where a forge dropped those, by a design's files changing while it was open, or next after."""
    found: dict[str, list[CommitLink]] = defaultdict(list)
    for commit in history.log(root, [head], "--fixed-strings", "--regexp-ignore-case", f"--grep={TRAILER}"):
        for key in commit.packages:
            found[key].append(_link(commit, key, "trailer"))
    unnamed = [one for one in designs if one.status == "implemented" and _key(one) not in found]
    commits = history.log(root, [head], "--no-merges", "--topo-order") if unnamed else []
    places: dict[str, list[int]] = defaultdict(list)
    for at, commit in enumerate(commits):
        for path in commit.files:
            places[path].append(at)
    for design in unnamed:
        own = places[design.path] + places[f"{layout.folder_of(design.path)}/tasks.md"]
        for at, commit in reversed(list(enumerate(commits[: max(own, default=-1) + 1]))):
            if at < min(own) and _key(design) in found:
                break
            code = [path for path in commit.files if not layout.kind_of(path)]
            if any(covers(design.touched_files, path) if design.touched_files else True for path in code):
                found[_key(design)].insert(0, _link(commit, _key(design), "design"))
    return found


def _link(commit: Commit, key: str, how: str) -> CommitLink:
    return CommitLink(commit.id, commit.subject, commit.author, moment(commit.committed_at), key, how, how != "trailer")
