"""Operations on decisions. Anyone proposes; only a human makes one binding."""

from typing import Annotated, TypedDict, Unpack

from django.utils import timezone
from msgspec import Meta

from decisions_app.models import Decision, DecisionStatus, DecisionView
from decisions_app.revisiting import HOW_TO_WRITE, Rule, read_rule
from throughline_site.core.arguments import MAX_NAME, Globs, Number, Prose, Text, Title, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import BOTH, HUMANS, operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.refusals import Invalid

PROPOSED, RATIFIED = DecisionStatus.PROPOSED, DecisionStatus.RATIFIED

# One argument for both, because each is paid for in every agent's context.
When = Annotated[str, Meta(description="date/period", max_length=MAX_NAME)]


class Details(TypedDict, total=False):
    alternatives: Text | None
    consequences: Text | None
    paths_glob: Globs | None
    revisit_on: When | None


def _rule(text: str) -> Rule:
    try:
        return read_rule(text)
    except ValueError as error:
        raise Invalid(f"`revisit_on` must be {HOW_TO_WRITE}: {error}.") from None


def _stored(details: Details) -> dict[str, object]:
    values = given(**details)
    if "revisit_on" in values:
        rule = _rule(values["revisit_on"])
        values |= {"revisit_rule": str(rule), "revisit_on": rule.first}
    return values


@operation(by=Role.AGENT, tool_for=BOTH, route="POST decisions", command="decision propose", form=True)
def propose_decision(
    caller: Caller, title: Title, context: Prose, decision: Prose, **details: Unpack[Details]
) -> DecisionView:
    """Propose a decision. It binds once a human ratifies it."""
    return Decision.add(caller, title=title, context=context, decision=decision, **_stored(details)).view()


@operation(by=Role.HUMAN, tool_for=HUMANS, route="PATCH decisions/{id}", command="decision edit", form=True)
def update_decision(
    caller: Caller,
    id: Number,
    title: Title | None = None,
    context: Prose | None = None,
    decision: Prose | None = None,
    expected_version: Number | None = None,
    **details: Unpack[Details],
) -> DecisionView:
    """Edit a proposed decision. An absent field stays as it is; "" or [] clears it."""
    record = Decision.editable(caller, id, expected_version)
    record.require([PROPOSED], "to be edited", "Propose a new decision that supersedes it.")
    record.change(caller, **given(title=title, context=context, decision=decision), **_stored(details))
    return record.view()


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST decisions/{id}/ratify", command="decision ratify", form=True)
def ratify_decision(caller: Caller, id: Number, expected_version: Number | None = None) -> DecisionView:
    """Make a proposed decision binding on every agent."""
    decision = Decision.editable(caller, id, expected_version)
    due = decision.revisit_on or read_rule(decision.revisit_rule).due(timezone.localdate())
    decision.move(caller, RATIFIED, allowed_from=[PROPOSED], ratified_at=timezone.now(), revisit_on=due)
    return decision.view()


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST decisions/{id}/reaffirm", command="decision reaffirm", form=True)
def reaffirm_decision(
    caller: Caller, id: Number, revisit_on: When = "", expected_version: Number | None = None
) -> DecisionView:
    """Say that a ratified decision still stands. It is next due at `revisit_on`, or else after its own period."""
    decision, today = Decision.find(caller, id, expected_version), timezone.localdate()
    decision.require([RATIFIED], "to be reaffirmed")
    standing = read_rule(decision.revisit_rule)
    if revisit_on.strip():
        asked = _rule(revisit_on)
        if asked.first and asked.first <= today:
            raise Invalid(f"`revisit_on` must be after today, and {asked.first} is not; give a later date or a period.")
        due, rule = asked.due(today), Rule(asked.first, asked.period or (standing.period if asked.first else None))
    else:
        ahead = None if decision.is_due else decision.revisit_on
        due, rule = standing.period.after(today) if standing.period else ahead, standing
    # An ADR's file owns its rule. When it was last reaffirmed, and so when it is next due, is working state.
    own = {} if decision.source else {"revisit_rule": str(rule)}
    decision.change(caller, reaffirmed_at=timezone.now(), revisit_on=due, **own)
    return decision.view()


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST decisions/{id}/reject", command="decision reject", form=True)
def reject_decision(
    caller: Caller, id: Number, reason: Text = "", expected_version: Number | None = None
) -> DecisionView:
    """Turn down a proposed decision. It stays on record."""
    decision = Decision.editable(caller, id, expected_version)
    decision.move(caller, DecisionStatus.REJECTED, allowed_from=[PROPOSED], rejection=reason)
    return decision.view()


@operation(
    by=Role.HUMAN, tool_for=HUMANS, route="POST decisions/{old_id}/supersede", command="decision supersede", form=True
)
def supersede_decision(caller: Caller, old_id: Number, new_id: Number) -> DecisionView:
    """Replace a decision with another, which must be ratified."""
    old, new = Decision.editable(caller, old_id), Decision.find(caller, new_id)
    if old_id == new_id:
        raise Invalid("A decision cannot supersede itself; give the id of the one that replaces it.")
    new.require([RATIFIED], "to supersede another")
    old.move(caller, DecisionStatus.SUPERSEDED, allowed_from=[RATIFIED, PROPOSED], superseded_by=new_id)
    return old.view()


@operation(by=Role.AGENT, reads=True, route="GET decisions/{id}", command="decision show")
def get_decision(caller: Caller, id: Number) -> DecisionView:
    """Show one decision."""
    return Decision.find(caller, id).view()


@operation(by=Role.AGENT, reads=True, route="GET decisions", command="decision list")
def list_decisions(
    caller: Caller, status: DecisionStatus | None = None, **paging: Unpack[Paging]
) -> Page[DecisionView]:
    """List decisions, oldest first."""
    rows = Decision.of(caller.project_id).filter(**given(status=status))
    return paginate(rows, ("number",), Decision.view, {"id": "number", "status": "status", "title": "title"}, **paging)
