"""Operations on interviews, which any conversation in any client can carry on."""

from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from django.utils import timezone
from msgspec import Meta

from decisions_app.documents import layout
from decisions_app.models import Answer, Document, Draft, DraftView, Skill
from throughline_site.core import branches
from throughline_site.core.arguments import Prose, Text, Title
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Checkout
from throughline_site.core.operations import BOTH, HUMANS, operation
from throughline_site.core.refusals import Invalid

MAX_ANSWERS = 500


class Saved(msgspec.Struct):
    id: str
    status: Literal["saved", "discarded"]
    answers: Annotated[int, Meta(description="How many the draft holds.")]


class Drafts(msgspec.Struct):
    results: list[DraftView]


@operation(by=Role.AGENT, reads=True, tool_for=BOTH, route="GET drafts/{skill}", command="draft show")
def get_draft(caller: Caller, skill: Skill) -> DraftView:
    """Read an interview to resume it."""
    draft = Draft.lookup(caller.project_id, skill) or Draft(skill=skill)
    return draft.view(_prd_revision(caller) if draft.started_at else "")


@operation(by=Role.AGENT, reads=True, route="GET drafts")
def list_drafts(caller: Caller) -> Drafts:
    """List the interviews in progress."""
    drafts = list(Draft.of(caller.project_id).exclude(started_at=None).order_by("number"))
    revision = _prd_revision(caller) if drafts else ""
    return Drafts([draft.view(revision) for draft in drafts])


@operation(by=Role.AGENT, tool_for=BOTH, route="POST drafts/{skill}/answers", command="draft answer")
def save_answer(
    caller: Caller,
    skill: Skill,
    header: Title,
    question: Text,
    answer: Prose,
    kind: Literal["question", "decision"] = "question",
) -> Saved:
    """Save an interview answer before asking on."""
    draft = _started(caller, skill)
    if len(draft.interview) >= MAX_ANSWERS:
        raise Invalid(f"The draft has reached the limit of {MAX_ANSWERS} answers; write the document, then discard it.")
    entry = Answer(int(timezone.now().timestamp()), kind, header, question, answer)
    draft.change(caller, interview=[*draft.interview, msgspec.to_builtins(entry)])
    return Saved(skill, "saved", len(draft.interview))


@operation(by=Role.AGENT, tool_for=HUMANS, route="POST drafts/{skill}/document", command="draft write")
def save_draft_document(caller: Caller, skill: Skill, text: Text) -> Saved:
    """Save the document as far as it is written."""
    draft = _started(caller, skill)
    draft.change(caller, draft_doc=text)
    return Saved(skill, "saved", len(draft.interview))


@operation(by=Role.AGENT, tool_for=HUMANS, route="POST drafts/{skill}/discard", command="draft discard")
def discard_draft(caller: Caller, skill: Skill) -> Saved:
    """End an interview, so that the next starts afresh."""
    if draft := Draft.lookup(caller.project_id, skill):
        draft.change(caller, started_at=None, prd_rev_at_start="", interview=[], draft_doc="")
    return Saved(skill, "discarded", 0)


def _started(caller: Caller, skill: str) -> Draft:
    draft = Draft.lookup(caller.project_id, skill) or Draft.add(caller, skill=skill)
    if draft.started_at is None:
        draft.change(caller, started_at=timezone.now(), prd_rev_at_start=_prd_revision(caller))
    return draft


def _prd_revision(caller: Caller) -> str:
    """Blank where there is no merged PRD, or no repository yet."""
    with suppress(Invalid):
        root = Checkout.home_of(caller.project_id).root
        path = Document.of(caller.project_id).filter(kind="prd", removed=False).values_list("path", flat=True).first()
        return branches.last_commit(root, branches.integration(root).commit, path or layout.PRD)
    return ""
