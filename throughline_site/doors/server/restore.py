"""Puts a backup in place of this home's database, and keeps what it replaces."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from django.apps import apps
from django.db import DatabaseError, connection, transaction

from gates_app.builds.lease import is_alive
from gates_app.models import ACTIVE, Run
from sessions_app import store
from throughline_site.core import backups, config, projects, team
from throughline_site.core.files import write_atomically
from throughline_site.core.local import JOINED, LocalState
from throughline_site.core.models import Bulletin, Checkout, Machine, OnAMachine, Project
from throughline_site.core.refusals import WrongState
from throughline_site.doors.server import control
from throughline_site.doors.server.database import open_database
from throughline_site.doors.server.launch import relaunch
from throughline_site.workspace import search
from throughline_site.workspace.scheduler import render_now


def restore(source: Path) -> Path | None:
    """Gives where the replaced state is kept, if there was any."""
    folder = config.private_folder() if team.services() else config.database_path().parent
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as afterwards, TemporaryDirectory(dir=folder, prefix=".restore-") as scratch:
        extras = backups.unpack(source, draft := Path(scratch, "database"))
        is_readable = _is_readable()
        with control.exclusive_start():
            if is_readable:
                _require_quiet()
            if server := control.current_server():
                control.stop(server)
                afterwards.callback(relaunch, server)  # also if the restore fails
            kept = _keep_present_state(is_readable)
            _put_in_place(draft, extras)
        open_database()
        if team.services():  # homes may have changed places, so each reads its transcripts again
            store.clear()
        render_now(Checkout.in_use())
    return kept


def _is_readable() -> bool:
    """A damaged file is a reason to restore, so it must not stop one."""
    try:
        open_database()
    except (DatabaseError, WrongState):
        if team.services():
            raise
        return False
    return True


def _require_quiet() -> None:
    if any(map(is_alive, Run.objects.filter(state__in=ACTIVE))):
        raise WrongState("A build is running; end it with `throughline run cancel` first.")
    others = Machine.live().exclude(pk=team.machine_id() if control.current_server() else "")
    if names := ", ".join(map(str, others)):
        raise WrongState(f"Throughline is running on {names}; stop it there, wait 15 seconds, and try again.")


def _keep_present_state(is_readable: bool) -> Path | None:
    kept = backups.automatic_path("restore")
    try:
        if is_readable and not Project.objects.exists():
            return None
        if is_readable:
            backups.save(kept)
            return kept
    except DatabaseError:
        if team.services():
            raise
    for suffix in ("", "-wal"):
        if (file := Path(f"{config.database_path()}{suffix}")).exists():
            shutil.copy2(file, f"{kept}{suffix}")
    return kept


def _put_in_place(draft: Path, extras: backups.Extras) -> None:
    if not team.services():
        connection.close()
        for suffix in ("-wal", "-shm"):
            Path(f"{config.database_path()}{suffix}").unlink(missing_ok=True)
        draft.replace(config.database_path())
    with transaction.atomic():
        is_still_there = bool(team.services()) and Machine.objects.filter(pk=extras.machine).exists()
        if team.services():
            backups.replace_rows(draft)
        has_own_place = Checkout.here().exists() or Machine.objects.filter(pk=team.machine_id()).exists()
        if team.services() or extras.machine != team.ONLY_MACHINE:
            search.rebuild()
        Machine.objects.all().delete()
        Bulletin.objects.all().delete()
        Checkout.objects.update(rendered_by="")
        if extras.machine == team.machine_id() or not (is_still_there or has_own_place):
            _stand_in_for(extras)


def _stand_in_for(extras: backups.Extras) -> None:
    """This home takes the place of the one that made the backup."""
    for model in apps.get_models():
        is_kept = issubclass(model, OnAMachine) and model._meta.app_label != "sessions_app"  # the index is read again
        if is_kept and extras.machine != team.machine_id():
            model._default_manager.filter(machine=extras.machine).update(machine=team.machine_id())
    for name, content in extras.files.items():
        *folders, file = name.split("/")
        if not config.home().joinpath(*folders, JOINED).exists():
            write_atomically(config.private_folder(*folders) / file, content, private=True)
    for checkout in Checkout.in_use():
        if (local := LocalState(checkout.identity_path)).joined:  # since the backup; its files are that server's now
            Checkout.objects.filter(pk=checkout.pk).update(wired=False)
        else:
            projects.register(local, checkout.root, None)
