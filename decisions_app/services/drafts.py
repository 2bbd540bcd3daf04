"""Operations on interviews, which any conversation in any client can carry on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec import Meta

from decisions_app.documents import layout
from decisions_app.models import Answer, Document, Draft, DraftView, Mirror, Skill
from throughline_site.core import branches, team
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


@operation(by=Role.AGENT, atomic=False, tool_for=BOTH, route="POST drafts/{skill}/answers", command="draft answer")
def save_answer(
    caller: Caller,
    skill: Skill,
    header: Title,
    question: Text,
    answer: Prose,
    kind: Literal["question", "decision"] = "question",
) -> Saved:
    """Save an interview answer before asking on."""
    entry = Answer(int(timezone.now().timestamp()), kind, header, question, answer)
    with _started(caller, skill) as draft:
        if len(draft.interview) >= MAX_ANSWERS:
            raise Invalid(
                f"The draft has reached the limit of {MAX_ANSWERS} answers; write the document, then discard it."
            )
        draft.change(caller, interview=[*draft.interview, msgspec.to_builtins(entry)])
    return Saved(skill, "saved", len(draft.interview))


@operation(by=Role.AGENT, atomic=False, tool_for=HUMANS, route="POST drafts/{skill}/document", command="draft write")
def save_draft_document(caller: Caller, skill: Skill, text: Text) -> Saved:
    """Save the document as far as it is written."""
    with _started(caller, skill) as draft:
        draft.change(caller, draft_doc=text)
    return Saved(skill, "saved", len(draft.interview))


@operation(by=Role.AGENT, tool_for=HUMANS, route="POST drafts/{skill}/discard", command="draft discard", form=True)
def discard_draft(caller: Caller, skill: Skill) -> Saved:
    """End an interview, so that the next starts afresh."""
    if draft := Draft.lookup(caller.project_id, skill):
        draft.change(caller, started_at=None, prd_rev_at_start="", interview=[], draft_doc="")
    return Saved(skill, "discarded", 0)


@contextmanager
def _started(caller: Caller, skill: str) -> Iterator[Draft]:
    """Opens the transaction, once git has answered."""
    draft = Draft.lookup(caller.project_id, skill)
    revision = draft.prd_rev_at_start if draft and draft.started_at else _prd_revision(caller)
    with transaction.atomic():
        draft = Draft.lookup(caller.project_id, skill) or Draft.add(caller, skill=skill)
        if draft.started_at is None:
            draft.change(caller, started_at=timezone.now(), prd_rev_at_start=revision)
        yield draft


def _prd_revision(caller: Caller) -> str:
    """Blank where there is no merged PRD, or no repository yet. A team's clones differ, so its mirror says."""
    if team.services() and (mirror := Mirror.objects.filter(project=caller.project_id).exclude(commit="").first()):
        return mirror.prd_revision
    with suppress(Invalid):
        root = Checkout.home_of(caller.project_id).root
        path = Document.of(caller.project_id).filter(kind="prd", removed=False).values_list("path", flat=True).first()
        return branches.last_commit(root, branches.integration(root).commit, path or layout.PRD)
    return ""
