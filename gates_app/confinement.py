"""Keeps agents and a branch's code away from Throughline's records, its secrets and the user's own files."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

from gates_app.verdicts import Confine, unconfined
from throughline_site.core import config
from throughline_site.core.git import find_repository

# Its own processes, so that it cannot read the runner's memory, and all end together. Root could otherwise unmount.
_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    # Root needs this one to start Codex's own sandbox inside ours.
    *(("--cap-add", "CAP_SETFCAP") if hasattr(os, "geteuid") and os.geteuid() == 0 else ()),
)
_CACHES = {
    ".npm": "npm",
    ".yarn": "yarn",
    ".bun/install": "bun",
    ".local/share/pnpm/store": "pnpm",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
}
_PUBLIC = ("THROUGHLINE_HOST", "THROUGHLINE_PORT")
# Ours would mislead a project that uses the same frameworks, or point its git at another repository.
_OURS = ("DJANGO_SETTINGS_MODULE", "CELERY_BROKER_URL", "CELERY_RESULT_BACKEND", "GIT_DIR", "GIT_INDEX_FILE")


@functools.cache
def available() -> str:
    """Installed is not enough: containers and some distributions forbid the namespaces."""
    if not (program := shutil.which("bwrap")):
        return ""
    try:
        tried = subprocess.run([program, *_ISOLATION, "true"], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if tried.returncode else "bubblewrap"


def clean_environment() -> dict[str, str]:
    """Every setting of ours counts as a secret unless it is known not to be."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _PUBLIC or not (name.startswith("THROUGHLINE_") or name in _OURS)
    }


def client_instructions() -> list[Path]:
    """A client must write to its own folder, but through these files an author could steer the next reviewer."""
    of_claude = ("settings.json", "CLAUDE.md", "rules", "hooks", "local")
    of_codex = ("config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "hooks.json", "rules")
    return [*(config.claude_dir() / name for name in of_claude), *(config.codex_home() / name for name in of_codex)]


def confiner(user_tree: Path) -> Confine:
    if not available():
        return unconfined
    program = str(shutil.which("bwrap"))  # now, since a command's own PATH starts inside the branch

    def confine(command: Sequence[str], writable: Sequence[Path]) -> list[str]:
        mounts = {path: ["--bind", path, path] for path in _existing([*_shared(), *writable])}
        mounts |= {path: ["--ro-bind", path, path] for path in _existing(_protected(user_tree, writable))}
        for path in _existing(_hidden()):
            mounts[path] = ["--tmpfs", path] if Path(path).is_dir() else ["--ro-bind", os.devnull, path]
        # Sorted, a folder comes before what is inside it, so the more specific rule wins.
        return [program, *_ISOLATION, *(word for path in sorted(mounts) for word in mounts[path]), "--", *command]

    return confine


def _shared() -> list[Path]:
    caches = [user_cache_path(), *(Path.home() / cache for cache, tool in _CACHES.items() if shutil.which(tool))]
    for cache in caches:  # under a read-only home, a tool could not make its own
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    return [Path("/tmp"), Path(tempfile.gettempdir()), *caches]


def _protected(user_tree: Path, writable: Sequence[Path]) -> list[Path]:
    repository = find_repository(user_tree)
    of_git = [repository.common_dir, repository.main_worktree] if repository else []
    # Pointed at another repository, a worktree would have the runner's git obey that one's settings.
    pointers = [folder / ".git" for folder in writable if (folder / ".git").is_file()]
    # Our cache holds the worktrees of other builds.
    installation = [Path(sys.prefix), Path(__file__).parents[1], user_cache_path("throughline", appauthor=False)]
    return [user_tree, *of_git, *pointers, *installation, *client_instructions()]


def _hidden() -> list[Path]:
    home, database = config.private_folder(), config.database_path()
    if database.is_relative_to(home):
        return [home]
    return [home, *(Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm"))]


def _existing(paths: Sequence[Path]) -> list[str]:
    return [str(path.resolve()) for path in paths if path.exists()]
