"""The branch and the uncommitted paths of a live session's folder. Git is asked in a way that writes nothing."""

import os
import time
from functools import lru_cache
from pathlib import Path

from sessions_app.facts import Uncommitted, Worktree
from throughline_site.core import branches

CACHE_SECONDS, TIMEOUT_SECONDS = 2.5, 5
_FIELDS_BEFORE_PATH = {"1": 8, "2": 9, "u": 10}


def worktree_at(folder: str) -> Worktree | None:
    return _as_of(folder, time.monotonic() // CACHE_SECONDS) if os.path.isabs(folder) else None  # noqa: PTH117


@lru_cache(maxsize=64)
def _as_of(folder: str, _period: float) -> Worktree | None:
    # Without the first option git refreshes its index, and could take the lock from under the agent.
    git = ["--no-optional-locks", "-c", "core.fsmonitor=false"]
    status = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=all", "-z"]
    try:
        printed = branches.git(Path(folder), *git, *status, seconds=TIMEOUT_SECONDS)
    except (OSError, ValueError, branches.GitFailed):
        return None
    headers, changes = {}, []
    entries = iter(printed.split("\0")[:-1])
    for entry in entries:
        if entry[0] == "#":
            name, _, headers[name] = entry[2:].partition(" ")
        elif entry[0] == "?":
            changes.append(Uncommitted("??", entry[2:]))
        else:
            changes.append(
                Uncommitted(entry[2:4].replace(".", " "), entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1])
            )
            if entry[0] == "2":
                next(entries)  # the name before the rename
    branch = headers["branch.head"]
    return Worktree(f"detached@{headers['branch.oid'][:7]}" if branch == "(detached)" else branch, changes)
