"""What hooks remember between calls, as empty files in the home: hooks of one session can run at the same time."""

import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from throughline_site.core.local import LocalState
from throughline_site.core.relays import SESSION_ID
from throughline_site.doors.hooks.events import Event, text_in

_KEPT_SECONDS = {"told": 14 * 86_400, "edits": 86_400}


class Told:
    """What one context has heard. A subagent has its own."""

    def __init__(self, local: LocalState, event: Event) -> None:
        self._is_named = bool(session := text_in(event, "session_id"))
        self._folder = local.folder / "told" / _name(f"{session} {text_in(event, 'agent_id')}")

    def has(self, fact: str) -> bool:
        return (self._folder / _name(fact)).exists()

    def is_news(self, fact: str) -> bool:
        """True once. With no session to remember it for, or no way to, it is better said again than never."""
        with suppress(OSError):
            if self._is_named:
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    (self._folder / _name(fact)).touch(exist_ok=False)
                except FileExistsError:
                    return False
        return True

    def forget(self) -> None:
        _remove(self._folder)


def note_edit(local: LocalState, path: Path, session: str) -> None:
    if SESSION_ID.fullmatch(session):
        with suppress(OSError):
            (folder := local.folder / "edits" / _name(str(path))).mkdir(parents=True, exist_ok=True)
            (folder / session).touch()
            os.utime(folder)


def editors_of(local: LocalState, path: Path) -> dict[str, float]:
    """When each session last edited it."""
    with suppress(OSError):
        return {one.name: one.stat().st_mtime for one in (local.folder / "edits" / _name(str(path))).iterdir()}
    return {}


def drop_old(local: LocalState) -> None:
    for kind, seconds in _KEPT_SECONDS.items():
        with suppress(OSError):
            for folder in (local.folder / kind).iterdir():
                if folder.stat().st_mtime < time.time() - seconds:
                    _remove(folder)


def _remove(folder: Path) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            file.unlink()
        folder.rmdir()


def _name(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:24]
