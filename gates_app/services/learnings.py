"""Operations on the learnings that runs offer."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from msgspec import Meta

from gates_app.builds.views import LearningView, learning_view
from gates_app.models import Learning
from throughline_site.core import team
from throughline_site.core.arguments import MAX_ITEMS, Number
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import operation
from throughline_site.core.placing import a_checkout
from throughline_site.core.refusals import NotFound


class Learnings(msgspec.Struct):
    learnings: list[LearningView]
    branch: str | None = None
    pull_request: str | None = None
    problem: str | None = None


@operation(by=Role.AGENT, reads=True, route="GET learnings", command="run learnings")
def list_learnings(caller: Caller) -> Learnings:
    """List the findings that recurred across packages, and wait to be accepted or dismissed."""
    return Learnings([learning_view(one) for one in _pending(caller)])


def _where_to_commit(caller: Caller, arguments: Mapping[str, Any]) -> str:
    return a_checkout(caller, arguments) if arguments["accept"] else team.machine_id()


@operation(
    by=Role.HUMAN, atomic=False, on=_where_to_commit, route="POST learnings/review", command="run learn", form=True
)
def review_learnings(
    caller: Caller, accept: Annotated[list[Number], Meta(max_length=MAX_ITEMS)] | None = None
) -> Learnings:
    """Accept these pending learnings into LEARNINGS.md, on a branch of their own, and dismiss the rest."""
    from gates_app.builds.learnings import propose

    pending = list(_pending(caller))
    if unknown := set(accept or ()) - {one.pk for one in pending}:
        raise NotFound(f"There is no pending learning {min(unknown)}; `throughline run learnings` lists them.")
    accepted = [one for one in pending if one.pk in (accept or ())]
    proposed = propose(accepted) if accepted else (None, None, None)
    with transaction.atomic():
        for one in pending:
            one.change(caller, status=Learning.Status.ACCEPTED if one in accepted else Learning.Status.DISMISSED)
    return Learnings([learning_view(one) for one in pending], *proposed)


def _pending(caller: Caller) -> QuerySet[Learning]:
    return Learning.objects.filter(run__project=caller.project_id, status=Learning.Status.PENDING).select_related("run")
