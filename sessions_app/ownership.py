"""A session belongs to the project that holds its working folder."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import PurePath

from django.db.models import Q, QuerySet

from sessions_app.models import Session
from throughline_site.core.callers import EVERY_PROJECT
from throughline_site.core.models import Checkout


def sessions_of(project_id: int) -> QuerySet[Session]:
    if project_id == EVERY_PROJECT:
        return Session.objects.all()
    held = Q(pk__in=[])
    for identity, path in Checkout.objects.filter(project=project_id).values_list("identity", "path"):
        # A range, because SQLite's LIKE would take another folder's name in other letter case for this one.
        inside = Q(cwd=path) | Q(cwd__gt=path + os.sep, cwd__lt=path + chr(ord(os.sep) + 1))
        held |= Q(repository=identity) | (Q(repository="") & inside)
    return Session.objects.filter(held)


def project_namer() -> Callable[[str, str], str]:
    """Names a session's project from its repository and folder. One that is not registered goes by its path."""
    checkouts = list(Checkout.objects.values_list("identity", "path", "project__name"))

    @cache
    def name(repository: str, cwd: str) -> str:
        for identity, path, project in checkouts:
            if repository == identity or (not repository and PurePath(cwd).is_relative_to(path)):
                return project
        return repository or cwd or "unknown"

    return name
