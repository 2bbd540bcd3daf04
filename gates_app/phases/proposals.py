"""Puts a phase's documents on a branch of their own and opens its pull request. A person's merge approves it."""

import re
from collections.abc import Collection

import msgspec

from decisions_app.documents import layout
from decisions_app.documents.requirements import compare
from decisions_app.models import Skill
from decisions_app.services.drafts import discard_draft, get_draft
from gates_app import forges
from gates_app.phases import bodies
from gates_app.phases.critique import Critique, documents_to_judge, recorded_critique
from gates_app.phases.worktree import Worktree
from throughline_site.core import branches
from throughline_site.core.callers import Caller
from throughline_site.core.files import read_json_object, write_private_json
from throughline_site.core.refusals import Conflict, Invalid, WrongState

_DESIGN_KINDS: tuple[layout.Kind, ...] = ("tdd", "adr", "index", "blockers", "learnings")


class Proposal(msgspec.Struct):
    branch: str
    base: str
    title: str
    body: str
    pushed: bool = False
    url: str | None = None
    problem: str | None = None  # what stopped the push or the pull request; the commit stands


def propose_prd(caller: Caller, worktree: Worktree, slug: str) -> Proposal:
    branch, title = _branch("prd", slug), f"PRD: {slug}"
    if not (documents := worktree.changed(["prd"])):
        worktree.refuse_if_committed_directly(["prd"])
        if not worktree.library.requirements:
            raise WrongState(f"There is no requirement in {layout.PRD} yet; write it first, or use prd-author.")
        raise WrongState(
            f"{layout.PRD} does not differ from {worktree.integration.branch}, so it counts as approved; "
            "go on to tdd-author, or change it and run this again before you commit."
        )
    _require_lint(worktree, documents, only_there=True)
    assumptions = _assumptions(caller, worktree, "prd-author", branch)
    _commit(worktree, branch, title, ["prd"])
    proposal = Proposal(branch, worktree.integration.branch, title, bodies.prd_body(worktree, assumptions))
    return _publish(caller, worktree, "prd-author", proposal, assumptions)


def propose_design(caller: Caller, worktree: Worktree, slug: str, waiver: str | None = None) -> Proposal:
    branch, title = _branch("design", slug), f"Design: {slug}"
    if waiver is not None and not waiver.strip():
        raise Invalid("--waive needs the reason, which goes into the pull request.")
    documents = documents_to_judge(worktree)
    _require_lint(worktree, documents)
    _require_merged_requirements(worktree, documents)
    _passed_or_waived(worktree, waiver)
    assumptions = _assumptions(caller, worktree, "tdd-author", branch)
    _commit(worktree, branch, title, _DESIGN_KINDS)
    critique, waiver = _passed_or_waived(worktree, waiver)  # again, since a commit hook may have rewritten a file
    body = bodies.design_body(worktree, documents, assumptions, critique, waiver)
    proposal = Proposal(branch, worktree.integration.branch, title, body)
    return _publish(caller, worktree, "tdd-author", proposal, assumptions)


def _branch(phase: str, slug: str) -> str:
    if len(slug) > 60 or not re.fullmatch(r"[^\W_]+([-_][^\W_]+)*", slug):
        raise Invalid(f"The slug must be words joined by hyphens, at most 60 characters; try {layout.slug(slug)}.")
    return f"docs/{phase}/{slug}"


def _require_lint(worktree: Worktree, paths: Collection[str], *, only_there: bool = False) -> None:
    """What a new PRD breaks in older designs is its cascade, which the pull request lists."""
    if errors := [error for error in worktree.lint_errors(paths) if error.path in paths or not only_there]:
        raise WrongState("\n".join(["Mend these lint errors first:", *map(str, errors)]))


def _require_merged_requirements(worktree: Worktree, paths: Collection[str]) -> None:
    if not worktree.changed(["prd"]):
        return
    delta = compare(worktree.merged.requirements, worktree.library.requirements)
    cited = {id for design in worktree.library.designs if design.path in paths for id in design.requirements}
    if unmerged := [id for id in (*delta.added, *delta.changed) if id in cited]:
        raise WrongState(
            f"The design rests on {', '.join(unmerged)} as written here, not as on {worktree.integration.branch}; "
            "propose the PRD and have it merged first."
        )


