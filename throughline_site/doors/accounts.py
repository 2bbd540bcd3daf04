"""The pages that take a password. None is shown over plain HTTP to another machine."""

import secrets
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.password_validation import password_validators_help_texts
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from throughline_site.core import credentials, passwords
from throughline_site.core.refusals import Forbidden, Invalid, Refusal
from throughline_site.doors import browsers, guard

KNOWN_COOKIE, KNOWN_SECONDS = "throughline_known", 365 * 86_400
NEEDS_HTTPS = "A password is never sent over plain HTTP from another machine; use the server's https:// address."


def _password_page(view: Callable[..., HttpResponse | None]) -> Callable[..., HttpResponse]:
    """The view fills `page` as it goes, so that a refusal shows above its form."""

    @wraps(view)
    @never_cache
    @require_http_methods(["GET", "HEAD", "POST"])
    def guarded(request: HttpRequest, **route: str) -> HttpResponse:
        page: dict[str, Any] = {"title": "That was not possible", "rules": password_validators_help_texts()}
        try:
            if browsers.is_exposed(request):
                raise Forbidden(NEEDS_HTTPS)
            return view(request, page, **route) or render(request, "dashboard/password.html", page)
        except Refusal as refusal:
            return render(request, "dashboard/password.html", page | {"refusal": refusal}, status=refusal.http_status)

    return guarded


@_password_page
def sign_in(request: HttpRequest, page: dict[str, Any]) -> HttpResponse | None:
    name, target = request.POST.get("name", "").strip().lower(), request.POST.get("next", "/")
    page |= {"title": "Sign in to Throughline", "name": name, "next": target, "asks_name": True, "asks_current": True}
    if request.method != "POST":
        return None
    _check(request, name)
    is_ours = target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
    return _admit(request, name, target if is_ours else "/")


@_password_page
def welcome(request: HttpRequest, page: dict[str, Any], secret: str) -> HttpResponse | None:
    """An invitation, or a link for a new password. Opening it spends nothing, so a chat's preview does no harm."""
    invitation = passwords.open_invitation(secret)
    name, is_new = invitation.name, passwords.sets_one(invitation)
    must_prove = not is_new and _person(request) != name
    page |= {"name": name, "asks_new": is_new, "asks_current": must_prove, "role": invitation.role}
    page["title"] = f"Join {invitation.project}" if invitation.project else "Choose a new password"
    page["button"] = "Join" if invitation.project else "Save"
    if request.method != "POST":
        return None
    if must_prove:
        _check(request, name)
    passwords.accept(invitation, _chosen(request) if is_new else None)
    return _admit(request, name, f"/p/{invitation.project_id}/people/" if invitation.project else "/")


@_password_page
def change_password(request: HttpRequest, page: dict[str, Any]) -> HttpResponse | None:
    if not (name := _person(request)):
        return browsers.locked(request)
    page |= {"title": "Change your password", "name": name, "asks_current": True, "asks_new": True, "button": "Save"}
    page["can_cancel"] = True
    if request.method != "POST":
        return None
    _check(request, name)
    passwords.change(name, _chosen(request))
    return _admit(request, name, "/")


def _person(request: HttpRequest) -> str:
    caller = browsers.caller_of(request)
    return caller.person if caller else ""


def _check(request: HttpRequest, name: str) -> None:
    known = request.get_signed_cookie(KNOWN_COOKIE, "", salt=passwords.salt_of(name), max_age=KNOWN_SECONDS) or ""
    source = passwords.Source(guard.network_of(guard.scope_of(request), request.headers), known)
    passwords.check(name, request.POST.get("password", ""), source)


def _chosen(request: HttpRequest) -> str:
    if request.POST.get("new", "") != request.POST.get("again", ""):
        raise Invalid("The two new passwords differ; type them again.")
    return request.POST.get("new", "")


def _admit(request: HttpRequest, name: str, target: str) -> HttpResponse:
    browsers.start_session(request, credentials.new_device_for(name, browsers.device_name(request)))
    response = redirect(target)
    options: dict[str, Any] = {"max_age": KNOWN_SECONDS, "httponly": True, "samesite": "Lax"}
    response.set_signed_cookie(KNOWN_COOKIE, secrets.token_hex(16), salt=passwords.salt_of(name), **options)
    return response
