"""Keeps agents and a branch's code away from Throughline's records, its secrets and the user's own files."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from platformdirs import user_cache_path

from gates_app.verdicts import Confine, unconfined
from throughline_site.core import config, team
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
BUBBLEWRAP, SEATBELT = "bubblewrap", "sandbox-exec"
_PROGRAMS = {BUBBLEWRAP: "bwrap", SEATBELT: "sandbox-exec"}
Rules = dict[str, Literal["write", "read", "hide"]]  # by path; all else can be read
_SEATBELT_RULES = {"write": "allow file-write*", "read": "deny file-write*", "hide": "deny file-read* file-write*"}
_PROBE = 'echo > "$1/made"; echo > "$1/read/made"; cat "$1/hide/secret"; echo ran'


@functools.cache
def available() -> str:
    return next((sandbox for sandbox in _PROGRAMS if _holds(sandbox)), "")


def _holds(sandbox: str) -> bool:
    """Installed is not enough: containers forbid namespaces, and a sandbox may start and yet not confine."""
    if not (program := shutil.which(_PROGRAMS[sandbox])):
        return False
    with tempfile.TemporaryDirectory(prefix="throughline-probe-") as scratch:
        folder = Path(scratch).resolve()
        for name in ("read", "hide"):
            (folder / name).mkdir()
        (folder / "hide/secret").write_text("seen")
        rules: Rules = {str(folder): "write", str(folder / "read"): "read", str(folder / "hide"): "hide"}
        command = [program, *_arguments(sandbox, rules), "sh", "-c", _PROBE, "probe", str(folder)]
        try:
            tried = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return tried.stdout == b"ran\n" and list(folder.rglob("made")) == [folder / "made"]


def _arguments(sandbox: str, rules: Rules) -> list[str]:
    paths = sorted(rules)  # a folder comes before what is inside it, and in both sandboxes the later rule wins
    if sandbox == SEATBELT:
        profile = ['(version 1) (allow default) (deny file-write*) (allow file-write* (subpath "/dev"))']
        profile += [f'({_SEATBELT_RULES[rules[path]]} (subpath (param "P{n}")))' for n, path in enumerate(paths)]
        return ["-p", "\n".join(profile), *(f"-DP{n}={path}" for n, path in enumerate(paths)), "--"]
    mounts: list[str] = []
    for path in paths:
        if rules[path] != "hide":
            mounts += ["--bind" if rules[path] == "write" else "--ro-bind", path, path]
        else:
            mounts += ["--tmpfs", path] if Path(path).is_dir() else ["--ro-bind", os.devnull, path]
    return [*_ISOLATION, *mounts, "--"]


def clean_environment() -> dict[str, str]:
    """Every setting of ours counts as a secret unless it is known not to be."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _PUBLIC or not (name.startswith("THROUGHLINE_") or name in _OURS or _opens_the_team(name, value))
    }


def _opens_the_team(name: str, value: str) -> bool:
    """Its addresses and passwords are often set under other names too, such as DATABASE_URL and PGPASSWORD."""
    addresses = team.services() or ()
    written = [found[1] for address in addresses if (found := re.search(r"//[^:@]*:(.+)@", address))]
    is_password = value in (*written, *map(unquote, written)) and re.search("PASS|AUTH|SECRET", name.upper())
    return bool(is_password) or value in addresses or any(f":{one}@" in value for one in written)


def client_instructions() -> list[Path]:
    """A client must write to its own folder, but through these files an author could steer the next reviewer."""
    of_claude = ("settings.json", "CLAUDE.md", "rules", "hooks", "local")
    of_codex = ("config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "hooks.json", "rules")
    return [*(config.claude_dir() / name for name in of_claude), *(config.codex_home() / name for name in of_codex)]


def confiner(user_tree: Path, sandbox: str | None = None) -> Confine:
    if not (chosen := available() if sandbox is None else sandbox):
        return unconfined
    program = str(shutil.which(_PROGRAMS[chosen]))  # now, since a command's own PATH starts inside the branch

    def confine(command: Sequence[str], writable: Sequence[Path]) -> list[str]:
        rules: Rules = dict.fromkeys(_existing([*_shared(), *writable]), "write")
        rules |= dict.fromkeys(_existing(_protected(user_tree, writable)), "read")
        rules |= dict.fromkeys(_existing(_hidden()), "hide")
        return [program, *_arguments(chosen, rules), *command]

    return confine


def importing_from(python_path: str, confine: Confine) -> Confine:
    return lambda command, writable: confine(["env", f"PYTHONPATH={python_path}", *command], writable)


def _shared() -> list[Path]:
    caches = [user_cache_path(), *(Path.home() / cache for cache, tool in _CACHES.items() if shutil.which(tool))]
    for cache in caches:  # under a read-only home, a tool could not make its own
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    # Not tempfile's folder, which in a gate's process is its private one.
    return [Path("/tmp"), Path(os.environ.get("TMPDIR") or "/tmp"), *caches]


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