def _passed_or_waived(worktree: Worktree, waiver: str | None) -> tuple[Critique | None, str]:
    critique = recorded_critique(worktree)
    if critique and critique.verdict == "pass":
        return critique, ""
    if waiver is None:
        cause = "The critique blocked these documents" if critique else "These documents, as they are, have no critique"
        raise WrongState(f"{cause}; run `throughline critique` until it passes, or give --waive REASON.")
    return critique, waiver


def _assumptions(caller: Caller, worktree: Worktree, skill: Skill, branch: str) -> dict[str, str]:
    """A revision keeps those of the earlier proposal, whose draft is gone."""
    is_unmerged = worktree.git("rev-parse", "HEAD") != worktree.fork_point
    is_revision = is_unmerged and worktree.git("branch", "--show-current") == branch
    earlier = read_json_object(worktree.record_path("proposals", branch.encode())) if is_revision else {}
    return earlier | get_draft(caller, skill).assumptions


def _commit(worktree: Worktree, branch: str, title: str, kinds: Collection[layout.Kind]) -> None:
    """The branch starts at HEAD, so that switching to it touches no file."""
    base = worktree.integration
    if worktree.git("branch", "--show-current") != branch:
        carried = worktree.paths_between(worktree.fork_point, "HEAD") & worktree.paths_between(base.commit, "HEAD")
        if others := sorted(path for path in carried if worktree.kind_of(path) not in kinds):
            raise WrongState(
                f"This branch has unmerged commits to {others[0]}, which the pull request would carry; "
                f"have them merged, or switch to {base.branch} with the documents."
            )
        existing, _ = branches.tips_of(branch, branches.tips(worktree.root))
        if existing and worktree.git("rev-list", "-1", existing, "^HEAD"):
            raise Conflict(f"{branch} already holds other commits; switch to it, or choose another slug.")
        worktree.git("switch", "--quiet", "--force-create", branch)
    if paths := worktree.touched_since("HEAD", kinds):
        worktree.git("update-index", "--add", "--remove", "--", *paths)
        if staged := sorted(worktree.paths_between("HEAD").intersection(paths)):
            worktree.git("commit", "--quiet", "--only", f"--message={title}", "--", *staged)


def _publish(
    caller: Caller, worktree: Worktree, skill: Skill, proposal: Proposal, assumptions: dict[str, str]
) -> Proposal:
    write_private_json(worktree.record_path("proposals", proposal.branch.encode()), assumptions)
    if "origin" in worktree.git("remote").split():
        try:
            _push(worktree, proposal.branch)
            proposal.pushed = True
            request = forges.PullRequest(proposal.branch, proposal.base, proposal.title, proposal.body)
            proposal.url = forges.open_pull_request(worktree.root, request)
        except (branches.GitFailed, forges.ForgeFailed, WrongState) as failure:
            proposal.problem = str(failure)
            return proposal
    discard_draft(caller, skill)
    return proposal


def _push(worktree: Worktree, branch: str) -> None:
    if worktree.offline:
        raise WrongState(worktree.offline)
    base, known = worktree.integration.branch, branches.tips(worktree.root)
    _, theirs = branches.tips_of(branch, known)
    if theirs and worktree.git("rev-list", "-1", theirs, "^HEAD"):
        raise WrongState(f"origin's {branch} has commits that are not here; pull them, or choose another slug.")
    _, published = branches.tips_of(base, known)
    if not published or worktree.git("rev-list", "-1", worktree.fork_point, f"^{published}"):
        raise WrongState(f"{base} has commits that origin lacks, and the pull request would carry them; push {base}.")
    if others := sorted(path for path in worktree.unpublished_paths() if worktree.kind_of(path) is None):
        raise WrongState(
            f"{branch} has commits to {others[0]}, which is no design document, and a push would publish them; "
            "take them off the branch, or push it yourself if they belong."
        )
    options = "--quiet", "--set-upstream", "--no-follow-tags"
    worktree.git("push", *options, "origin", f"refs/heads/{branch}", seconds=forges.NETWORK_SECONDS)
