"""Operations that move a package from one status to another."""

from collections.abc import Collection
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from packages_app import claims, graph, policy
from packages_app.models import CLOSED, OPEN, Claim, Package, PackageView, Status
from throughline_site.core import bulletins
from throughline_site.core.arguments import Name, Number, Prose, Text
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import AGENTS, BOTH, HUMANS, operation
from throughline_site.core.refusals import Forbidden, Invalid, WrongState

CRITERIA_OVER = 30  # characters
_UNCLAIMED: dict[str, Any] = {"holder": "", "claimed_at": None}


class Claimed(msgspec.Struct):
    package: PackageView | None


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST packages/{id}/commit", command="package commit", form=True)
def commit_package(caller: Caller, id: Name, expected_version: Number | None = None) -> PackageView:
    """Make a draft ready for agents. It needs more than 30 characters of acceptance criteria."""
    package = Package.find(caller, id, expected_version)
    commit(caller, package)
    return package.view()


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST packages/{id}/redraft", command="package redraft", form=True)
def redraft_package(caller: Caller, id: Name, expected_version: Number | None = None) -> PackageView:
    """Return a ready package to draft, so that it can be edited."""
    return move(
        caller, Package.editable(caller, id, expected_version), Status.DRAFT, [Status.READY], "Returned to draft"
    )


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST packages/{id}/abandon", command="package abandon", form=True)
def abandon_package(caller: Caller, id: Name, reason: Prose, expected_version: Number | None = None) -> PackageView:
    """Close a package that will not be built."""
    return move(caller, Package.editable(caller, id, expected_version), Status.ABANDONED, OPEN, "Abandoned", reason)


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST packages/{id}/reopen", command="package reopen", form=True)
def reopen_package(caller: Caller, id: Name, reason: Text = "") -> PackageView:
    """Reopen a closed package: a done one becomes ready, an abandoned one a draft."""
    package = Package.editable(caller, id)
    package.require(CLOSED, "to be reopened")
    to = Status.READY if package.status == Status.DONE else Status.DRAFT
    return move(caller, package, to, CLOSED, "Reopened", reason, verified=False, **_UNCLAIMED)


@operation(
    by=Role.AGENT, atomic=False, tool_for=AGENTS, route="POST packages/{id}/status", command="package set-status"
)
def set_package_status(caller: Caller, id: Name, new_status: Status) -> PackageView:
    """Claim a ready package (in-progress), then close it (done or abandoned)."""
    needs_gates = new_status == Status.DONE and policy.requires_gates(caller.project_id)  # which may ask git
    return _set_status(caller, id, new_status, needs_gates=needs_gates)


@transaction.atomic
def _set_status(caller: Caller, id: str, new_status: Status, *, needs_gates: bool) -> PackageView:
    package = Package.find(caller, id)
    is_taken_over = carry_on(caller, package)
    if new_status == Status.IN_PROGRESS:
        return package.view() if is_taken_over else _claim(caller, package)
    if new_status not in CLOSED:
        raise WrongState(
            f"The {package} is {package.status}, and this call cannot make it {new_status}; "
            "a human commits or redrafts a package, and release_package gives up a claim."
        )
    package.refuse_if_mirrored()
    if package.status == Status.IN_PROGRESS and package.is_held_by_a_build:
        raise WrongState(f"The {package} is held by {package.holder}; it becomes done when its branch is merged.")
    if needs_gates:
        raise WrongState(
            f"This project requires the gates; pass the branch of {package} to submit_branch, then merge it."
        )
    if new_status == Status.DONE and package.status == Status.IN_PROGRESS and package.waiting:
        children = graph.name_awaited(graph.unmet_waits(package).filter(for_child=True))
        if children:
            raise WrongState(f"The {package} has open children: {children}. Finish or abandon them first.")
    note = "Done, unverified" if new_status == Status.DONE else "Abandoned"
    return move(caller, package, new_status, [Status.IN_PROGRESS], note)


