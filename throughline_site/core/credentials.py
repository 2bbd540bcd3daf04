"""Tokens and login links. Only their digests are stored."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.db import transaction
from django.utils import timezone

from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Device, LoginLink, Token
from throughline_site.core.prepared import Prepared, Slot

LINK_MINUTES = {Role.OWNER: 15, Role.HUMAN: 5}

_LIVE_DEVICE = Prepared(lambda: Device.objects.filter(pk=Slot("id"), revoked_at=None))
_LIVE_TOKEN = Prepared(
    lambda: Token.objects.filter(digest=Slot("digest"), revoked_at=None).values_list("project", "role", "name", "id")
)


def digest(secret: str) -> str:
    # The secrets are random and long, so a slow hash would add nothing.
    return sha256(secret.encode()).hexdigest()


def new_secret() -> str:
    return f"tl_{secrets.token_hex(24)}"


def caller_with(secret: str, door: str) -> Caller | None:
    """Asks the database every time, so that a revocation from any process holds at once."""
    for project_id, role, name, token_id in _LIVE_TOKEN.rows(digest=digest(secret)):
        return Caller(project_id, Role(role), f"{name} (token {token_id})", door)
    return None


def issue_login_path(role: Role = Role.OWNER) -> str:
    """The owner's is for a browser on this machine. A human's pairs a phone, and is shown where others could see it."""
    secret, now = new_secret(), timezone.now()
    LoginLink.objects.filter(expires_at__lte=now).delete()
    LoginLink.objects.create(digest=digest(secret), role=role, expires_at=now + timedelta(minutes=LINK_MINUTES[role]))
    return f"/login/{secret}/"


@transaction.atomic
def redeem_login(secret: str, device_name: str) -> Device | None:
    link = LoginLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now()).first()
    return Device.objects.create(name=device_name, role=link.role) if link and link.delete()[0] else None


def live_device(id: int | None) -> Device | None:
    found = _LIVE_DEVICE.objects(id=id) if id else []
    return found[0] if found else None
