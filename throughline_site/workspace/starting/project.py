"""One run of bootstrap: `prepare` comes before the clients are wired, and `finish` after."""

import json
import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from decisions_app.documents import layout
from gates_app.languages import LANGUAGES, Job
from gates_app.toolchains import Toolchain, detect_languages
from throughline_site.core import branches, config
from throughline_site.core.files import read_json_object, write_atomically
from throughline_site.core.git import find_repository
from throughline_site.core.local import REPOSITORY_MARKER, LocalState
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.design.authoring import write_index
from throughline_site.workspace.starting import scaffold, tools
from throughline_site.workspace.wiring.clients import SERVER

UNKNOWN = "unknown"
_NOT_CODE = {"readme", "license", "licence", "agents", "claude", "throughline"}


@dataclass
class Outcome:
    already_bootstrapped: bool
    version: str
    language: str = UNKNOWN
    package_manager: str | None = None
    tools: dict[Job, str] = field(default_factory=dict)
    missing: dict[Job, str] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)
    commit: str | None = None
    notes: list[str] = field(default_factory=list)


class ProjectStart:
    def __init__(self, root: Path, language: str | None) -> None:
        self.root = root
        marker = read_json_object(root / REPOSITORY_MARKER)
        self.already = bool(marker.get("language"))  # the marker that `init` writes names none
        self._recorded = str(marker.get("language"))
        detected = detect_languages(root)
        known = [self._recorded] if self._recorded in LANGUAGES else detected
        self.language = language or next(iter(known), "")
        self._is_bare = not detected and not any(map(_may_be_code, root.iterdir()))
        self.is_empty = self._is_bare and not self.already
        version = str(marker.get("plugin_version_applied", UNKNOWN)) if self.already else config.VERSION
        self._outcome = Outcome(self.already, version)
        self._steps = ["scaffold", "gitignore"]
        self._not_ours: set[str] = set()
        if others := [name for name in detected if name != self.language]:
            self._outcome.notes.append(f"Also found: {', '.join(others)}. --language chooses among them.")

    def missing(self) -> dict[Job, str]:
        return Toolchain(self.root, self.language).missing() if self.language else {}

    def prepare(self, *, add_tools: bool) -> None:
        root, outcome = self.root, self._outcome
        if add_tools and not self.language:
            raise Invalid(
                f"Nothing in {root} shows its language; pass --language with one of {', '.join(LANGUAGES)}, "
                "or --no-add-tools."
            )
        documents = scaffold.documents(root)
        scaffold.check_writable(root, [*documents, branches.SETTINGS_FILE, ".gitignore", str(REPOSITORY_MARKER)])
        before = set(root.iterdir())
        try:
            if find_repository(root) is None:
                branches.git(root, "init", "--quiet", "--initial-branch=main")
                self._steps.append("git_init")
                outcome.notes.append("Started git on main.")
            self._not_ours = self._uncommitted() - self._from_init() if self.is_empty else set()
            if add_tools:
                self._add_tools()
        except (Invalid, KeyboardInterrupt):
            # Half a start would pass for an existing project, and the next run would not finish it.
            for path in set(root.iterdir()) - before if self._is_bare else ():
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            raise
        self._survey()
        ignored = [scaffold.BUILD_LOGS, *(tools.IGNORED.get(self.language, ()) if add_tools else ())]
        outcome.written += scaffold.write_missing(root, documents | scaffold.settings(self._branch(), outcome.checks))
        if layout.ADR_INDEX in outcome.written:
            with suppress(Invalid):  # an ADR is unreadable, which lint reports
                write_index(root)
        outcome.written += scaffold.add_lines(root, ".gitignore", ignored)

    def finish(self, local: LocalState) -> Outcome:
        outcome, now = self._outcome, datetime.now(UTC).isoformat(timespec="seconds")
        if not self.already:
            self._write_marker(now)
        marker = local.marker()
        if outcome.added or "local_steps_completed" not in marker:
            steps = ["deps_installed"] if outcome.added else []
            local.save_marker(marker | {"local_steps_completed": steps, "updated_at": now})
        if self.is_empty:
            self._commit()
        elif outcome.written:
            outcome.notes.append("Nothing was committed: look the changes over, and commit them.")
        return outcome

    def _add_tools(self) -> None:
        outcome = self._outcome
        if self._is_bare:
            outcome.written += tools.start_project(self.root, self.language)
        missing = self.missing()
        outcome.added = list(dict.fromkeys(missing.values()))
        if outcome.added:
            compiler = ["typescript"] * (self._is_bare and self.language == "typescript")
            outcome.written += tools.install(Toolchain(self.root, self.language), outcome.added + compiler)
        self._steps += ["linter_config"] * ("linter" in missing)
        self._steps += ["test_framework_config"] * ("test framework" in missing)
        if self._is_bare:
            test = Toolchain(self.root, self.language).checks()["test"]
            tools.run(self.root, shlex.split(test))
            outcome.notes.append(f"The first test passes: {test}")

    def _survey(self) -> None:
        outcome = self._outcome
        outcome.language = self._recorded if self.already else self.language or UNKNOWN
        if self.language:
            chain = Toolchain(self.root, self.language)
            outcome.tools = {job: tool.name for job, tool in chain.tools.items()}
            outcome.package_manager = chain.package_manager
            outcome.missing, outcome.checks = chain.missing(), chain.checks()
        elif not self.already:
            outcome.notes.append(f"No language was recognised: name your checks in {branches.SETTINGS_FILE}.")

    def _branch(self) -> str:
        default = branches.default_branch(branches.tips(self.root))
        return config.integration_branch() or default or branches.git(self.root, "branch", "--show-current") or "main"

    def _write_marker(self, now: str) -> None:
        # Without init's `written_by`, so that `init --undo` leaves it with the documents that it speaks for.
        marker = {
            "schema": 1,
            "plugin_version_applied": config.VERSION,
            "language": self._outcome.language,
            "repo_steps_applied": self._steps,
            "applied_at": now,
        }
        write_atomically(self.root / REPOSITORY_MARKER, json.dumps(marker, indent=2).encode() + b"\n")
        self._outcome.written.append(REPOSITORY_MARKER.as_posix())

    def _from_init(self) -> set[str]:
        """Not an .mcp.json that holds other servers too, since their entries often hold keys."""
        settings = read_json_object(self.root / ".mcp.json")
        servers = settings.get("mcpServers")
        is_ours = len(settings) == 1 and isinstance(servers, dict) and list(servers) == [SERVER]
        return {".gitignore", REPOSITORY_MARKER.as_posix(), *[".mcp.json"] * is_ours}

    def _uncommitted(self) -> set[str]:
        listed = branches.git_bytes(self.root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
        listed += branches.git_bytes(self.root, "diff", "--cached", "--name-only", "--no-renames", "-z")
        return {os.fsdecode(name) for name in listed.split(b"\0") if name}

    def _commit(self) -> None:
        """Only what this run made: a file that was lying there may be a secret."""
        paths = sorted(self._uncommitted() - self._not_ours)
        try:
            if paths:
                branches.git(self.root, "add", "--", *paths)
                branches.git(self.root, "commit", "--quiet", "-m", "Bootstrap the project", "--", *paths)
                self._outcome.commit = branches.git(self.root, "rev-parse", "--short", "HEAD")
                self._outcome.notes.append(f"Committed as {self._outcome.commit}.")
        except branches.GitFailed as failure:
            self._outcome.notes.append(f"Not committed, since {failure}. Mend that, then run `git commit`.")


def _may_be_code(path: Path) -> bool:
    stem = path.name.lower().partition(".")[0]  # empty for a dotfile
    return bool(stem) and stem not in ({"docs"} if path.is_dir() else _NOT_CODE)