@operation(by=Role.AGENT, tool_for=AGENTS, route="POST ready/claim", command="claim")
def claim_next(caller: Caller) -> Claimed:
    """Claim the first ready package whose dependencies are done, if there is one."""
    found = claims.next_to_claim(caller.project_id)
    return Claimed(_claim(caller, found) if found else None)


@operation(by=Role.AGENT, tool_for=BOTH, route="POST packages/{id}/release", command="package release", form=True)
def release_package(caller: Caller, id: Name, reason: Text = "", expected_version: Number | None = None) -> PackageView:
    """Give up a claim: the package is ready again."""
    package = Package.find(caller, id, expected_version)
    package.require([Status.IN_PROGRESS], "to be released")
    if caller.role is Role.AGENT and package.holder != caller.identity and not _is_left_here(caller, package):
        raise Forbidden(f"The {package} is held by {package.holder}; ask a person to release it.")
    return move(caller, package, Status.READY, [Status.IN_PROGRESS], "Released", reason, **_UNCLAIMED)


def carry_on(caller: Caller, package: Package) -> bool:
    """A session that works on a package which an ended session left in the same worktree becomes its holder."""
    is_candidate = caller.role is Role.AGENT and caller.session and package.holder != caller.identity
    claim = _claim_here(caller, package) if is_candidate else None
    if claim is None or bulletins.liveness([claim.session]).get(claim.session) is not False:
        return False
    package.change(caller, holder=caller.identity, claimed_at=timezone.now())
    package.log(caller, f"Taken over by {caller.identity} from {claim.holder}, which has ended")
    _keep_claims(caller, package, Status.IN_PROGRESS)
    return True


def _claim_here(caller: Caller, package: Package) -> Claim | None:
    claim = claims.claim_on(package) if caller.worktree else None
    return claim if claim and claim.place == caller.worktree else None


def _is_left_here(caller: Caller, package: Package) -> bool:
    claim = _claim_here(caller, package)
    return claim is not None and not bulletins.liveness([claim.session]).get(claim.session)


def lacks_criteria(criteria: str | None) -> bool:
    return len((criteria or "").strip()) <= CRITERIA_OVER


def commit(caller: Caller, package: Package) -> None:
    package.refuse_if_mirrored()
    package.require([Status.DRAFT], "to be committed")
    if lacks_criteria(package.acceptance_criteria):
        length = len(package.acceptance_criteria.strip())
        raise Invalid(
            f"The {package} has {length} characters of acceptance criteria and needs more than "
            f"{CRITERIA_OVER}; edit it to say how to tell that it is done."
        )
    move(caller, package, Status.READY, [Status.DRAFT], "Committed")


def _claim(caller: Caller, package: Package) -> PackageView:
    if package.status == Status.IN_PROGRESS:
        raise WrongState(f"The {package} is already in-progress, held by {package.holder}; claim_next finds another.")
    if package.status == Status.READY and package.waiting:
        awaited = graph.name_awaited(graph.unmet_waits(package))
        raise WrongState(f"The {package} waits for {awaited}; claim_next finds one that does not wait.")
    claim = {"holder": caller.identity, "claimed_at": timezone.now()}
    return move(caller, package, Status.IN_PROGRESS, [Status.READY], f"Claimed by {caller.identity}", "", **claim)


def move(
    caller: Caller,
    package: Package,
    to: Status,
    allowed_from: Collection[Status],
    event: str,
    reason: str = "",
    **values: Any,
) -> PackageView:
    before = package.status
    package.move(caller, to, allowed_from=allowed_from, closed_at=timezone.now() if to in CLOSED else None, **values)
    package.log(caller, f"{event}: {reason}" if reason else event)
    _keep_claims(caller, package, before)
    graph.status_changed(package, before)
    return package.view()


def _keep_claims(caller: Caller, package: Package, before: str) -> None:
    if before == Status.IN_PROGRESS:
        package.claims.filter(ended_at=None).update(ended_at=package.updated_at)
    if package.status == Status.IN_PROGRESS:
        place = {"session": caller.session, "worktree": caller.worktree, "branch": caller.branch}
        Claim.objects.create(package=package, holder=package.holder, started_at=package.updated_at, **place)
