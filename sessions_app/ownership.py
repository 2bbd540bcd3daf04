"""A session belongs to the project that holds its working folder, on its own machine."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import PurePath

from django.db.models import Q, QuerySet

from sessions_app.models import Session
from throughline_site.core.callers import EVERY_PROJECT
from throughline_site.core.models import Checkout
from throughline_site.core.relays import LAPTOP


def sessions_of(project_id: int) -> QuerySet[Session]:
    if project_id == EVERY_PROJECT:
        return Session.objects.all()
    places = list(Checkout.objects.filter(project=project_id).values_list("machine", "identity", "path"))
    held = Q(machine__in=[machine for machine, *_ in places if machine.startswith(LAPTOP)])  # it sends no others
    for place in places:
        held |= Q() if place[0].startswith(LAPTOP) else held_by(*place)
    return Session.objects.filter(held)


def held_by(machine: str, identity: str, path: str) -> Q:
    # A range, because SQLite's LIKE would take another folder's name in other letter case for this one.
    inside = Q(cwd=path) | Q(cwd__gt=path + os.sep, cwd__lt=path + chr(ord(os.sep) + 1))
    return Q(machine=machine) & (Q(repository=identity) | (Q(repository="") & inside))


def project_namer() -> Callable[[str, str, str], str]:
    """Names a session's project from its machine, repository and folder. An unregistered one goes by its path."""
    checkouts = list(Checkout.objects.values_list("machine", "identity", "path", "project__name"))

    @cache
    def name(machine: str, repository: str, cwd: str) -> str:
        for its_machine, identity, path, project in checkouts:
            if machine == its_machine and (
                repository == identity if repository else PurePath(cwd).is_relative_to(path)
            ):
                return project
        return repository or cwd or "unknown"

    return name
