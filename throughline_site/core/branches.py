"""Running git, and finding the integration branch with the settings that it holds."""

import os
import re
import subprocess
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from throughline_site.core import config, team
from throughline_site.core.git import find_repository
from throughline_site.core.refusals import Invalid

SETTINGS_FILE = "throughline.toml"
CHECKS, ROLES = ("setup", "test", "typecheck", "lint"), ("author", "verifier", "reviewer")
FETCH_SECONDS = 20
OLDEST_GIT = (2, 30)  # for rev-parse --end-of-options
_MISNAMED = ("Throughline.toml", "ThroughLine.toml", "THROUGHLINE.toml", "throughline.TOML", ".throughline.toml")
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/origin/"
# A git hook sets these, and they would point every call at that hook's repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Settings(msgspec.Struct):
    integration_branch: str = ""
    checks: dict[str, str] = {}
    agents: dict[str, str] = {}
    require_gates: bool = False
    norms: list[str] = []


class Integration(NamedTuple):
    branch: str
    commit: str
    settings: Settings
    is_pushed: bool = False


class BadSettings(Invalid):
    pass


class GitFailed(Invalid):
    pass


def git_bytes(
    folder: Path,
    *arguments: str,
    sent: bytes = b"",
    seconds: float | None = None,
    variables: Mapping[str, str] | None = None,
) -> bytes:
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | {"GIT_TERMINAL_PROMPT": "0"}
    env |= variables or {}
    command = ["git", "--literal-pathspecs", *arguments]
    name = next(word for word in arguments if re.fullmatch(r"[a-z][a-z-]*", word))
    try:
        done = subprocess.run(command, cwd=folder, env=env, input=sent, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {name} did not finish in {seconds} seconds.") from None
    except FileNotFoundError as error:
        if error.filename == "git":
            raise GitFailed(unfit_git()) from None
        raise
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().split("\n")
        said = next((line.strip() for line in lines if line.startswith(("fatal:", "error:", " !"))), lines[0])
        failure = f"git {name} failed in {folder}: {said or f'exit status {done.returncode}'}"
        raise GitFailed(f"{failure}. {unfit_git()}" if said and unfit_git() else failure)
    return done.stdout


@cache
def git_version() -> tuple[int, ...]:
    """Empty if there is no git."""
    with suppress(OSError):
        if found := re.search(rb"([0-9]+)\.([0-9]+)", subprocess.run(["git", "version"], capture_output=True).stdout):
            return int(found[1]), int(found[2])
    return ()


def unfit_git() -> str:
    """Why this machine's git will not do. An old one says only that it does not know an option."""
    if (version := git_version()) >= OLDEST_GIT:
        return ""
    have, need = (".".join(map(str, one)) for one in (version, OLDEST_GIT))
    return f"{f'This is git {have}' if version else 'git is not on PATH'}; install git {need} or later."


def git(folder: Path, *arguments: str, seconds: float | None = None) -> str:
    return git_bytes(folder, *arguments, seconds=seconds).decode(errors="replace").rstrip("\n")


def read_blobs(folder: Path, names: Iterable[str]) -> list[bytes | None]:
    """Each object, named by id or as COMMIT:PATH, in one call. None for one that the clone lacks."""
    if not (names := list(names)):
        return []
    output = git_bytes(folder, "cat-file", "--batch", sent="".join(f"{name}\n" for name in names).encode())
    blobs: list[bytes | None] = []
    position = 0
    for _ in names:
        end = output.index(b"\n", position)
        *_, kind, size = output[position:end].split()
        position = end + 1
        blobs.append(output[position : position + int(size)] if kind == b"blob" and size.isdigit() else None)
        position += int(size) + 1 if size.isdigit() else 0
    return blobs


def last_commit(folder: Path, start: str, path: str, *options: str) -> str:
    return git(folder, "log", "-1", "--format=%H", "--no-show-signature", "--no-patch", *options, start, "--", path)


def has_origin(folder: Path) -> bool:
    repository = find_repository(folder)
    return repository is not None and b'[remote "origin"]' in (repository.common_dir / "config").read_bytes()


def fetch(folder: Path, branch: str = "") -> str:
    """Says why, if origin could not be reached. A repository without an origin has nothing to fetch.

    What nobody asked for takes one `branch`, since fetching a person's own would defeat their --force-with-lease.
    """
    only = [f"+{_LOCAL}{branch}:{_REMOTE}{branch}"] * bool(branch)
    try:
        if has_origin(folder):
            options = "--quiet", "--no-tags", "--no-write-fetch-head"
            git(folder, "fetch", *options, "origin", *only, seconds=FETCH_SECONDS)
    except GitFailed as failure:
        return str(failure)
    return ""


def tips(folder: Path) -> dict[str, str]:
    """The commit of each local and fetched branch. origin's HEAD gives the name of its default branch instead."""
    listed = git(folder, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", _LOCAL, _REMOTE)
    return {ref: target or commit for ref, commit, target in (line.split(" ") for line in listed.split("\n") if line)}


def refs_stamp(folder: Path, branch: str) -> list[int]:
    """Changes whenever a branch moves, and costs no git call: git renames a lock file into these places."""
    if (repository := find_repository(folder)) is None:
        return []
    folders = (f"refs/{side}/{within}" for side in ("heads", "remotes/origin") for within in ("", Path(branch).parent))
    stamp = []
    for name in ("packed-refs", "reftable", *folders):
        with suppress(OSError):
            stamp.append((repository.common_dir / name).stat().st_mtime_ns)
    return stamp


def default_branch(known: Mapping[str, str]) -> str:
    origins = known.get(f"{_REMOTE}HEAD", "").removeprefix(_REMOTE)
    return next((name for name in (origins, "main", "master") if any(tips_of(name, known))), "")


def tips_of(branch: str, known: Mapping[str, str]) -> tuple[str, str]:
    return known.get(_LOCAL + branch, ""), known.get(_REMOTE + branch, "")


def integration(folder: Path, known: Mapping[str, str] | None = None, *, own: bool = False) -> Integration:
    """The default branch may name another. No other branch has a say, since it may be the one being judged.

    `own` is for a person's work in their clone, where an unpushed commit counts even in a team.
    """
    known = tips(folder) if known is None else known
    branch = config.integration_branch() or default_branch(known)
    found = _at(folder, branch, known, own)
    named = found.settings.integration_branch
    return _at(folder, named, known, own) if named and named != branch and not config.integration_branch() else found


def _at(folder: Path, branch: str, known: Mapping[str, str], own: bool) -> Integration:
    local, remote = tips_of(branch, known)
    if not (local or remote):
        raise Invalid(
            f"{folder} has no branch {branch or 'main or master'} with a commit; "
            "make one, or set THROUGHLINE_INTEGRATION_BRANCH."
        )
    # A merge made here counts before it is pushed, unless origin has moved on too, or a team shares it.
    may_be_ahead = local not in ("", remote) and (own or not team.services())
    is_ahead = not remote or (may_be_ahead and git(folder, "rev-list", "-1", remote, f"^{local}") == "")
    commit = local if is_ahead else remote
    return Integration(branch, commit, settings_at(folder, commit, f"on {branch}"), commit == remote)


def settings_at(folder: Path, commit: str, where: str) -> Settings:
    content, *others = read_blobs(folder, [f"{commit}:{name}" for name in (SETTINGS_FILE, *_MISNAMED)])
    for name, other in zip(_MISNAMED, others, strict=True):
        if other and content is None:
            raise BadSettings(f"{name} {where} is not read under that name; rename it to {SETTINGS_FILE}.")
    try:
        stated = tomllib.loads((content or b"").decode("utf-8-sig"))
        _refuse_unknown(stated, Settings.__struct_fields__)
        for table, known in (("checks", CHECKS), ("agents", ROLES)):
            if isinstance(stated.get(table), dict):
                _refuse_unknown(stated[table], known, f" under [{table}]")
        return msgspec.convert(stated, Settings)
    except (ValueError, RecursionError) as error:
        cause = "it is not UTF-8; save it as that" if isinstance(error, UnicodeError) else error
        raise BadSettings(f"{SETTINGS_FILE} {where} cannot be used: {cause}.") from None


def _refuse_unknown(stated: Mapping[str, Any], known: tuple[str, ...], place: str = "") -> None:
    """A misspelt `require_gates` would otherwise leave the gates off, unseen."""
    for key in stated:
        if key not in known:
            from difflib import get_close_matches

            if key in Settings.__struct_fields__:
                raise ValueError(f"{key!r} is{place}; move it above the first table")
            meant = get_close_matches(key.lower(), known, n=1) or known
            raise ValueError(f"{key!r} is no setting{place}; write {' or '.join(meant)}")
