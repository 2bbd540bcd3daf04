"""Makes commits and moves branches by git's plumbing, so that no hook runs and no checkout is touched."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from gates_app.builds.halts import Cause, Halt
from throughline_site.core import branches
from throughline_site.core.branches import GitFailed, git, git_bytes

# Both name programs, which a branch may have replaced.
NO_PROGRAMS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


def commit_tree(root: Path, tree: str, parent: str, message: str, merged: str = "") -> str:
    sent = message.replace("\0", "").encode(errors="replace") + b"\n"
    parents = ["-p", parent, *(["-p", merged] if merged else [])]
    return git_bytes(root, *identity(root), "commit-tree", tree, *parents, sent=sent).decode().strip()


def commit_files(root: Path, parent: str, files: Mapping[str, bytes], message: str) -> str:
    with TemporaryDirectory(prefix="throughline-index-") as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git_bytes(root, *NO_PROGRAMS, "read-tree", parent, variables=index)
        for path, content in files.items():
            blob = git_bytes(root, "hash-object", "-w", "--stdin", sent=content).decode().strip()
            git_bytes(root, *NO_PROGRAMS, "update-index", "--add", "--cacheinfo", "100644", blob, path, variables=index)
        tree = git_bytes(root, *NO_PROGRAMS, "write-tree", variables=index).decode().strip()
    return commit_tree(root, tree, parent, message)


def read_file(root: Path, commit: str, path: str) -> bytes:
    return branches.read_blobs(root, [f"{commit}:{path}"])[0] or b""


def tip_of(root: Path, branch: str) -> str:
    return branches.tips_of(branch, branches.tips(root))[0]


def contains(root: Path, commit: str, earlier: str) -> bool:
    return commit == earlier or not git(root, "rev-list", "-1", earlier, f"^{commit}")


def advance(root: Path, branch: str, commit: str) -> None:
    """Only forwards. `git branch` refuses a branch that someone has checked out, where update-ref would not."""
    tip = tip_of(root, branch)
    if tip and not contains(root, commit, tip):
        raise Halt(Cause.DIVERGED, f"{branch} is at {tip[:7]}, which {commit[:7]} does not follow.")
    if tip != commit:
        git(root, *NO_PROGRAMS, "branch", "--force", "--no-track", "--", branch, commit)


def lines_changed(root: Path, base: str, head: str) -> dict[str, list[int]]:
    listed = git(root, "diff-tree", "-r", "--numstat", "--no-renames", "-z", base, head)
    rows = (row.split("\t", 2) for row in listed.split("\0") if row)
    return {path: [int(count) if count.isdecimal() else 0 for count in counts] for *counts, path in rows}


@cache
def identity(root: Path) -> tuple[str, ...]:
    try:
        git(root, "var", "GIT_COMMITTER_IDENT")
    except GitFailed:
        return "-c", "user.name=Throughline", "-c", "user.email=throughline@localhost"
    return ()
