"""Which browser is asking, and what it may do. A single-use link is the only way in; there is no password."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from throughline_site.core import credentials
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role
from throughline_site.core.models import Device
from throughline_site.core.services import revoke_device
from throughline_site.doors import guard

DEVICE = "device"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SWAGGER_POLICY = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'").replace(
    "img-src", "img-src data:"
)
_SEEN_EVERY = timedelta(minutes=10)
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Mac": "Mac",
    "Windows": "Windows",
    "Linux": "Linux",
}
_BROWSERS = {
    "Edg": "Edge",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrome": "Chrome",
    "CriOS": "Chrome",
    "Safari": "Safari",
}


def page_headers(respond: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = respond(request)
        response["Content-Security-Policy"] = _SWAGGER_POLICY if request.path == "/api/" else POLICY
        for cookie in response.cookies.values() if request.is_secure() else ():
            cookie["secure"] = True
        return response

    return middleware


def device_of(request: HttpRequest) -> Device | None:
    device = credentials.live_device(request.session.get(DEVICE))
    if device and timezone.now() - device.seen_at > _SEEN_EVERY:
        Device.objects.filter(pk=device.pk).update(seen_at=timezone.now())
    return device


def role_over(device: Device, scope: Any, headers: Any) -> Role:
    """Anyone on the network can read a cookie sent in the clear, so there it never makes an owner."""
    private = guard.is_local(scope, headers) or guard.is_tls_from_proxy(scope, headers)
    return Role(device.role) if private else Role.HUMAN


def role_of(request: HttpRequest, device: Device | None = None) -> Role | None:
    device = device or device_of(request)
    return role_over(device, {"client": (request.META["REMOTE_ADDR"], 0)}, request.headers) if device else None


def paired_only(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Gives the request a `caller`, who sees every project."""

    @wraps(view)
    @never_cache
    def guarded(request: Any, **route: Any) -> HttpResponseBase:
        device = device_of(request)
        if device is None or (role := role_of(request, device)) is None:
            return locked(request)
        scope, headers = {"client": (request.META["REMOTE_ADDR"], 0)}, request.headers
        exposed = not (guard.is_local(scope, headers) or guard.is_tls_from_proxy(scope, headers))
        request.device, request.caller = device, caller_on(device, role)._replace(exposed=exposed)
        return view(request, **route)

    return guarded


def caller_on(device: Device, role: Role) -> Caller:
    return Caller(EVERY_PROJECT, role, device.name, "dashboard")


def locked(request: HttpRequest, *, spent: bool = False) -> HttpResponse:
    response = render(request, "dashboard/locked.html", {"spent": spent, "role": role_of(request)}, status=403)
    response["HX-Refresh"] = "true"
    return response


@never_cache
@require_GET
def log_in(request: HttpRequest, secret: str) -> HttpResponse:
    earlier = device_of(request)
    device = credentials.redeem_login(secret, _device_name(request.headers.get("user-agent", "")))
    if device is None:
        return redirect("/") if earlier else locked(request, spent=True)
    if earlier:
        revoke_device(caller_on(earlier, Role.OWNER), earlier.pk)
    request.session.flush()
    if device.role == Role.OWNER:  # the admin wants a user
        owner = {"is_staff": True, "is_superuser": True, "password": "!"}
        auth.login(request, User.objects.get_or_create(username="owner", defaults=owner)[0])
    request.session[DEVICE] = device.pk
    return redirect("/")


@require_GET
def log_in_by_pasting(request: HttpRequest) -> HttpResponse:
    """An app on the home screen has no address bar to open a link in."""
    secret = re.search(r"tl_\w+", request.GET.get("link", ""))
    return redirect(f"/login/{secret[0]}/") if secret else locked(request)


@require_POST
def log_out(request: HttpRequest) -> HttpResponse:
    if device := device_of(request):
        revoke_device(caller_on(device, Role.OWNER), device.pk)
    auth.logout(request)
    return redirect("/")


def _device_name(user_agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "A browser")
    system = next((name for mark, name in _SYSTEMS.items() if mark in user_agent), "")
    return f"{browser} on {system}" if system else browser
