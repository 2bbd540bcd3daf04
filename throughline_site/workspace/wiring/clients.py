"""What goes into which file, for git and for each client."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from sessions_app import session_signal
from throughline_site.core import config
from throughline_site.core.callers import Role
from throughline_site.core.git import Repository
from throughline_site.core.local import (
    AFTER_TOOL,
    HOOK_EVENTS,
    REPOSITORY_MARKER,
    STATUS_LINE,
    own_command,
)
from throughline_site.core.operations import all_operations
from throughline_site.workspace.playbooks import playbooks
from throughline_site.workspace.wiring.entries import (
    Entry,
    Hook,
    Items,
    RepositoryMarker,
    Server,
    SharedServer,
    StatusLine,
)
from throughline_site.workspace.wiring.files import Json, Lines, Scope, SettingsFile, Skill, Toml

SERVER, PLANNER = "throughline", "throughline-planner"
CLAUDE_LOCAL_SETTINGS = ".claude/settings.local.json"
# They are not operations, and only read or write documents in the working tree.
DOCUMENT_COMMANDS = ("lint", "adr new", "adr promote", "adr index", "design new")
# Codex answers to Edit and Write for apply_patch, and reads only through its shell.
_MATCHERS = {AFTER_TOOL: "Read|Edit|Write|NotebookEdit|Bash"}


@dataclass(frozen=True)
class Wiring:
    root: Path
    repository: Repository | None
    commands: Sequence[str]  # every command that there is
    docs_dir: Path
    already_there: Sequence[str] = ()  # files and rules that held our part before this machine's first `init`
    local_only: bool = False
    desktop: bool = False
    planner: bool = False
    format_on_edit: bool = False

    @property
    def claude_root(self) -> Path:
        """The folder that Claude Code knows all the worktrees by: with a bare repository, that."""
        return self.repository.identity if self.repository and self.repository.is_linked else self.root

    def files(self) -> Iterator[SettingsFile]:
        yield from self._git()
        if not self.local_only:
            shared = SharedServer(SERVER, {"command": "throughline", "args": ["mcp"]})
            yield SettingsFile(self.root / ".mcp.json", Scope.TEAM, "the MCP server, for the team", Json([shared]))
            yield SettingsFile(self.root / REPOSITORY_MARKER, Scope.TEAM, "the marker", Json([RepositoryMarker()]))
        yield from self._claude_code()
        yield from self._codex()
        yield from self._skills()
        if self.desktop:
            yield self._claude_desktop()

    def user_files(self) -> Iterator[SettingsFile]:
        """What `init --user` offers in every folder, registered or not: the signal, the status line and the skills."""
        server = Server(("mcpServers",), [SERVER], {"type": "stdio", **relay_definition()})
        allow = Items(("permissions", "allow"), [f"mcp__{SERVER}__{session_signal.TOOL}"])
        settings = Json([allow, StatusLine(hook_command(STATUS_LINE))])
        yield SettingsFile(config.claude_dir() / "settings.json", Scope.USER, "Claude Code's status line", settings)
        yield SettingsFile(config.claude_state_path(), Scope.USER, "Claude Code's MCP server", Json([server]))
        yield from self._codex()
        yield from self._skills()

    def _git(self) -> Iterator[SettingsFile]:
        docs = "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", self.docs_dir.as_posix()) + "/"
        if not self.local_only:
            yield SettingsFile(self.root / ".gitignore", Scope.TEAM, "ignores the generated files", Lines([docs]))
        if self.repository:
            exclude = self.repository.common_dir / "info/exclude"
            ours = Lines([docs, f"/{CLAUDE_LOCAL_SETTINGS}"])
            yield SettingsFile(exclude, Scope.USER, "ignores this machine's files", ours)

    def _claude_code(self) -> Iterator[SettingsFile]:
        # The local scope outranks .mcp.json, and holds in subfolders and linked worktrees.
        place = ("projects", self.claude_root.as_posix(), "mcpServers")
        servers = [Server(place, [SERVER], {"type": "stdio", **relay_definition()})]
        free, asked = self._commands_by_consent()
        tools = [name for name, operation in all_operations().items() if Role.AGENT in operation.tool_for]
        allow = [f"mcp__{SERVER}__{name}" for name in tools] + [f"Bash(throughline {words}:*)" for words in free]
        ask = [f"Read(/{config.home().as_posix()}/**)", *(f"Bash(throughline {words}:*)" for words in asked)]
        if self.planner:
            servers.append(Server(place, [PLANNER], {"type": "stdio", **relay_definition("--role", "human")}))
            ask.append(f"mcp__{PLANNER}")
        settings: list[Entry] = [
            *_hooks("session-start", "subagent-start", "prompt", AFTER_TOOL),
            Items(("permissions", "allow"), allow, self.already_there),
            Items(("permissions", "ask"), ask, self.already_there),
        ]
        purpose = "Claude Code's hooks and permissions"
        if self.claude_root != self.root:  # a bare repository's worktrees share no settings but the user's
            yield SettingsFile(config.claude_dir() / "settings.json", Scope.EVERY_PROJECT, purpose, Json(settings))
        else:
            settings += [Items(("enabledMcpjsonServers",), [SERVER], self.already_there)] * (not self.local_only)
            yield SettingsFile(self.root / CLAUDE_LOCAL_SETTINGS, Scope.CHECKOUT, purpose, Json(settings))
        yield SettingsFile(config.claude_state_path(), Scope.USER, "Claude Code's MCP server", Json(servers))

    def _codex(self) -> Iterator[SettingsFile]:
        # In the user's settings, because an untracked .codex/ is absent from linked worktrees. Not `required`,
        # which would stop Codex in every folder once Throughline is uninstalled; the relay is quick enough.
        home, everywhere = config.codex_home(), Scope.EVERY_PROJECT
        server = Server(("mcp_servers",), [SERVER], relay_definition())
        rules = [
            f'prefix_rule(pattern={json.dumps(["throughline", *words.split()])}, decision="{decision}")'
            for decision, commands in zip(("allow", "prompt"), self._commands_by_consent(), strict=True)
            for words in commands
        ]
        yield SettingsFile(home / "config.toml", everywhere, "Codex's MCP server", Toml(server))
        hooks = Json([*_hooks(*HOOK_EVENTS)])
        yield SettingsFile(home / "hooks.json", everywhere, "Codex's hooks", hooks, allows_mark=False)
        yield SettingsFile(
            home / "rules/throughline.rules", everywhere, "Codex's command rules", Lines(rules), allows_mark=False
        )

    def _skills(self) -> Iterator[SettingsFile]:
        # The user's, not the project's: bootstrap-project is wanted where there is no project yet,
        # and untracked files are absent from linked worktrees.
        for client, home in (("Claude Code", config.claude_dir()), ("Codex", config.codex_home())):
            for name, playbook in playbooks().items():
                path = home / "skills" / name / "SKILL.md"
                yield SettingsFile(path, Scope.EVERY_PROJECT, f"{client}'s skills", Skill(playbook))

    def _claude_desktop(self) -> SettingsFile:
        path = user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json"
        named = f"{SERVER}-{re.sub(r'[^A-Za-z0-9]+', '-', self.root.name)}"
        names = [SERVER, named, *(f"{named}-{number}" for number in range(2, 20))]
        server = Server(("mcpServers",), names, relay_definition("--project", str(self.root), "--role", "human"))
        return SettingsFile(path, Scope.USER, "Claude Desktop's MCP server, as a human", Json([server]))

    def _commands_by_consent(self) -> tuple[list[str], list[str]]:
        """Those that an agent may run unasked, and those that the person must agree to."""
        free = {
            operation.command
            for operation in all_operations().values()
            if operation.by is Role.AGENT and not operation.machine_wide
        } | {*DOCUMENT_COMMANDS}
        return [words for words in self.commands if words in free], [
            words for words in self.commands if words not in free
        ]


def relay_definition(*options: str) -> dict[str, Any]:
    program, *arguments = own_command()
    return {"command": program, "args": [*arguments, "mcp", *options], "env": _client_environment()}


def hook_command(name: str) -> str:
    variables = [f"{variable}={shlex.quote(value)}" for variable, value in _client_environment().items()]
    return " ".join([*variables, shlex.join([*own_command(), "hook", name])])


def _hooks(*names: str) -> list[Hook]:
    return [Hook(HOOK_EVENTS[name], name, hook_command(name), _MATCHERS.get(name, "")) for name in names]


def _client_environment() -> dict[str, str]:
    """Without what belongs to one project, since Codex has one entry for all of them."""
    return {name: value for name, value in config.pinned_environment().items() if name != "THROUGHLINE_DOCS_DIR"}
