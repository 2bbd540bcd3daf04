"""Operations on tokens and devices."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Literal, Unpack

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from throughline_site.core import credentials, journal, people
from throughline_site.core.arguments import Label, Number
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Device, Token
from throughline_site.core.operations import operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.refusals import Forbidden, Invalid, NotFound, WrongState

TokenRole = Literal["agent", "human"]
Lifetime = Annotated[str, msgspec.Meta(max_length=20, description="Such as 12h, 30d or 1y; or never.")]
_LIFETIME = re.compile(r"([0-9]+) ?(s|min|[hdwy]|(?:second|minute|hour|day|week|year)s?)")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}


class CredentialView(msgspec.Struct):
    id: int
    role: str
    name: str
    created_at: datetime
    revoked_at: datetime | None
    person: str
    expires_at: datetime | None


class NewToken(msgspec.Struct):
    id: int
    token: str


def _view(token: Token | Device) -> CredentialView:
    person, expires_at = token.person_id or "", getattr(token, "expires_at", None)
    return CredentialView(token.pk, token.role, token.name, token.created_at, token.revoked_at, person, expires_at)


@operation(by=Role.OWNER, command="token")
def create_token(
    caller: Caller,
    role: TokenRole = "agent",
    name: Label | None = None,
    person: people.Person | None = None,
    expires: Lifetime = "never",
) -> NewToken:
    """Print a new token for this project. It is shown only this once."""
    return _issue(caller, role, name, person, expires)


@operation(by=Role.AGENT, form=True)
def create_own_token(
    caller: Caller, role: TokenRole = "agent", name: Label | None = None, expires: Lifetime = "90d"
) -> NewToken:
    """Make a token in your own name. Only the dashboard offers this, so that no token can make another."""
    return _issue(caller, role, name, _person(caller), expires)


@operation(by=Role.MAINTAINER, reads=True, command="tokens list")
def list_tokens(caller: Caller, live: bool = False, **paging: Unpack[Paging]) -> Page[CredentialView]:
    """List this project's tokens. `live` leaves out the revoked and the expired."""
    return paginate(_tokens(caller, live=live), ("id",), _view, **paging)


@operation(by=Role.AGENT, reads=True)
def list_own_tokens(caller: Caller, live: bool = False, **paging: Unpack[Paging]) -> Page[CredentialView]:
    """List your own tokens for this project."""
    return paginate(_tokens(caller, live=live).filter(person__username=_person(caller)), ("id",), _view, **paging)


@operation(by=Role.MAINTAINER, command="tokens revoke", form=True)
def revoke_token(caller: Caller, id: Number) -> CredentialView:
    """Revoke a token, with immediate effect."""
    return _revoke(caller, _tokens(caller), id)


@operation(by=Role.AGENT, form=True)
def revoke_own_token(caller: Caller, id: Number) -> CredentialView:
    """Revoke one of your own tokens."""
    return _revoke(caller, _tokens(caller).filter(person__username=_person(caller)), id)


@operation(by=Role.OWNER, reads=True, command="devices list", machine_wide=True)
def list_devices(caller: Caller, **paging: Unpack[Paging]) -> Page[CredentialView]:
    """List the browsers and phones that can open the dashboard."""
    return paginate(Device.objects.filter(revoked_at=None), ("id",), _view, **paging)


@operation(by=Role.OWNER, command="devices revoke", machine_wide=True, form=True)
def revoke_device(caller: Caller, id: Number) -> CredentialView:
    """Shut a browser or a phone out, and close its open pages."""
    if not Device.objects.filter(pk=id, revoked_at=None).update(revoked_at=timezone.now()):
        raise NotFound(f"There is no device {id}; `throughline devices list` shows the ids.")
    return _view(Device.objects.get(pk=id))


def _person(caller: Caller) -> str:
    if not caller.person:
        raise Forbidden("Only a member has tokens of their own; `throughline token` prints one for the machine.")
    return caller.person


def _tokens(caller: Caller, *, live: bool = False) -> QuerySet[Token]:
    tokens = Token.objects.filter(project=caller.project_id)
    return tokens.filter(revoked_at=None).exclude(expires_at__lte=timezone.now()) if live else tokens


def _issue(caller: Caller, role: str, name: str | None, person: str | None, expires: str) -> NewToken:
    member = people.membership_of(caller, person) if person else None
    if member and not Role(member.role).covers(Role(role)):
        raise Forbidden(f"{member.person_id} has the {member.role} role, and a token cannot have more; ask for that.")
    secret = credentials.new_secret()
    token = Token.objects.create(
        project_id=caller.project_id,
        role=role,
        name=name or role,
        digest=credentials.digest(secret),
        person_id=member.person_id if member else None,
        expires_at=_end_of(expires),
    )
    journal.record(caller, token, "token", token.pk, {})
    return NewToken(token.pk, secret)


def _end_of(lifetime: str) -> datetime | None:
    if lifetime.strip().lower() == "never":
        return None
    if found := _LIFETIME.fullmatch(lifetime.strip().lower()):
        seconds = int(found[1]) * _UNIT_SECONDS[found[2][0]]
        if 0 < seconds <= 100 * _UNIT_SECONDS["y"]:
            return timezone.now() + timedelta(seconds=seconds)
    raise Invalid("`expires` must be a length of time up to 100 years, such as 12h, 30d, 8w or 1y, or never.")


def _revoke(caller: Caller, tokens: QuerySet[Token], id: int) -> CredentialView:
    token = tokens.filter(pk=id).first()
    if token is None:
        raise NotFound(f"There is no token {id} in this project; `throughline tokens list` shows the ids.")
    if token.revoked_at:
        raise WrongState(f"Token {id} is already revoked.")
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    journal.record(caller, token, "token", token.pk, {"revoked_at": None})
    return _view(token)
