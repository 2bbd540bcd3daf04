"""What a form says when its record has changed since it was shown, and whether it may be sent again."""

import json
from collections.abc import Collection
from typing import Any

import msgspec
from django.http import QueryDict

from decisions_app.models import DecisionStatus
from packages_app.models import OPEN, Status
from throughline_site.core.callers import Caller
from throughline_site.core.refusals import Conflict, NotFound
from throughline_site.doors.dashboard.addresses import record_path
from throughline_site.doors.dashboard.values import as_typed, fingerprint
from throughline_site.workspace.services.records import get_record

# The forms that hold typed text, with the statuses in which sending them again can work.
_POSSIBLE_WHILE: dict[str, Collection[str]] = {
    "update_package": [Status.DRAFT],
    "update_decision": [DecisionStatus.PROPOSED],
    "reject_decision": [DecisionStatus.PROPOSED],
    "abandon_package": OPEN,
}
_CHANGED = "This changed after it was shown to you, so nothing was done."


def explain(caller: Caller, operation: str, kind: str, id: str, posted: QueryDict) -> dict[str, Any]:
    """With `rebase`, the page moves the form on to the current version: it holds the new values of its fields."""
    shown = {name.removeprefix("was_"): posted[name] for name in posted if name.startswith("was_")}
    if kind == "section" and not shown:
        return {"refusal": Conflict(f"There is already a section {id}; choose another name, or edit that one.")}
    try:
        current = msgspec.to_builtins(get_record.run(caller, {"kind": kind, "id": id}))
    except NotFound:
        return {}
    if operation in _POSSIBLE_WHILE and current["source"]:
        return {
            "refusal": Conflict(f"The {kind} now mirrors {current['source']}, so nothing was saved; change it there.")
        }
    if operation in _POSSIBLE_WHILE and current["status"] not in _POSSIBLE_WHILE[operation]:
        way_out = " Return it to draft, then save here." * (current["status"] == Status.READY)
        message = f"The {kind} is now {current['status']}, so nothing was saved. What you typed is still here.{way_out}"
        return {"refusal": Conflict(message), "record_path": record_path(caller.project_id, kind, id)}
    rebase = {"expected_version": str(current["version"])}
    if not shown:
        if operation in _POSSIBLE_WHILE:
            return {
                "refusal": Conflict(f"{_CHANGED} Send it again if you still mean it."),
                "rebase": json.dumps(rebase),
            }
        return {"refusal": Conflict(f"{_CHANGED} Read it again first.")}
    both = []
    for name, theirs in current.items():
        if shown.get(name, fingerprint(theirs)) != fingerprint(theirs):
            yours = as_typed(posted.get(name))
            both.append(
                (name.replace("_", " "), as_typed(theirs), None if fingerprint(yours) == shown[name] else yours)
            )
            rebase |= {name: as_typed(theirs), f"was_{name}": fingerprint(theirs)}
    return {"is_edit": True, "both": both, "rebase": json.dumps(rebase)}
