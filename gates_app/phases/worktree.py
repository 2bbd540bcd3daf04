"""The design documents of a worktree, set against the integration branch."""

import os
from collections.abc import Collection
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from decisions_app.documents import layout
from decisions_app.documents.findings import Finding
from packages_app.designs.library import Library
from packages_app.designs.lint import lint
from throughline_site.core import branches, config
from throughline_site.core.git import find_repository
from throughline_site.core.refusals import Invalid, NotFound, WrongState


class Worktree:
    def __init__(self, folder: Path) -> None:
        if (repository := find_repository(folder.resolve())) is None:
            raise NotFound(f"{folder} is in no git repository; run `throughline bootstrap` to start one.")
        self.root, self._identity = repository.worktree, repository.identity
        self.offline = branches.fetch(self.root)
        self.integration = branches.integration(self.root, own=True)
        self.fork_point = self.git("merge-base", "HEAD", self.integration.commit)
        self._adr_folder = layout.named_adr_folder(self.read(layout.ADR_POINTER) or b"")

    @cached_property
    def library(self) -> Library:
        return Library.in_folder(self.root)

    @cached_property
    def merged(self) -> Library:
        return Library.at_commit(self.root, self.integration.commit)

    @cached_property
    def forked(self) -> Library:
        """As they were where this worktree left the integration branch."""
        return Library.at_commit(self.root, self.fork_point)

    def git(self, *arguments: str, seconds: float | None = None) -> str:
        return branches.git(self.root, *arguments, seconds=seconds)

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        if not file.is_file():
            return None
        if not file.resolve().is_relative_to(self.root):
            raise Invalid(f"{path} is a link that leaves the repository; put the file itself there.")
        return _same_line_ends(file.read_bytes())

    def paths_between(self, *commits: str) -> set[str]:
        """With one commit, between it and the tracked files."""
        return self._paths("diff", "--name-only", "--no-renames", "-z", *commits, "--")

    def touched_since(self, commit: str, kinds: Collection[layout.Kind]) -> list[str]:
        paths = self.paths_between(commit) | self._paths("ls-files", "--others", "--exclude-standard", "-z")
        return sorted(path for path in paths if self.kind_of(path) in kinds)

    def changed(self, kinds: Collection[layout.Kind]) -> dict[str, bytes | None]:
        """What was written here and is not merged yet; None for a removed file. Being behind is no change."""
        paths = self.touched_since(self.fork_point, kinds)
        documents = self._unlike_merged(paths)
        if links := [path for path in paths if (self.root / path).is_symlink()]:
            raise Invalid(f"{links[0]} is a link, and git would commit only that; put the file itself there.")
        return documents

    def refuse_if_committed_directly(self, kinds: Collection[layout.Kind]) -> None:
        """Explains an empty `changed`, where the integration branch has such documents that origin has not seen."""
        base = self.integration
        _, published = branches.tips_of(base.branch, branches.tips(self.root))
        if base.is_pushed or not published:
            return
        if paths := sorted(one for one in self.paths_between(published, base.commit) if self.kind_of(one) in kinds):
            raise WrongState(
                f"{paths[0]} is already committed on {base.branch}, which counts as approved; push {base.branch}, or "
                f"to have it reviewed, run `git reset --soft origin/{base.branch}` on {base.branch} and try again."
            )

    def outdated(self) -> dict[str, bytes | None]:
        """Documents that were merged after this worktree left the integration branch, and differ here: as merged."""
        paths = self.paths_between(self.fork_point, self.integration.commit)
        documents = sorted(path for path in paths if self.kind_of(path) in ("prd", "tdd", "adr"))
        return self._as_merged(list(self._unlike_merged(documents)))

    def unpublished_paths(self) -> set[str]:
        """Of every commit that a push would send: history keeps a file that a later commit removed."""
        base = self.integration.commit
        squashed = self.paths_between(self.fork_point, "HEAD") - self.paths_between(base, "HEAD")
        commits = "HEAD", "--not", base, "--remotes=origin"
        listing = "--format=", "--name-only", "--no-renames", "--no-show-signature", "-z"
        return self._paths("log", *listing, *commits, "--") - squashed

    def kind_of(self, path: str) -> layout.Kind | None:
        return layout.kind_of(path, self._adr_folder)

    def lint_errors(self, paths: Collection[str]) -> list[Finding]:
        """Those in `paths`, and new ones elsewhere: a repeated number may be reported in the older file."""
        findings = lint(self.library, self.forked.decisions, [one.path for one in self.forked.readings])
        errors = [finding for finding in findings if finding.severity == "error"]
        old = {(one.path, one.rule, one.message) for one in lint(self.forked)}
        return [one for one in errors if one.path in paths or (one.path, one.rule, one.message) not in old]

    def record_path(self, kind: str, key: bytes) -> Path:
        """A file of the home, where nothing that is committed or drafted can stand in for it."""
        name = sha256(os.fsencode(self._identity) + b"\0" + key).hexdigest()
        return config.private_folder(kind) / f"{name}.json"

    def _unlike_merged(self, paths: list[str]) -> dict[str, bytes | None]:
        if odd := [path for path in paths if not path.isprintable()]:
            raise Invalid(f"The name {odd[0]!a} is not printable text; rename the file.")
        return {path: ours for path, theirs in self._as_merged(paths).items() if (ours := self.read(path)) != theirs}

    def _as_merged(self, paths: list[str]) -> dict[str, bytes | None]:
        blobs = branches.read_blobs(self.root, (f"{self.integration.commit}:{path}" for path in paths))
        return {path: blob and _same_line_ends(blob) for path, blob in zip(paths, blobs, strict=True)}

    def _paths(self, *arguments: str) -> set[str]:
        return {os.fsdecode(path) for path in branches.git_bytes(self.root, *arguments).split(b"\0") if path}


def _same_line_ends(content: bytes) -> bytes:
    """A checkout may convert them."""
    return content.replace(b"\r\n", b"\n")
