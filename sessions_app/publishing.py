"""Tells the other machines what only this one can see: which of its sessions run, wait or have ended."""

import logging
import socket
import threading
import time
from datetime import timedelta
from typing import Any

import msgspec
from django.db import DatabaseError, connections
from django.db.models import QuerySet
from django.utils import timezone

from packages_app.claims import open_claims
from sessions_app.facts import Present, Worktree
from sessions_app.limits import readings_here
from sessions_app.models import Session
from sessions_app.presence import Presence
from sessions_app.signals import presence_changed, sessions_changed
from sessions_app.worktree import worktree_at
from throughline_site.core import relays, team
from throughline_site.core.models import Bulletin

logger = logging.getLogger(__name__)

LOOK_SECONDS, REST_SECONDS, REPEAT_SECONDS = 2, 0.3, 3
GIT_SECONDS, MOST_CHANGES = 10, 50

_worktrees: dict[str, Worktree | None] = {}  # by session


def present_among(sessions: QuerySet[Session]) -> Present:
    presence = Presence()
    return Present({one.id: presence.running(one) for one in presence.live_among(sessions)}, readings_here())


def post(machine: str, name: str, present: Present, relayed: dict[str, bool], project_id: int | None = None) -> None:
    """With no news, it is only written again to show that the machine is still there."""
    said = {"name": name, "presence": msgspec.json.decode(msgspec.json.encode(present)), "relays": relayed}
    last, now = Bulletin.objects.filter(pk=machine).first(), timezone.now()
    is_news = not (last and last.is_current and all(getattr(last, field) == said[field] for field in said))
    if is_news or (last and now - last.seen_at > timedelta(seconds=REPEAT_SECONDS)):
        Bulletin(machine=machine, project_id=project_id, seen_at=now, **said).save()
    if is_news:
        presence_changed.send(None)


def publish() -> None:
    holders = relays.liveness(set(open_claims().values_list("session", flat=True)))
    present = present_among(Session.here())
    for id, running in present.live.items():
        running.git = _worktrees.get(id)
    post(team.machine_id(), socket.gethostname(), present, holders)


def look_at_worktrees() -> None:
    global _worktrees
    live = Session.here().filter(pk__in=present_among(Session.here()).live)
    _worktrees = {id: _abridged(worktree_at(folder)) for id, folder in live.values_list("pk", "cwd")}


def _abridged(found: Worktree | None) -> Worktree | None:
    return found and Worktree(found.branch, found.changes[:MOST_CHANGES], len(found.changes[MOST_CHANGES:]))


class Follower(threading.Thread):
    """Does something soon after each change to this machine's sessions, and every few seconds anyway."""

    def __init__(self) -> None:
        super().__init__(name=type(self).__name__.lower(), daemon=True)
        self._changed = threading.Event()
        sessions_changed.connect(self._note)
        presence_changed.connect(self._note)

    def step(self) -> bool:
        """Whether to go on."""
        raise NotImplementedError

    def run(self) -> None:
        while True:
            self._changed.clear()
            try:
                if not self.step():
                    return connections.close_all()
            except (DatabaseError, OSError) as error:
                logger.warning("This machine's sessions could not be published, and will be tried again: %s", error)
            time.sleep(REST_SECONDS)
            self._changed.wait(LOOK_SECONDS - REST_SECONDS)

    def _note(self, **signal: Any) -> None:
        self._changed.set()


class Publisher(Follower):
    def step(self) -> bool:
        publish()
        return True


class WorktreeFollower(Follower):
    """Apart from the publisher, so that a slow git does not make this machine seem silent."""

    def step(self) -> bool:
        look_at_worktrees()
        time.sleep(GIT_SECONDS - LOOK_SECONDS)
        return True
