"""What this machine keeps about each registered folder, readable without Django or the database."""

import os
import time
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from throughline_site.core import config
from throughline_site.core.files import read_json_object, write_atomically, write_private_json
from throughline_site.core.git import find_repository, place_of

HOOK_EVENTS = {
    "session-start": "SessionStart",
    "subagent-start": "SubagentStart",
    "permission-request": "PermissionRequest",
    "session-end": "SessionEnd",
    "prompt": "UserPromptSubmit",
    "after-tool": "PostToolUse",
}
STATUS_LINE, AFTER_TOOL = "status-line", "after-tool"
JOINED = "joined.json"
REPOSITORY_MARKER = Path("docs/.throughline-bootstrap.json")


class LocalState:
    """One folder of the home: this machine's marker, the relay's tokens and what hooks say and remember."""

    def __init__(self, identity: Path) -> None:
        self.identity = identity
        self.folder = config.home() / "checkouts" / sha256(os.fsencode(identity)).hexdigest()[:16]
        self.marker_path = self.folder / "local.json"
        self.context_path = self.folder / "context.json"
        self.guide_path = self.folder / "guide.json"
        self.joined_path = self.folder / JOINED

    @classmethod
    def holding(cls, folder: Path) -> "LocalState | None":
        """The registered folder that `folder` belongs to. A repository inside another is its own project."""
        folder = folder.resolve()
        repository = find_repository(folder)
        for candidate in (folder, *folder.parents):
            at_top = repository is not None and candidate == repository.worktree
            state = cls(repository.identity if repository and at_top else candidate)
            if state.folder.is_dir():
                return state
            if at_top:
                break
        return None

    def create(self) -> None:
        config.private_folder("checkouts", self.folder.name)

    @cached_property
    def joined(self) -> dict[str, Any]:
        """What `join` noted of the shared server. Empty for a project of this home's own."""
        return read_json_object(self.joined_path)

    def known_as(self, worktree: object) -> str:
        """To a shared server, on which another machine may have the same path."""
        return f"{self.joined['machine']}:{worktree}" if self.joined else str(worktree)

    def place(self, folder: Path) -> dict[str, str]:
        place = place_of(folder)
        return place and place | {"worktree": self.known_as(place["worktree"])}

    def marker(self) -> dict[str, Any]:
        return read_json_object(self.marker_path)

    def root(self) -> Path:
        return Path(self.marker().get("root", self.identity))

    def docs_dir(self) -> Path:
        """The one that was set during `init`, so that every process agrees; otherwise this process's."""
        return Path(self.marker().get("docs_dir") or config.docs_dir())

    def save_marker(self, marker: dict[str, Any]) -> None:
        write_private_json(self.marker_path, marker)

    def token(self, role: str) -> str:
        """A joined folder has one for every role, which each request lowers."""
        path = self.folder / f"{'joined' if self.joined else role}.token"
        return path.read_text() if path.exists() else ""

    def save_token(self, role: str, token: str) -> None:
        write_atomically(self.folder / f"{role}.token", token.encode(), private=True)


def has_expired(saved_context: dict[str, Any]) -> bool:
    """Whether a decision has fallen due since it was rendered."""
    return bool(saved_context.get("expires")) and time.time() >= saved_context["expires"]


def user_marker_path() -> Path:
    """It exists after `init --user`."""
    return config.home() / "user.json"


def own_command() -> list[str]:
    """How to start this installation from any folder, with any PATH."""
    import sys

    script = Path(sys.executable).with_name("throughline.exe" if os.name == "nt" else "throughline")
    manage = Path(__file__).parents[2] / "manage.py"
    if script.exists():
        return [str(script)]
    # -P keeps the current folder, which is someone's repository, off the import path.
    return [sys.executable, str(manage)] if manage.exists() else [sys.executable, "-P", "-m", "throughline_site"]
