"""Operations on a project's members and invitations."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

import msgspec
from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from msgspec import Meta

from throughline_site.core import credentials, journal
from throughline_site.core.arguments import Number, rule
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Invitation, Membership, Token
from throughline_site.core.operations import operation
from throughline_site.core.refusals import Conflict, Invalid, NotFound

INVITATION_DAYS, RESET_HOURS = 7, 24
LONGEST_NAME = 60
_RESERVED = (*Role, "init", "git")  # the journal's names for callers who are no member

_NAME = rule(r"^[A-Za-z0-9][A-Za-z0-9._@+-]*(?!\n)$", "must be letters, digits and . _ @ + -, with no space")
Person = Annotated[str, Meta(max_length=LONGEST_NAME, pattern=_NAME)]
MemberRole = Literal["agent", "human", "maintainer"]


class MemberView(msgspec.Struct):
    name: str
    role: str


class InvitationView(MemberView):
    id: int
    expires_at: datetime


class Members(msgspec.Struct):
    results: list[MemberView]


class Invitations(msgspec.Struct):
    results: list[InvitationView]


class NewLink(msgspec.Struct):
    link: str
    expires_at: datetime


def exist() -> bool:
    """Until then, no page speaks of passwords or members."""
    return User.objects.filter(is_staff=False).exists()


def membership_of(caller: Caller, person: str) -> Membership:
    if found := Membership.objects.filter(project=caller.project_id, person__username=person.lower()).first():
        return found
    raise NotFound(f"{person} is not a member of this project; `throughline invite` or `members add` makes them one.")


def admit(caller: Caller, name: str, role: str) -> Membership:
    member = Membership.objects.create(project_id=caller.project_id, person_id=name, role=role)
    Invitation.objects.filter(project=caller.project_id, name=name).delete()
    journal.record(caller, member, "member", name, {})
    return member


@operation(by=Role.MAINTAINER, command="invite", form=True)
def invite(caller: Caller, person: Person, role: MemberRole = "human") -> NewLink:
    """Print a link with which a person joins this project. It works once, for seven days."""
    name = _newcomer(caller, person)
    invitation, link = _issue(caller, caller.project_id, name, role, timedelta(INVITATION_DAYS))
    journal.record(caller, invitation, "invitation", name, {})
    return link


@operation(by=Role.MAINTAINER, reads=True, command="members invitations")
def list_invitations(caller: Caller) -> Invitations:
    """List the invitations that are still open."""
    return Invitations([_view(one) for one in Invitation.open().filter(project=caller.project_id).order_by("name")])


@operation(by=Role.MAINTAINER, command="members withdraw", form=True)
def withdraw_invitation(caller: Caller, id: Number) -> InvitationView:
    """Withdraw an invitation."""
    invitation = Invitation.objects.filter(project=caller.project_id, pk=id).first()
    if invitation is None:
        raise NotFound(f"There is no invitation {id} in this project; it may have been accepted.")
    journal.record(caller, invitation, "invitation", invitation.name, {"role": invitation.role})
    view = _view(invitation)
    invitation.delete()
    return view


@operation(by=Role.HUMAN, reads=True, command="members list")
def list_members(caller: Caller) -> Members:
    """List this project's members."""
    rows = (
        Membership.objects.filter(project=caller.project_id)
        .order_by("person_id")
        .values_list("person__username", "role")
    )
    return Members([MemberView(*row) for row in rows])


@operation(by=Role.OWNER, command="members add")
def add_member(caller: Caller, person: Person, role: MemberRole = "human") -> MemberView:
    """Make a person a member at once. One who is new has no password until `members reset`."""
    name = _newcomer(caller, person)
    if not User.objects.filter(username=name).exists():
        User.objects.create_user(name)
    admit(caller, name, role)
    return MemberView(name, role)


@operation(by=Role.MAINTAINER, command="members role", form=True)
def set_member_role(caller: Caller, person: Person, role: MemberRole) -> MemberView:
    """Change a member's role. Their tokens are lowered with it, and never raised."""
    member = membership_of(caller, person)
    Membership.objects.filter(pk=member.pk).update(role=role)
    higher = [one for one in Role if not Role(role).covers(one)]
    Token.objects.filter(project=member.project_id, person__username=member.person_id, role__in=higher).update(
        role=role
    )
    if Role(role) is not Role.MAINTAINER:
        _withdraw_invitations_by(member)
    journal.record(caller, member, "member", member.person_id, {"role": member.role})
    return MemberView(member.person_id, role)


@operation(by=Role.MAINTAINER, command="members remove", form=True)
def remove_member(caller: Caller, person: Person) -> MemberView:
    """Remove a member, which revokes their tokens and closes their pages."""
    member = membership_of(caller, person)
    tokens = Token.objects.filter(project=member.project_id, person__username=member.person_id, revoked_at=None)
    tokens.update(revoked_at=timezone.now())
    _withdraw_invitations_by(member)
    journal.record(caller, member, "member", member.person_id, {"role": member.role})
    member.delete()
    return MemberView(member.person_id, member.role)


@operation(by=Role.OWNER, command="members reset", machine_wide=True, form=True)
def reset_password(caller: Caller, person: Person) -> NewLink:
    """Print a link with which a person chooses a new password. It works once, for a day."""
    if not User.objects.filter(username=person.lower(), is_staff=False).exists():
        raise NotFound(f"There is no person {person}; `throughline members list` shows the names.")
    return _issue(caller, None, person.lower(), "", timedelta(hours=RESET_HOURS))[1]


def _newcomer(caller: Caller, person: str) -> str:
    name = person.lower()
    if name in _RESERVED:
        raise Invalid(f"The name {name} is reserved; choose another.")
    if Membership.objects.filter(project=caller.project_id, person__username=name).exists():
        raise Conflict(f"{name} is already a member; change their role instead.")
    return name


def _issue(caller: Caller, project_id: int | None, name: str, role: str, life: timedelta) -> tuple[Invitation, NewLink]:
    secret, now = credentials.new_secret(), timezone.now()
    Invitation.objects.filter(Q(project=project_id, name=name) | Q(expires_at__lte=now)).delete()
    made = Invitation.objects.create(
        digest=credentials.digest(secret),
        project_id=project_id,
        name=name,
        role=role,
        inviter=caller.person,
        expires_at=now + life,
    )
    return made, NewLink(f"{credentials.server_address()}/welcome/{secret}/", made.expires_at)


def _withdraw_invitations_by(member: Membership) -> None:
    """Or they could come back through one."""
    Invitation.objects.filter(project=member.project_id, inviter=member.person_id).delete()


def _view(invitation: Invitation) -> InvitationView:
    return msgspec.convert(invitation, InvitationView, from_attributes=True)
