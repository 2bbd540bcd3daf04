"""Checking and setting a person's password. Hashing is slow, so it is never done inside a transaction."""

from datetime import timedelta
from math import ceil
from typing import NamedTuple

from django.contrib.auth import authenticate
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from throughline_site.core import credentials, people
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Device, Invitation, PasswordTry
from throughline_site.core.refusals import Conflict, Forbidden, Invalid, NotFound

WINDOW = timedelta(minutes=5)
TRIES_FROM_ONE_PLACE, TRIES_IN_ALL = 5, 20
LONGEST = 1000
SPENT = "This link has been used or withdrawn, or is too old; ask for a new one."


class Throttled(Forbidden):
    http_status = 429


class Source(NamedTuple):
    address: str
    known_browser: str = ""  # names a browser in which this person has signed in before


def check(name: str, password: str, source: Source) -> None:
    """A name that nobody has costs the same time, and gets the same answers."""
    tries = _count_try(name, source)
    is_possible = name.isprintable() and len(password) <= LONGEST
    user = authenticate(username=name, password=password) if is_possible else None
    if not isinstance(user, User) or user.is_staff:
        raise Forbidden("That name and password do not match; the server's owner can give you a link for a new one.")
    PasswordTry.objects.filter(pk__in=tries).delete()


def _count_try(name: str, source: Source) -> list[int]:
    """Counted before the password is checked, so that tries sent together cannot pass the limit.

    A known browser has a count of its own, which nobody else's guesses can use up.
    """
    limits = {
        f"pair {source.address} {name}": TRIES_FROM_ONE_PLACE,
        f"address {source.address}": TRIES_IN_ALL,
        f"name {name}": TRIES_IN_ALL,
    }
    if source.known_browser:
        limits = {f"browser {source.known_browser}": TRIES_FROM_ONE_PLACE}
    limits = {credentials.digest(key): most for key, most in limits.items()}  # a name may be a mistyped password
    with transaction.atomic():
        now = timezone.now()
        PasswordTry.objects.filter(at__lte=now - WINDOW).delete()
        for key, most in limits.items():
            times = list(PasswordTry.objects.filter(key=key).order_by("at").values_list("at", flat=True))
            if len(times) >= most:
                minutes = ceil((times[0] + WINDOW - now) / timedelta(minutes=1))
                raise Throttled(f"There have been too many wrong passwords; try again in {minutes} min.")
        return [PasswordTry.objects.create(key=key, at=now).pk for key in limits]


def salt_of(name: str) -> str:
    """For the mark of a known browser, which so ends with the password that earned it."""
    return f"{name} {User.objects.filter(username=name).values_list('password', flat=True).first()}"


def change(name: str, new: str) -> None:
    hashed = _hashed(name, new)
    with transaction.atomic():
        _replace(name, hashed)


def open_invitation(secret: str) -> Invitation:
    if found := Invitation.open().select_related("project").filter(digest=credentials.digest(secret)).first():
        return found
    raise NotFound(SPENT)


def sets_one(invitation: Invitation) -> bool:
    """An invitation never sets the password of a person who exists, or any maintainer could take their place."""
    return invitation.project_id is None or not User.objects.filter(username=invitation.name).exists()


def accept(invitation: Invitation, new: str | None) -> None:
    """Without a `new` password, the caller has made sure that the invited person is the one who asks."""
    name = invitation.name
    hashed = None if new is None else _hashed(name, new)
    with transaction.atomic():
        if not Invitation.open().filter(pk=invitation.pk, digest=invitation.digest).delete()[0]:
            raise NotFound(SPENT)
        if hashed:
            if not sets_one(invitation):
                raise Conflict(f"{name} has just been given a password; open the link again, and sign in with it.")
            User.objects.get_or_create(username=name)
            _replace(name, hashed)
        if invitation.project_id:
            caller = Caller(invitation.project_id, Role(invitation.role), name, "dashboard", operation="accept")
            people.admit(caller, name, invitation.role)


def _hashed(name: str, password: str) -> str:
    if len(password) > LONGEST:
        raise Invalid(f"The password is over the limit of {LONGEST:,} characters; choose a shorter one.")
    try:
        validate_password(password, User(username=name))
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    return make_password(password)


def _replace(name: str, hashed: str) -> None:
    """Whoever knew the old one is signed out."""
    User.objects.filter(username=name).update(password=hashed)
    Device.objects.filter(person__username=name, revoked_at=None).update(revoked_at=timezone.now())
    Invitation.objects.filter(project=None, name=name).delete()
