"""The design critique: lint, then another model's judgement, kept for exactly the content that it judged."""

from pathlib import Path
from typing import Literal

import msgspec

from decisions_app.documents import layout
from gates_app.agents.choice import author_of, reviewer_for
from gates_app.agents.runner import review
from gates_app.phases import rubric
from gates_app.phases.worktree import Worktree
from throughline_site.core.files import write_atomically
from throughline_site.core.refusals import Conflict, WrongState


class Critique(msgspec.Struct):
    verdict: Literal["pass", "block"]
    summary: str
    documents: list[str]
    lint: list[str] = []
    findings: list[rubric.Objection] = []
    author: str = ""
    reviewer: str = ""


def critique(worktree: Worktree, author_name: str = "") -> Critique:
    agents = worktree.integration.settings.agents
    author = author_of(author_name, agents)
    documents = documents_to_judge(worktree)
    if errors := worktree.lint_errors(documents):
        return Critique("block", "Lint found errors, so no reviewer ran.", list(documents), list(map(str, errors)))
    reviewer = reviewer_for(author, agents)
    record = _record_path(worktree)
    grounds = _grounds(worktree)
    newer = {path: content for path, content in worktree.outdated().items() if path not in documents}
    prompt = rubric.prompt(worktree.root, documents, list(grounds), newer)
    judgement = review(reviewer, worktree.root, prompt, rubric.Judgement)
    if (documents_to_judge(worktree), _record_path(worktree)) != (documents, record):
        raise Conflict("The documents changed while they were being judged; run the critique again.")
    result = Critique(
        "pass" if judgement.passes else "block",
        judgement.summary,
        list(documents),
        findings=judgement.findings,
        author=str(author),
        reviewer=str(reviewer),
    )
    write_atomically(record, msgspec.json.encode(result), private=True)
    return result


def recorded_critique(worktree: Worktree) -> Critique | None:
    """The latest, of the documents as they are now."""
    try:
        return msgspec.json.decode(_record_path(worktree).read_bytes(), type=Critique)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def documents_to_judge(worktree: Worktree) -> dict[str, bytes | None]:
    if not (documents := worktree.changed(("tdd", "adr"))):
        worktree.refuse_if_committed_directly(("tdd", "adr"))
        raise WrongState(
            f"No TDD or ADR here differs from {worktree.integration.branch}, and what is there counts as approved; "
            "build that, or start another with `throughline design new`."
        )
    return documents


def _grounds(worktree: Worktree) -> dict[str, bytes]:
    """The PRD and the accepted ADRs. What was merged meanwhile binds, though the worktree lacks it."""
    newer = worktree.outdated()
    decisions = [one for one in worktree.library.decisions if one.path not in newer]
    decisions += [one for one in worktree.merged.decisions if one.path in newer] if newer else []
    paths = layout.PRD, *sorted(one.path for one in decisions if one.status == "accepted")
    return {path: content for path in paths if (content := newer[path] if path in newer else worktree.read(path))}


def _record_path(worktree: Worktree) -> Path:
    """A verdict also lapses when the requirements or decisions that it rested on change."""
    grounds = list(_grounds(worktree).values())
    return worktree.record_path("critiques", msgspec.json.encode([documents_to_judge(worktree), grounds]))
