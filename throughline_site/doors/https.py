"""A team's HTTPS rules are Django's own. These two stand around its SecurityMiddleware, and spare this machine."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.http.request import split_domain_port

from throughline_site.core import config
from throughline_site.doors import guard

_Handler = Callable[[HttpRequest], HttpResponseBase]


def before_redirect(respond: _Handler) -> _Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        is_secure = request.is_secure()
        if guard.is_local(guard.scope_of(request), request.headers):
            vars(request)["is_secure"] = lambda: True  # Django can exempt only paths from its redirect
        response = respond(request)
        for cookie in response.cookies.values():
            cookie["secure"] = is_secure
        if split_domain_port(request.headers.get("host", ""))[0] in config.LOOPBACK_NAMES:
            del response["Strict-Transport-Security"]  # it would bind every port of localhost
        return response

    return middleware


def after_redirect(respond: _Handler) -> _Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        vars(request).pop("is_secure", None)
        return respond(request)

    return middleware
