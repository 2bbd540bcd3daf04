"""Single-use links, the only way into the pages. There is no password to guess or to forget."""

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from throughline_site.core import credentials


@never_cache
@require_GET
def log_in(request: HttpRequest, secret: str) -> HttpResponse:
    if credentials.redeem_login(secret):
        owner = {"is_staff": True, "is_superuser": True, "password": "!"}
        auth.login(request, User.objects.get_or_create(username="owner", defaults=owner)[0])
    elif not request.user.is_authenticated:
        return how_to_log_in(request, spent=True)
    return redirect("/")


def how_to_log_in(request: HttpRequest, *, spent: bool = False) -> HttpResponse:
    page = {"title": "Log in", "site_title": "Throughline", "site_header": "Throughline", "spent": spent}
    return render(request, "admin/how_to_log_in.html", page | {"minutes": credentials.LOGIN_LINK_MINUTES}, status=403)
