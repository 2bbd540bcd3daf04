"""Which browser is asking, and what it may do. A link lets the machine's own in, and a password a member."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import rotate_token
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from throughline_site.core import credentials, people
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Device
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
        return response

    return middleware


def device_of(request: HttpRequest) -> Device | None:
    device = credentials.live_device(request.session.get(DEVICE))
    if device and timezone.now() - device.seen_at > _SEEN_EVERY:
        Device.objects.filter(pk=device.pk).update(seen_at=timezone.now())
    return device


def is_exposed(request: HttpRequest) -> bool:
    return guard.is_exposed(guard.scope_of(request), request.headers)


def caller_of(request: HttpRequest) -> Caller | None:
    device = device_of(request)
    return credentials.caller_on(device, exposed=is_exposed(request)) if device else None


def role_of(request: HttpRequest) -> Role | None:
    caller = caller_of(request)
    return caller.role if caller else None


def paired_only(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Gives the request a `caller`, whose `projects` are all that it may be shown."""

    @wraps(view)
    @never_cache
    def guarded(request: Any, **route: Any) -> HttpResponseBase:
        request.caller = caller_of(request)
        return view(request, **route) if request.caller else locked(request)

    return guarded


def locked(request: HttpRequest, *, spent: bool = False) -> HttpResponse:
    context: dict[str, Any] = {
        "spent": spent,
        "caller": caller_of(request),
        "has_people": people.exist(),
        "exposed": is_exposed(request),
    }
    is_a_page = request.method == "GET" and not request.path.startswith(("/login/", "/admin/"))
    context["next"] = request.get_full_path() if is_a_page else "/"
    response = render(request, "dashboard/locked.html", context, status=403)
    response["HX-Refresh"] = "true"
    return response


def start_session(request: HttpRequest, device: Device) -> None:
    _end_session(request)
    rotate_token(request)
    if device.role == Role.OWNER:  # the admin wants a user, and no member is ever logged in as one
        owner = {"is_staff": True, "is_superuser": True, "password": "!"}
        auth.login(request, User.objects.get_or_create(username="owner", defaults=owner)[0])
    request.session[DEVICE] = device.pk


def _end_session(request: HttpRequest) -> None:
    Device.objects.filter(pk=request.session.get(DEVICE, 0), revoked_at=None).update(revoked_at=timezone.now())
    auth.logout(request)


@never_cache
@require_GET
def log_in(request: HttpRequest, secret: str) -> HttpResponse:
    device = credentials.redeem_login(secret, device_name(request))
    if device is None:
        return redirect("/") if caller_of(request) else locked(request, spent=True)
    start_session(request, device)
    return redirect("/")


@require_GET
def log_in_by_pasting(request: HttpRequest) -> HttpResponse:
    """An app on the home screen has no address bar to open a link in."""
    secret = re.search(r"tl_\w+", request.GET.get("link", ""))
    return redirect(f"/login/{secret[0]}/") if secret else locked(request)


@require_POST
def log_out(request: HttpRequest) -> HttpResponse:
    _end_session(request)
    return redirect("/")


def device_name(request: HttpRequest) -> str:
    user_agent = request.headers.get("user-agent", "")
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "A browser")
    system = next((name for mark, name in _SYSTEMS.items() if mark in user_agent), "")
    return f"{browser} on {system}" if system else browser
