"""The topics of the sessions that this process has seen change."""

import threading
from typing import Any

from sessions_app.signals import presence_changed, sessions_changed

SESSIONS_SECONDS = 0.08  # transcripts change many times a second, and a person cannot read that fast


class Noted:
    def __init__(self) -> None:
        self.any = threading.Event()
        self._lock = threading.Lock()
        self._topics: set[str] = set()
        sessions_changed.connect(self._sessions_changed)
        presence_changed.connect(self._presence_changed)

    def add(self, *topics: str) -> None:
        with self._lock:
            self._topics.update(topics)
            self.any.set()

    def take(self) -> set[str]:
        with self._lock:
            topics, self._topics = self._topics, set()
            self.any.clear()
        return topics

    def _sessions_changed(self, ids: list[str], **signal: Any) -> None:
        self.add("sessions", *(f"session {id}" for id in ids))

    def _presence_changed(self, **signal: Any) -> None:
        self.add("presence")
