"""Registering folders as projects, and finding the project of a folder."""

import shutil
from itertools import count
from pathlib import Path
from typing import Final

from django.db import transaction

from throughline_site.core import credentials
from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.callers import Caller, Role
from throughline_site.core.local import LocalState
from throughline_site.core.models import Checkout, Project, Token
from throughline_site.core.refusals import Conflict, NotFound, WrongState
from throughline_site.core.services import create_token, revoke_token

RELAY_ROLES: Final = ("agent", "human")


def local_state_of(folder: Path) -> LocalState:
    if local := LocalState.holding(folder):
        return local
    raise _not_a_project(folder)


def refuse_if_joined(local: LocalState) -> None:
    if local.joined:
        raise WrongState(
            f"This folder has joined {local.joined['url']}, and this command needs the project's database; "
            "run it on the server, or use the dashboard."
        )


def checkout_holding(folder: Path) -> Checkout:
    refuse_if_joined(local := local_state_of(folder))
    if checkout := Checkout.here().select_related("project").filter(identity=local.identity).first():
        return checkout
    raise _not_a_project(folder)


def _not_a_project(folder: Path) -> NotFound:
    return NotFound(f"{folder} is not in a Throughline project; run `throughline init` in its repository.")


@transaction.atomic
def register(local: LocalState, root: Path, name: str | None) -> Checkout:
    """Safe to repeat. With the `name` of an existing project, the folder joins that project."""
    refuse_if_joined(local)
    checkout = Checkout.here().filter(identity=local.identity).first()
    if checkout is None:
        project = Project.objects.get_or_create(name=name or _free_name(root.name or "project"))[0]
        checkout = Checkout.objects.create(project=project, identity=str(local.identity), path=str(root))
    elif name and name != checkout.project.name:
        _switch_project(checkout, name)
    Checkout.objects.filter(pk=checkout.pk).update(path=str(root), wired=True)
    checkout.refresh_from_db()
    local.create()
    _issue_relay_tokens(local, checkout.project_id)
    return checkout


@transaction.atomic
def unregister(local: LocalState) -> None:
    Checkout.here().filter(identity=local.identity).update(wired=False)
    digests = [credentials.digest(local.token(role)) for role in RELAY_ROLES]
    for token in Token.objects.filter(digest__in=digests, revoked_at=None):
        revoke_token(_owner_of(token.project_id), token.pk)
    shutil.rmtree(local.folder, ignore_errors=True)


def _owner_of(project_id: int) -> Caller:
    return Caller(project_id, Role.OWNER, "init", "command")


def _free_name(wanted: str) -> str:
    wanted = wanted[: MAX_NAME - 10]
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(name for name in names if not Project.objects.filter(name=name).exists())


def _switch_project(checkout: Checkout, name: str) -> None:
    project = Project.objects.filter(name=name).first()
    if project is None:
        raise Conflict(f"This folder is the project {checkout.project}, and there is no {name} to join instead.")
    checkout.project, checkout.rendered_by = project, ""
    checkout.save()


def _issue_relay_tokens(local: LocalState, project_id: int) -> None:
    for role in RELAY_ROLES:
        holder = credentials.caller_with(local.token(role), "command")
        if holder is None or holder.project_id != project_id:
            local.save_token(role, create_token(_owner_of(project_id), role, f"{role} relay").token)
