"""Which sessions have a relay running on this machine. Hooks and the relay import this, so it stays light.

A relay holds a file lock, which goes with its process however that ends. Beside it, it says whom it serves.
"""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from throughline_site.core import config
from throughline_site.core.clients import CLAUDE_SESSION
from throughline_site.core.files import read_json_object, write_private_json
from throughline_site.core.running import is_locked

SESSION_ID = re.compile(r"[\w-]{1,120}", re.ASCII)  # which is safe as a file name
LAPTOP = "laptop-"  # starts the id of a joined folder
LAPTOP_TAG = re.compile(rf"^{LAPTOP}\w+:")  # before its worktrees, since another machine may have the same path


def liveness(sessions: Iterable[str]) -> dict[str, bool]:
    """True for a session that a relay serves now, False for one whose relays are all gone.

    One that never had a relay here is left out: nothing is known of it.
    """
    if not (asked := [id for id in sessions if SESSION_ID.fullmatch(id)]):
        return {}
    folder, served, unnamed = config.home() / "relays", set[str](), set[int]()
    for path in (folder / "running").glob("*.json"):
        if is_locked(path.with_suffix(".lock")):
            relay = read_json_object(path)
            named = [current] if (current := _registered(relay.get("registry"))) else relay.get("sessions", [])
            served.update(named)
            unnamed.update([] if named else [relay.get("client", 0)])
        else:
            with suppress(OSError):
                path.with_suffix(".lock").unlink(missing_ok=True)
                path.unlink()
    served |= {id for id in asked if unnamed and read_json_object(folder / "clients" / id).get("pid") in unnamed}
    return {id: id in served for id in asked if id in served or (folder / "served" / id).exists()}


def note_client(session: str, pid: int) -> None:
    """Codex names a session to its relay only in a call. Until then, they are known by the process that has both."""
    if SESSION_ID.fullmatch(session):
        write_private_json(config.private_folder("relays", "clients") / session, {"pid": pid})


class Attendance:
    """A relay's side: whom it serves, and the lock that shows that it still does."""

    def __init__(self) -> None:
        self._started_for = os.environ.get(CLAUDE_SESSION, "")
        self._registry = _registry_of(self._started_for) if self._started_for else ""
        self._sessions: list[str] = []
        self._path: Path | None = None

    def serve(self, named: str = "") -> str:
        """The session that is calling. Claude Code's variable is out of date after `/clear` and `--continue`."""
        session = named or _registered(self._registry) or self._started_for
        is_new = session not in self._sessions and SESSION_ID.fullmatch(session)
        if is_new or self._path is None:
            with suppress(OSError):  # calls matter more than this record of them
                self._path = self._path or _hold_lock().with_suffix(".json")
                self._sessions += [session] if is_new else []
                about = {"client": os.getppid(), "registry": self._registry, "sessions": self._sessions}
                write_private_json(self._path, about)
                if is_new:
                    (config.private_folder("relays", "served") / session).touch()
        return session


def _hold_lock() -> Path:
    """Until this process ends."""
    path = config.private_folder("relays", "running") / f"{os.urandom(8).hex()}.lock"
    if sys.platform == "win32":
        os.open(path, os.O_CREAT | os.O_WRONLY | os.O_TEMPORARY)
    else:
        import fcntl

        fcntl.flock(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), fcntl.LOCK_EX)
    return path


def _registry_of(session: str) -> str:
    """Claude Code's file about its own process, which is our parent unless a launcher stands between."""
    parents = config.claude_dir() / "sessions" / f"{os.getppid()}.json"
    if not parents.exists():
        naming = [path for path in parents.parent.glob("*.json") if _registered(str(path)) == session]
        return str(naming[0] if len(naming) == 1 else parents)
    return str(parents)


def _registered(registry: str | None) -> str:
    session = read_json_object(Path(registry)).get("sessionId") if registry else ""
    return session if isinstance(session, str) else ""
