"""Throwaway worktrees, outside both the user's repository and the home."""

import os
import shutil
import threading
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from decisions_app.documents import layout
from gates_app.builds.commits import NO_PROGRAMS, commit_tree, identity
from gates_app.builds.halts import Cause, Halt
from gates_app.models import Run
from throughline_site.core import config
from throughline_site.core.branches import GitFailed, git, git_bytes
from throughline_site.core.globs import covers

_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv", ".coverage")
_registering = threading.Lock()  # git fails to read a worktree that is only half added


def folder_of(run: Run) -> Path:
    home = sha256(os.fsencode(config.home())).hexdigest()[:8]
    return user_cache_path("throughline", appauthor=False).resolve() / f"build-{home}-{run.pk}"


def remove_all(run: Run) -> None:
    with suppress(GitFailed, OSError):
        listed = git(Path(run.root), "worktree", "list", "--porcelain").split("\n")
        for path in (Path(line.removeprefix("worktree ")) for line in listed):
            if path.parent == folder_of(run):
                remove(Path(run.root), path)
    shutil.rmtree(folder_of(run), ignore_errors=True)


def remove(root: Path, path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with _registering, suppress(GitFailed, OSError):
        git(root, "worktree", "remove", "--force", "--force", str(path))


class BuildTree:
    """Detached, so that the branch stays free for a person to check out."""

    def __init__(self, root: Path, path: Path, commit: str) -> None:
        self.root, self.path = root, path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _registering:
            git(root, *NO_PROGRAMS, "worktree", "add", "--quiet", "--force", "--force", "--detach", str(path), commit)
        # Read now and named in every call, since whoever writes here can point `.git` anywhere.
        self._git_dir = git(path, "rev-parse", "--absolute-git-dir")
        self._installed: list[str] = []

    def __enter__(self) -> "BuildTree":
        return self

    def __exit__(self, *error: object) -> None:
        remove(self.root, self.path)

    def forget_setup(self, commit: str) -> None:
        """What the setup command made or changed is not the author's work."""
        self.go_back(commit)
        self._installed = self._paths("ls-files", "--others", "--exclude-standard", "--directory", "-z")

    def changes(self, commit: str) -> list[str]:
        self._git("reset", "--quiet", "--mixed", commit)  # undoes any commit of the author's own, keeping its edits
        new = self._paths("ls-files", "--others", "--exclude-standard", *(f"--exclude={one}" for one in _CACHES), "-z")
        edited = self._paths("diff-files", "--name-only", "--ignore-submodules", "-z")
        return [*edited, *(path for path in new if not path.endswith("/") and not covers(self._installed, path))]

    def commit(self, parent: str, paths: Collection[str], message: str) -> str:
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", sent=listed)
        commit = commit_tree(self.root, self._git("write-tree").decode().strip(), parent, message)
        self._git("update-ref", "--no-deref", "HEAD", commit)
        return commit

    def go_back(self, commit: str) -> None:
        self._git("reset", "--quiet", "--hard", commit)

    def merge(self, ours: str, theirs: str, message: str) -> str:
        """Entries that both sides added to BLOCKERS.md are all kept."""
        (attributes := Path(self._git_dir, "merge-attributes")).write_text(f"/{layout.BLOCKERS} merge=union\n")
        settings = "-c", f"core.attributesFile={attributes}", *identity(self.root)
        try:
            self._git(*settings, "merge", "--no-ff", "--no-commit", "--no-verify-signatures", theirs)
        except GitFailed:
            if not (conflicts := self._paths("diff", "--name-only", "--diff-filter=U", "-z")):
                raise
            raise Halt(Cause.CONFLICT, f"{message} met conflicts in: {', '.join(conflicts)}") from None
        return commit_tree(self.root, self._git("write-tree").decode().strip(), ours, message, theirs)

    def _paths(self, *arguments: str) -> list[str]:
        return [os.fsdecode(path) for path in self._git(*arguments).split(b"\0") if path]

    def _git(self, *arguments: str, sent: bytes = b"") -> bytes:
        places = f"--git-dir={self._git_dir}", f"--work-tree={self.path}"
        return git_bytes(self.path, *NO_PROGRAMS, *places, *arguments, sent=sent)
