"""Which sessions are live, and what each agent is doing. Worked out when asked, because time alone changes it."""

import os
import socket
import time
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from django.db.models import QuerySet

from sessions_app import marks
from sessions_app.facts import PRIMARY, Agent, Present, Running, Worktree
from sessions_app.models import Session
from sessions_app.processes import is_running
from sessions_app.providers import PROVIDERS
from sessions_app.providers.base import Registration
from sessions_app.worktree import worktree_at
from throughline_site.core import bulletins, team
from throughline_site.core.models import Bulletin

UNREGISTERED_SECONDS, ACTIVE_SECONDS, WARM_SECONDS = 15, 45, 300
_WRITE_LAG_SECONDS = 1  # a client writes its transcript a moment after it runs a hook
_MARK_SECONDS = 7 * 86_400


def own_name() -> str | None:
    """One person's machine needs none."""
    return socket.gethostname() if team.services() else None


class Presence:
    """As of one moment. This machine's sessions are looked at; for the others, their machine's word is taken."""

    def __init__(self) -> None:
        self.now = time.time()
        self._registries = {name: provider.registered() for name, provider in PROVIDERS.items()}
        self._marks: dict[str, dict[str, Any]] = {}
        for path in marks.folder().glob("*.state.json"):
            mark = marks.read(path.name)
            keep_for = WARM_SECONDS if mark.get("state") == "ended" else _MARK_SECONDS
            if self.now - mark.get("at", 0) > keep_for + _WRITE_LAG_SECONDS:
                path.unlink(missing_ok=True)
            else:
                self._marks[path.name.removesuffix(".state.json")] = mark

    def live_among(self, sessions: QuerySet[Session], most: int | None = None) -> list[Session]:
        """The latest first. `most` bounds those that are live only because they wrote lately."""
        recent = sessions.filter(modified_at__gte=self.now - WARM_SECONDS).order_by("-modified_at")[:most]
        registered = (id for registry in self._registries.values() for id in registry or ())
        spoken_of = [*registered, *self._marks, *(id for _, id in self._elsewhere)]
        candidates = {*recent, *sessions.filter(pk__in=spoken_of)}
        return sorted(filter(self.is_live, candidates), key=lambda session: -session.modified_at)

    def machine_of(self, session: Session) -> str | None:
        return own_name() if session.is_here else str(self._bulletins.get(session.machine, session.machine))

    def window(self, session: Session) -> int | None:
        """As the status line gave it."""
        if session.is_here:
            return marks.window_of(session.id)
        return self._elsewhere.get((session.machine, session.id), Running()).window

    def worktree(self, session: Session) -> Worktree | None:
        if session.is_here:
            return worktree_at(session.cwd)
        return self._elsewhere.get((session.machine, session.id), Running()).git

    def running(self, session: Session) -> Running:
        status, waiting_for = self.registration(session) or (None, "")
        return Running(status, waiting_for, self.window(session))

    @cached_property
    def _bulletins(self) -> dict[str, Bulletin]:
        return {bulletin.machine: bulletin for bulletin in bulletins.of_others()}

    @cached_property
    def _elsewhere(self) -> dict[tuple[str, str], Running]:
        return {
            (machine, id): running
            for machine, bulletin in self._bulletins.items()
            if bulletin.is_current
            for id, running in msgspec.convert(bulletin.presence, Present).live.items()
        }

    def registration(self, session: Session) -> Registration | None:
        if not session.is_here:
            said = self._elsewhere.get((session.machine, session.id), Running())
            return None if said.status is None else Registration(said.status, said.waiting_for)
        mark = self._current_mark(session)
        if mark.get("state") == "waiting" and is_running(mark["pid"], started_by_ms=mark["at"] * 1000):
            return Registration("needs_input", "permission")
        return (self._registries.get(session.provider) or {}).get(session.id)

    def is_live(self, session: Session) -> bool:
        if not session.is_here:
            return (session.machine, session.id) in self._elsewhere
        if self.registration(session):
            return True
        if self._current_mark(session).get("state") == "ended":
            return False
        has_registry = self._registries.get(session.provider) is not None
        return self.now - session.modified_at < (UNREGISTERED_SECONDS if has_registry else WARM_SECONDS)

    def statuses(self, session: Session, agents: list[Agent]) -> dict[str, str]:
        """`agents` has each parent before its children."""
        live, registration = self.is_live(session), self.registration(session)
        statuses: dict[str, str] = {}
        above_an_active_one: set[str | None] = set()
        for agent in reversed(agents):
            said = registration.status if registration and agent.id == PRIMARY else ""
            quiet = self.now - agent.modified_at
            own = said or ("active" if quiet < ACTIVE_SECONDS else "warm" if quiet < WARM_SECONDS else "idle")
            if agent.stopped:
                status = "stopped"
            elif agent.finished and agent.id != PRIMARY:
                status = "finished"
            elif not live:
                status = "idle"
            elif agent.asking or own == "needs_input":
                status = "needs_input"
            else:
                status = "waiting" if own != "active" and agent.id in above_an_active_one else own
            if status == "active" or agent.id in above_an_active_one:
                above_an_active_one.add(agent.parent)
            statuses[agent.id] = status
        return statuses

    def _current_mark(self, session: Session) -> dict[str, Any]:
        """A hook's word holds until the transcript moves on."""
        mark = self._marks.get(session.id, {})
        written_at = session.modified_at
        with suppress(OSError, ValueError):  # the asker's own, since other agents work on while it waits
            written_at = os.stat(mark["transcript"]).st_mtime if mark.get("transcript") else written_at  # noqa: PTH116
        return mark if mark and written_at <= mark["at"] + _WRITE_LAG_SECONDS else {}
