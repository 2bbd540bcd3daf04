"""Removes what is old and of no more use. Branches are never touched, so no unmerged work can go."""

import shutil
from datetime import timedelta

from django.contrib.sessions.models import Session as BrowserSession
from django.utils import timezone

from gates_app.builds import worktrees
from gates_app.builds.lease import is_alive
from gates_app.models import ACTIVE, Run
from packages_app.models import OPEN
from sessions_app import marks
from throughline_site.core import config, errands, jobs, team
from throughline_site.core.models import Errand, LoginLink

EVERY_SECONDS = 3600
KEEP_LOGS = timedelta(days=30)
KEPT_MIGRATION_BACKUPS = 5


def request_if_due() -> None:
    if jobs.is_our_turn(f"tidy {team.machine_id()}", EVERY_SECONDS):
        jobs.request(tidy_machine, 0)
    if jobs.is_our_turn("tidy database", EVERY_SECONDS):
        jobs.request(tidy_database, 0)


def tidy_machine(_subject: int) -> None:
    for run in Run.here().exclude(state__in=ACTIVE):
        if worktrees.folder_of(run).exists() and not is_alive(run):  # its runner was killed before it could tidy
            worktrees.remove_all(run)
        is_old = (run.ended_at or run.created_at) < timezone.now() - KEEP_LOGS
        if is_old and run.log_path.parent.exists() and not run.builds.filter(package__status__in=OPEN).exists():
            shutil.rmtree(run.log_path.parent)
    for path in sorted(config.home().glob("backups/before-migration-*"))[:-KEPT_MIGRATION_BACKUPS]:
        path.unlink()
    marks.forget_older_than((timezone.now() - KEEP_LOGS).timestamp())
    jobs.forget_locks(errands.carry_out)


def tidy_database(_subject: int) -> None:
    from throughline_site.workspace.services.laptops import forget_silent_laptops

    forget_silent_laptops()
    BrowserSession.objects.filter(expire_date__lt=timezone.now()).delete()
    LoginLink.objects.filter(expires_at__lt=timezone.now()).delete()
    Errand.abandoned().delete()
