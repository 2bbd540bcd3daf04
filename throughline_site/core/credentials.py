"""Tokens and login links. Only their digests are stored."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.utils import timezone

from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import LoginLink, Token
from throughline_site.core.prepared import Prepared, Slot

LOGIN_LINK_MINUTES = 15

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


def issue_login_path() -> str:
    secret, now = new_secret(), timezone.now()
    LoginLink.objects.filter(expires_at__lte=now).delete()
    LoginLink.objects.create(digest=digest(secret), expires_at=now + timedelta(minutes=LOGIN_LINK_MINUTES))
    return f"/login/{secret}/"


def redeem_login(secret: str) -> bool:
    deleted, _ = LoginLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now()).delete()
    return bool(deleted)
