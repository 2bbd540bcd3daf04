"""Finds a repository by reading its files, because starting git would double a hook's time."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Repository(NamedTuple):
    worktree: Path
    common_dir: Path
    git_dir: Path

    @property
    def is_linked(self) -> bool:
        return self.git_dir != self.common_dir

    @property
    def branch(self) -> str:
        """Empty on a detached head, and with the reftable format, whose HEAD file names no real branch."""
        _, found, name = _first_line(self.git_dir / "HEAD").partition("ref: refs/heads/")
        return name if found and name != ".invalid" else ""

    @property
    def identity(self) -> Path:
        """The one path that all worktrees of the repository agree on."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.common_dir

    @property
    def main_worktree(self) -> Path:
        return self.common_dir.parent if self.common_dir.name == ".git" else self.worktree

    def tracks(self, path: Path) -> bool:
        import subprocess

        command = ["git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", str(path)]
        return subprocess.run(command, cwd=self.main_worktree, capture_output=True).returncode == 0


def find_repository(folder: Path) -> Repository | None:
    for candidate in (folder, *folder.parents):
        pointer = candidate / ".git"
        if pointer.is_dir():
            return Repository(candidate, pointer, pointer)
        if pointer.is_file():
            git_dir = candidate / _first_line(pointer).removeprefix("gitdir: ")
            shared = git_dir / "commondir"
            common_dir = git_dir / _first_line(shared) if shared.exists() else git_dir
            return Repository(candidate, common_dir.resolve(), git_dir.resolve())
    return None


def place_of(folder: Path) -> dict[str, str]:
    """Where a caller works, as a claim records it."""
    with suppress(OSError):
        if repository := find_repository(folder):
            return {"worktree": str(repository.worktree), "branch": repository.branch}
    return {}


def _first_line(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).partition("\n")[0].rstrip("\r")
