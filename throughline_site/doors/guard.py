"""The checks that every HTTP door shares: where a request comes from, and who sends it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import Any
from urllib.parse import unquote

from django.conf import settings
from django.http import HttpRequest
from django.http.request import split_domain_port, validate_host

from throughline_site.core import config, credentials
from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.callers import Caller, Role
from throughline_site.core.refusals import Forbidden, Invalid
from throughline_site.doors.http_refusals import Unauthenticated

ACTOR = "X-Throughline-Actor"
_LONGEST_PATH = 4096
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip")
_SESSION = re.compile(rf"[\w.:-]{{1,{MAX_NAME}}}", re.ASCII)


@lru_cache(maxsize=256)
def check_source(host: str, origin: str | None) -> None:
    """A foreign Host is DNS rebinding; a foreign Origin is another site's page, on this machine too."""
    name, port = split_domain_port(host)
    if not validate_host(name, settings.ALLOWED_HOSTS):
        raise Forbidden("This Host is not allowed; add its name to THROUGHLINE_ALLOWED_HOSTS.")
    if origin is not None:
        origin_name, origin_port = split_domain_port(origin.partition("://")[2])
        same_machine = origin_name == name or {origin_name, name} <= set(config.LOOPBACK_NAMES)
        if not (same_machine and origin_port == port):
            raise Forbidden("This Origin is not the server's own; pages of other sites may not call it.")


def scope_of(request: HttpRequest) -> Mapping[str, Any]:
    return {"client": (request.META.get("REMOTE_ADDR", ""), 0)}


def is_local(scope: Mapping[str, Any], headers: Mapping[str, str]) -> bool:
    """A proxy on this machine also connects from loopback, on behalf of anyone.

    A container's host comes from a trusted address. Only a browser on that host asks for a loopback name.
    """
    if any(name in headers for name in _PROXY_HEADERS):
        return False
    return is_loopback(scope) or (
        _may_be_proxy(scope) and split_domain_port(headers.get("host", ""))[0] in config.LOOPBACK_NAMES
    )


def is_tls_from_proxy(scope: Mapping[str, Any], headers: Mapping[str, str]) -> bool:
    """Anyone can send the header, so it counts only from a proxy on this machine or a trusted one."""
    return headers.get("x-forwarded-proto") == "https" and _may_be_proxy(scope)


def is_exposed(scope: Mapping[str, Any], headers: Mapping[str, str]) -> bool:
    return not (is_local(scope, headers) or is_tls_from_proxy(scope, headers))


def is_loopback(scope: Mapping[str, Any]) -> bool:
    peer = _peer(scope)
    return peer is not None and peer.is_loopback


def network_of(scope: Mapping[str, Any], headers: Mapping[str, str]) -> str:
    """Where a request began. A proxy writes the last entry of its header; one IPv6 customer has a whole /64."""
    forwarded = headers.get("x-forwarded-for", "").rpartition(",")[2] if _may_be_proxy(scope) else ""
    address = _address(forwarded.strip()) or _peer(scope)
    return str(IPv6Network((int(address), 64), strict=False) if isinstance(address, IPv6Address) else address)


def _may_be_proxy(scope: Mapping[str, Any]) -> bool:
    peer = _peer(scope)
    return peer is not None and (peer.is_loopback or any(peer in network for network in settings.TRUSTED_PROXIES))


def _peer(scope: Mapping[str, Any]) -> IPv4Address | IPv6Address | None:
    return _address(scope["client"][0]) if scope.get("client") else None


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def authenticate(headers: Mapping[str, str], door: str, keyless_project_id: int | None = None) -> tuple[Caller, bool]:
    """The caller, and whether it showed a token. `keyless_project_id` is open to the actor header alone."""
    actor = headers.get(ACTOR.lower(), "").strip().lower()
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if actor not in ("human", "agent") and (actor or not scheme):
        raise Invalid(f"Send `Authorization: Bearer TOKEN`; {ACTOR}, if you send it, must be human or agent.")
    caller: Caller | None
    if scheme:
        caller = credentials.caller_with(secret.strip(), door) if scheme.lower() == "bearer" else None
        if caller is None:
            raise Unauthenticated("This token is unknown or revoked, or expired; `throughline token` prints a new one.")
    elif keyless_project_id:
        caller = Caller(keyless_project_id, Role(actor), f"{actor} without a token", door)
    else:
        raise Unauthenticated("A token is needed; run `throughline init` to wire your client, or `throughline token`.")
    role = Role(actor or caller.role)
    if not caller.role.covers(role):
        raise Forbidden(f"This is an agent's token, and {ACTOR} cannot raise it; use a human's token.")
    session = headers.get("x-throughline-session", "")
    caller = caller._replace(role=role, session=session if _SESSION.fullmatch(session) else "")
    return caller._replace(worktree=_place(headers, "worktree"), branch=_place(headers, "branch")), bool(scheme)


def _place(headers: Mapping[str, str], name: str) -> str:
    text = unquote(headers.get(f"x-throughline-{name}", ""))
    return text if text.isprintable() and len(text) <= _LONGEST_PATH else ""
