"""A temporary checkout of one commit, in which the branch's commands run. The user's own is only read."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from gates_app.replay import shell
from gates_app.verdicts import Confine, unconfined
from throughline_site.core import config
from throughline_site.core.branches import git, git_bytes
from throughline_site.core.refusals import Invalid

Edits = Mapping[str, bytes | None]  # None removes the file
UNEDITED: Edits = {}
PROGRAM_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")
_NOT_SWEPT = {".git", "node_modules", ".venv", "venv", ".tox", ".nox"}
_OF_THE_CALLER = ("THROUGHLINE_", "PYTEST_", "NODE_TEST_", "GATE_", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class SetupFailed(Exception):
    pass


def redirect_imports(root: Path, folder: Path, tools: Path, env: Mapping[str, str]) -> str:
    """The PYTHONPATH with which an editable install of `root` imports from `folder` instead."""
    listed = git(root, "worktree", "list", "--porcelain").split("\n")
    origins = {line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")} | {str(root)}
    shutil.copytree(Path(__file__).with_name("injected"), tools, dirs_exist_ok=True)
    places = {"checkout": str(folder), "origins": sorted(origins - {str(folder)}, key=len, reverse=True)}
    (tools / "places.json").write_text(json.dumps(places))
    return os.pathsep.join(filter(None, [str(tools), env.get("PYTHONPATH")]))


class Checkout:
    def __init__(
        self,
        root: Path,
        commit: str,
        setup: str = "",
        confine: Confine = unconfined,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.root, self.commit, self.confine = root.resolve(), commit, confine
        self.setup = "" if setup.strip() in ("true", ":") else setup.strip()
        self._temporary = TemporaryDirectory(prefix="throughline-gate-", ignore_cleanup_errors=True)
        self.area = Path(self._temporary.name).resolve()
        self.folder, self.tools = self.area / "code", self.area / "tools"
        inherited = os.environ if env is None else env
        self.env = {name: value for name, value in inherited.items() if not name.startswith(_OF_THE_CALLER)}

    def __enter__(self) -> "Checkout":
        try:
            self._populate()
            self._isolate()
        except BaseException:
            self._temporary.cleanup()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._temporary.cleanup()

    def run(self, command: str, variables: Mapping[str, str] = {}, seconds: float | None = None) -> shell.Ended:
        limit = min(config.gate_seconds(), seconds or config.gate_seconds())
        return shell.run(
            self.confine(["sh", "-c", command], [self.area]), self.folder, {**self.env, **variables}, limit
        )

    def install(self) -> None:
        if self.setup and (ended := self.run(self.setup)).status != 0:
            raise SetupFailed(f"`{self.setup}` {ended.summary} on {self.commit[:10]}:\n{ended.tail}")

    def files(self) -> set[str]:
        found = set()
        for folder, inner, names in os.walk(self.folder):
            inner[:] = [name for name in inner if name not in _NOT_SWEPT]
            if "CACHEDIR.TAG" not in names or folder == str(self.folder):
                found |= {f"{folder}/{name}"[len(str(self.folder)) + 1 :] for name in names}
            else:
                inner.clear()
        return found

    @contextlib.contextmanager
    def edited(self, edits: Edits, *, keep_new_files: bool = False) -> Iterator[None]:
        """Afterwards the edits are undone, and what a run left is swept away, so that it cannot sway the next."""
        before = self.files()
        saved = {path: self.read(path) for path in edits}
        self._write(edits)
        try:
            yield
        finally:
            self._write({} if keep_new_files else dict.fromkeys(self.files() - before))
            self._write(saved)

    def read(self, path: str) -> bytes | None:
        file = self.folder / path
        return file.read_bytes() if file.is_file() and file.resolve().is_relative_to(self.area) else None

    def _write(self, edits: Edits) -> None:
        for path, content in sorted(edits.items(), key=lambda edit: edit[1] is not None):
            file = self.folder / path
            # We are not confined, so a link that the branch made must never lead us out.
            if not file.parent.resolve().is_relative_to(self.folder):
                raise Invalid(f"{path} lies behind a link that leaves the checkout; remove the link.")
            if file.is_dir() and not file.is_symlink():
                shutil.rmtree(file)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                file.unlink()
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                file.chmod(0o755 if content.startswith(b"#!") else 0o644)
            else:
                # An empty folder would still import, as a namespace package.
                with contextlib.suppress(OSError):
                    os.removedirs(file.parent)

    def _populate(self) -> None:
        """A repository of its own that borrows objects. Git is never run in it once the branch's code has been."""
        common = self.root / git(self.root, "rev-parse", "--git-common-dir")
        hashes = "sha256" if len(git(self.root, "rev-parse", self.commit)) == 64 else "sha1"
        git(self.area, "init", "-q", "--template=", f"--object-format={hashes}", "code")
        own = self.folder / ".git"
        (own / "objects/info/alternates").write_text(f"{common / 'objects'}\n")
        if (common / "shallow").is_file():
            shutil.copyfile(common / "shallow", own / "shallow")
        # Some projects take their version from a tag.
        tags = git_bytes(self.root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (own / "packed-refs").write_bytes(tags)
        commit = git(self.root, "rev-parse", self.commit)
        git(self.folder, "-c", "core.hooksPath=/dev/null", "checkout", "-q", "--detach", commit)

    def _isolate(self) -> None:
        paths = redirect_imports(self.root, self.folder, self.tools, self.env)
        # Bytecode is keyed by size and whole seconds, which two versions of a file can share.
        self.env |= {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1", "CI": "true", "NO_COLOR": "1"}
        self.env["PWD"] = str(self.folder)
        if not self.setup:
            self._borrow_dependencies()
        own = [str(self.folder / name) for name in PROGRAM_FOLDERS]
        self.env["PATH"] = os.pathsep.join([*own, self.env.get("PATH", os.defpath)])

    def _borrow_dependencies(self) -> None:
        """Only without a setup command, which would write through the links into the user's own."""
        for name in (".venv", "venv"):
            if (self.root / name / "pyvenv.cfg").is_file() and not os.path.lexists(self.folder / name):
                (self.folder / name).symlink_to(self.root / name)
        for manifest in self.files():
            modules = Path(manifest).with_name("node_modules")
            is_wanted = Path(manifest).name == "package.json" and not os.path.lexists(self.folder / modules)
            if is_wanted and (self.root / modules).is_dir():
                self._link_modules(modules)

    def _link_modules(self, modules: Path) -> None:
        (self.folder / modules).mkdir()
        for entry in (self.root / modules).iterdir():
            target = entry.resolve()
            if entry.name.startswith("@") and entry.is_dir():
                self._link_modules(modules / entry.name)
            elif not entry.name.startswith((".cache", ".vite")):
                # A workspace's own package must be the replayed one.
                if target.is_relative_to(self.root) and "node_modules" not in target.relative_to(self.root).parts:
                    target = self.folder / target.relative_to(self.root)
                (self.folder / modules / entry.name).symlink_to(target)
