"""Follows the journal inside the server, and asks for a render once a project has gone quiet."""

import logging
import threading
import time

from django.db import DatabaseError
from django.db.models import QuerySet

from decisions_app.models import Mirror
from gates_app.builds.lease import revive_runners
from gates_app.models import Run
from packages_app.models import Package
from throughline_site.core import branches, config, jobs, journal, team
from throughline_site.core.models import Checkout
from throughline_site.workspace import housekeeping, notices
from throughline_site.workspace.design.sync import fetch_and_sync, sync_project
from throughline_site.workspace.render import has_lapsed, render_checkout
from throughline_site.workspace.thread.sweep import has_work_to_link, sweep_project

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
SWEEP_SECONDS = 2
LINK_SECONDS = 30  # for what moves no branch: a commit on a detached head, and a transcript that grows
FETCH_SECONDS = 60
LONGEST_WAIT_SECONDS = 1.4  # leaves time to notice, to wake a worker and to render within two seconds


class Debounce:
    """A key is due after `quiet` seconds without a touch, or `longest` seconds after its first."""

    def __init__(self, quiet: float, longest: float) -> None:
        self._quiet, self._longest = quiet, max(quiet, longest)
        self._touched: dict[int, tuple[float, float]] = {}

    def touch(self, key: int, now: float) -> None:
        first, _ = self._touched.get(key, (now, now))
        self._touched[key] = first, now

    def due(self, now: float) -> list[int]:
        return [
            key for key, (first, last) in self._touched.items() if now >= min(last + self._quiet, first + self._longest)
        ]

    def forget(self, key: int) -> None:
        del self._touched[key]


class Scheduler(threading.Thread):
    """It polls because commands write from other processes, and the journal is the one place that sees them all."""

    def __init__(self) -> None:
        super().__init__(name="scheduler", daemon=True)
        self._stopping = threading.Event()
        self._debounce = Debounce(config.debounce_seconds(), LONGEST_WAIT_SECONDS)
        self._seen: int | None = None
        self._next_sweep = 0.0
        self._next_linking = 0.0
        self._to_link: set[int] = set()
        self._refs: dict[int, tuple[list[int], str]] = {}

    def run(self) -> None:
        while not self._stopping.wait(0 if self._seen is None else POLL_SECONDS):
            try:
                self.tick(time.monotonic())
            except (DatabaseError, OSError) as error:
                logger.warning("Could not schedule work, and will try again: %s", error)
                self._stopping.wait(SWEEP_SECONDS)

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def tick(self, now: float) -> None:
        if self._seen is None:
            self._seen = _catch_up()
        for entry_id, project_id, kind, *_ in journal.since(self._seen):
            self._seen = max(self._seen, entry_id)
            self._debounce.touch(project_id, now)
            if kind in (Package.KIND, Run.KIND):
                self._to_link.add(project_id)
        for project_id in self._debounce.due(now):
            for checkout in Checkout.in_use().filter(project_id=project_id):
                jobs.request(render_checkout, checkout.pk)
            self._debounce.forget(project_id)
        if now >= self._next_sweep:
            self._next_sweep = now + SWEEP_SECONDS
            if now >= self._next_linking:
                self._next_linking = now + LINK_SECONDS
                self._to_link.update(Checkout.in_use().values_list("project", flat=True))
            self._sweep()

    def _sweep(self) -> None:
        """Notices moved branches, heals deleted files, revives runners, and retries failed or forgotten jobs."""
        mirrored = {project: rest for project, *rest in Mirror.objects.values_list("project", "branch", "commit")}
        for checkout in Checkout.in_use():
            branch, commit = mirrored.get(checkout.project_id, ("", ""))
            stamp = branches.refs_stamp(checkout.root, branch)
            seen = stamp, commit if team.services() else ""  # a team's clones follow the one that moved the mirror
            if stamp and seen != self._refs.get(checkout.pk):
                jobs.request(sync_project, checkout.project_id)
                self._refs[checkout.pk] = seen
                self._to_link.add(checkout.project_id)
            if stamp and team.services() and jobs.is_our_turn(f"fetch {checkout.project_id}", FETCH_SECONDS):
                jobs.request(fetch_and_sync, checkout.project_id)
            if has_lapsed(checkout) and not jobs.jobs_of(render_checkout, checkout.pk).exists():
                jobs.request(render_checkout, checkout.pk)
        for project_id in filter(has_work_to_link, self._to_link):
            jobs.request(sweep_project, project_id)
        self._to_link.clear()
        notices.request_if_needed()
        housekeeping.request_if_due()
        revive_runners()
        for job in jobs.due():
            jobs.wake(job)


def _catch_up() -> int:
    """Gives the journal entry to follow from."""
    seen = journal.last_id()
    for checkout in Checkout.in_use():
        jobs.request(render_checkout, checkout.pk)
    return seen


def render_now(checkouts: QuerySet[Checkout]) -> None:
    """For when no server will do it. A failure stays on the job, for `doctor` and for the next server."""
    for checkout in checkouts:
        jobs.run(jobs.request(render_checkout, checkout.pk), by_command=True)
        if has_work_to_link(checkout.project_id):
            jobs.run(jobs.request(sweep_project, checkout.project_id), by_command=True)
