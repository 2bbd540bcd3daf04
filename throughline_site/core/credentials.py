"""Tokens and login links. Only their digests are stored."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.db import transaction
from django.utils import timezone

from throughline_site.core import config
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role
from throughline_site.core.models import Device, LoginLink, Membership, Token
from throughline_site.core.prepared import Prepared, Slot
from throughline_site.core.running import announced_server, url_of

LINK_MINUTES = {Role.OWNER: 15, Role.HUMAN: 5}

_LIVE_DEVICE = Prepared(lambda: Device.objects.filter(pk=Slot("id"), revoked_at=None))
_LIVE_TOKEN = Prepared(
    lambda: Token.objects.filter(digest=Slot("digest"), revoked_at=None).values_list(
        "project", "role", "name", "id", "person", "expires_at"
    )
)
_MEMBERSHIPS = Prepared(
    lambda: Membership.objects.filter(person=Slot("person")).order_by("project").values_list("project", "role")
)


def digest(secret: str) -> str:
    # The secrets are random and long, so a slow hash would add nothing.
    return sha256(secret.encode()).hexdigest()


def new_secret() -> str:
    return f"tl_{secrets.token_hex(24)}"


def caller_with(secret: str, door: str) -> Caller | None:
    """Asks the database every time, so that a revocation from any process holds at once."""
    for project_id, role, name, token_id, person, expires_at in _LIVE_TOKEN.rows(digest=digest(secret)):
        if expires_at is None or expires_at > timezone.now():
            caller = Caller(project_id, Role(role), f"{name} (token {token_id})", door)
            if person:
                held = ((project_id, caller.role),)
                return caller._replace(name=f"{person}'s {caller.name}", person=person, memberships=held)
            return caller
    return None


def caller_on(device: Device, *, exposed: bool) -> Caller | None:
    """Anyone on the network can read a cookie sent in the clear, so there it never makes an owner or a member."""
    if not (person := device.person_id):
        role = Role.HUMAN if exposed else Role(device.role)
        return Caller(EVERY_PROJECT, role, device.name, "dashboard", exposed=exposed)
    if exposed:
        return None
    held = tuple((project_id, Role(role)) for project_id, role in _MEMBERSHIPS.rows(person=person))
    role = Role.HUMAN if any(role.covers(Role.HUMAN) for _, role in held) else Role.AGENT
    return Caller(EVERY_PROJECT, role, person, "dashboard", person=person, memberships=held)


def new_device_for(person: str, name: str) -> Device:
    return Device.objects.create(name=name, role=Role.HUMAN, person_id=person)


def server_address() -> str:
    """Where a link should send a browser."""
    server = announced_server()
    host = "127.0.0.1" if config.host() in config.EVERY_INTERFACE else config.host()
    if server is None:
        return config.public_url() or url_of(host, config.port())
    # A service has settings that the shell of a command may lack.
    its_own = config.public_url.read(server.environment.get(config.public_url.name, ""))
    return config.public_url() or its_own or server.url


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
