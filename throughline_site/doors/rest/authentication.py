from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from throughline_site.core.callers import Caller
from throughline_site.doors import guard
from throughline_site.doors.browsers import caller_of, is_exposed


class TokenHolder(AnonymousUser):
    """DRF wants a user; the caller is in `request.auth`."""

    @property
    def is_authenticated(self) -> Any:
        return True


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[TokenHolder, Caller] | None:
        if "authorization" not in request.headers:
            return None
        caller, _ = guard.authenticate(request.headers, "rest")
        return TokenHolder(), caller._replace(exposed=is_exposed(request._request))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class DeviceAuthentication(BaseAuthentication):
    """For the schema alone, which the page at /api/ reads."""

    def authenticate(self, request: Request) -> tuple[TokenHolder, None] | None:
        return (TokenHolder(), None) if caller_of(request._request) else None
