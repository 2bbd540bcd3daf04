"""Asks git for commits, and for what they changed. No database."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from throughline_site.core import branches
from throughline_site.core.arguments import MAX_TITLE
from throughline_site.core.git import Repository
from throughline_site.workspace.thread import lines
from throughline_site.workspace.thread.facts import Change, Commit, Cursor
from throughline_site.workspace.thread.trailers import TRAILER, packages_named

MOST_COMMITS = 2000
GIT_SECONDS = 60
_MADE = re.compile(r"commit(?: \((?:amend|initial)\))?:|revert:")
# Each undoes a setting of the user's that would change what is printed.
_PLAIN = ("--no-show-signature", "--no-color", "--no-notes", "--encoding=UTF-8")
_FILES = ("--raw", "--root", "--no-abbrev", "--no-renames", "--no-relative", "--diff-merges=off")


def ask(root: Path, *arguments: str, sent: Iterable[str] = ()) -> bytes:
    text = "".join(f"{line}\n" for line in sent)
    return branches.git_bytes(root, "-c", "log.follow=false", *arguments, sent=text.encode(), seconds=GIT_SECONDS)


def log(root: Path, revisions: Iterable[str], *options: str, paths: Sequence[str] = ()) -> list[Commit]:
    """Newest first. A revision that the clone lacks is left out."""
    revisions = list(revisions)
    if all(one.startswith("^") for one in revisions):
        return []
    shape = ("-z", "--format=%H%x00%an%x00%at%x00%ct%x00%B", *_PLAIN, *_FILES)
    listed = ask(root, "log", *shape, *options, "--ignore-missing", "--stdin", "--", *paths, sent=revisions)
    fields = iter(listed.decode(errors="replace").split("\0"))
    commits: list[Commit] = []
    for field in filter(None, map(str.strip, fields)):
        if field.startswith(":"):
            _, mode, before, after, status = field.split()
            path = [next(fields) for _ in range(2 if status[0] in "RC" else 1)][-1]
            if mode != "160000":
                commits[-1].files[path] = (before if before.strip("0") else "", after if after.strip("0") else "")
        else:
            author, authored, committed, message = (next(fields) for _ in range(4))
            subject = message.strip().partition("\n")[0][:MAX_TITLE]
            named = packages_named(message)
            commits.append(Commit(field, subject, author, int(authored or 0), int(committed or 0), named, {}))
    return commits


def changes(root: Path, commit: Commit, paths: Iterable[str]) -> list[Change]:
    paths = list(paths)
    blobs = small_blobs(root, {blob for path in paths for blob in commit.files[path] if blob})
    found = []
    for path in paths:
        before, after = commit.files[path]
        found.append(lines.change_of(path, after, blobs.get(before, b""), blobs.get(after, b"")))
    return found


def small_blobs(root: Path, ids: set[str]) -> dict[str, bytes]:
    sizes = ask(root, "cat-file", "--batch-check=%(objectname) %(objectsize)", sent=ids).decode().split()
    pairs = zip(sizes[::2], sizes[1::2], strict=True)
    small = [id for id, size in pairs if size.isdecimal() and int(size) <= lines.MOST_BYTES]
    return {id: content or b"" for id, content in zip(small, branches.read_blobs(root, small), strict=True)}


def stamp(repository: Repository) -> list[int]:
    """Changes with each commit, fetch and push, and costs no git call."""
    shared = repository.common_dir
    places = [shared / name for name in ("packed-refs", "reftable", "logs/HEAD", "refs/heads", "refs/remotes/origin")]
    found = []
    for place in (*places, *shared.glob("worktrees/*/logs/HEAD"), *shared.glob("refs/*/**/")):
        with suppress(OSError):
            status = place.stat()
            found += [status.st_mtime_ns, status.st_size]
    return found


def shallow_ends(repository: Repository) -> set[str]:
    listed = repository.common_dir / "shallow"
    return set(listed.read_text().split()) if listed.exists() else set()


def survey(
    repository: Repository, cursor: Cursor, since: float | None, builds: Mapping[int, tuple[str, str]]
) -> tuple[list[Commit], list[str]]:
    """The commits after `cursor` that may belong to a package, oldest first, and the branches' tips.

    `since` is when the project's first claim began, and `builds` gives the base and the head of each.
    """
    root = repository.worktree
    tips = sorted({tip for tip in branches.tips(root).values() if not tip.startswith("refs/")})
    new = [*tips, *(f"^{tip}" for tip in cursor.tips)]
    found = log(root, new, "--fixed-strings", "--regexp-ignore-case", f"--grep={TRAILER}")
    made: dict[str, dict[str, str]] = {}
    if since is not None:
        found += log(root, new, "--no-merges", f"--max-age={int(since)}", f"--max-count={MOST_COMMITS}")
        made = _made_here(repository, max(since, cursor.at)) if tips else {}
        found += log(root, made, "--no-walk")
    for build, (base, head) in builds.items():
        for commit in log(root, [head, f"^{base}"], "--first-parent", "--no-merges", f"--max-count={MOST_COMMITS}"):
            commit.build = build
            found.append(commit)
    ends = shallow_ends(repository)  # such a commit seems to have written every file
    commits = {commit.id: commit for commit in found if commit.id not in ends}
    seconds = {id: commit.committed_at for id, commit in commits.items()}
    for id in made.keys() & commits.keys():
        commit = commits[id]
        commit.made_here, commit.worktree, commit.branch = True, made[id]["worktree"], made[id]["branch"]
        commit.committed_at = _exact_time(repository, commit)
    # Within one second, work comes before the squash of it that was fetched.
    oldest_first = list(commits.values())[::-1]
    oldest_first.sort(key=lambda one: (seconds[one.id], not (one.made_here or one.build), one.committed_at))
    return oldest_first, tips


def reachable(root: Path, starts: Iterable[str], ends: Iterable[str]) -> list[str]:
    """From `starts` and not from `ends`, leaving out what the clone lacks."""
    revisions = [*starts, *(f"^{end}" for end in ends)]
    return ask(root, "rev-list", "--ignore-missing", "--stdin", sent=revisions).decode().split()


def _made_here(repository: Repository, since: float) -> dict[str, dict[str, str]]:
    """The reflogs tell a commit from a fetched one, say where it was made, and outlive its branch."""
    worktrees = {"main-worktree/HEAD": str(repository.main_worktree)}
    for pointer in repository.common_dir.glob("worktrees/*/gitdir"):
        with suppress(OSError):
            folder = (pointer.parent / pointer.read_text().strip()).resolve().parent
            worktrees[f"worktrees/{pointer.parent.name}/HEAD"] = str(folder)
    options = ("--walk-reflogs", "--date=unix", "--format=%H %gD %gs", f"--max-count={MOST_COMMITS}", *_PLAIN)
    listed = ask(repository.worktree, "log", *options, "--ignore-missing", "--branches", "--stdin", sent=worktrees)
    made: dict[str, dict[str, str]] = {}
    for id, ref, at, action in re.findall(r"(?m)^(\w+) (\S+)@\{(\d+)\} (.*)", listed.decode(errors="replace")):
        if int(at) >= int(since) and _MADE.match(action):
            place = {"worktree": worktrees[ref]} if ref in worktrees else {"branch": ref.removeprefix("refs/heads/")}
            made.setdefault(id, {"worktree": "", "branch": ""}).update(place)
    return made


def _exact_time(repository: Repository, commit: Commit) -> float:
    """Git keeps whole seconds, and an agent can commit, finish and claim again within one. The object's file knows."""
    with suppress(OSError):
        written = (repository.common_dir / "objects" / commit.id[:2] / commit.id[2:]).stat().st_mtime
        if -1 < written - commit.committed_at < 2:
            return written
    return commit.committed_at
