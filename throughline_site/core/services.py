"""Operations on tokens and devices."""

from datetime import datetime
from typing import Literal, Unpack

import msgspec
from django.utils import timezone

from throughline_site.core import credentials, journal
from throughline_site.core.arguments import Label, Number
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Device, Token
from throughline_site.core.operations import operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.refusals import NotFound, WrongState


class CredentialView(msgspec.Struct):
    id: int
    role: str
    name: str
    created_at: datetime
    revoked_at: datetime | None


class NewToken(msgspec.Struct):
    id: int
    token: str


def _view(token: Token | Device) -> CredentialView:
    return msgspec.convert(token, CredentialView, from_attributes=True)


@operation(by=Role.OWNER, command="token")
def create_token(caller: Caller, role: Literal["agent", "human"] = "agent", name: Label | None = None) -> NewToken:
    """Print a new token for this project. It is shown only this once."""
    secret = credentials.new_secret()
    token = Token.objects.create(
        project_id=caller.project_id, role=role, name=name or role, digest=credentials.digest(secret)
    )
    journal.record(caller, token, "token", token.pk, {})
    return NewToken(token.pk, secret)


@operation(by=Role.OWNER, reads=True, command="tokens list")
def list_tokens(caller: Caller, **paging: Unpack[Paging]) -> Page[CredentialView]:
    """List this project's tokens."""
    return paginate(Token.objects.filter(project_id=caller.project_id), ("id",), _view, **paging)


@operation(by=Role.OWNER, command="tokens revoke")
def revoke_token(caller: Caller, id: Number) -> CredentialView:
    """Revoke a token, with immediate effect."""
    token = Token.objects.filter(project_id=caller.project_id, pk=id).first()
    if token is None:
        raise NotFound(f"There is no token {id} in this project; `throughline tokens list` shows the ids.")
    if token.revoked_at:
        raise WrongState(f"Token {id} is already revoked.")
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    journal.record(caller, token, "token", token.pk, {"revoked_at": None})
    return _view(token)


@operation(by=Role.OWNER, reads=True, command="devices list", machine_wide=True)
def list_devices(caller: Caller, **paging: Unpack[Paging]) -> Page[CredentialView]:
    """List the browsers and phones that can open the dashboard."""
    return paginate(Device.objects.filter(revoked_at=None), ("id",), _view, **paging)


@operation(by=Role.OWNER, command="devices revoke", machine_wide=True)
def revoke_device(caller: Caller, id: Number) -> CredentialView:
    """Shut a browser or a phone out, and close its open pages."""
    if not Device.objects.filter(pk=id, revoked_at=None).update(revoked_at=timezone.now()):
        raise NotFound(f"There is no device {id}; `throughline devices list` shows the ids.")
    return _view(Device.objects.get(pk=id))
