"""The things that we put into a JSON or TOML document. Each can add itself and take itself out."""

import re
import shlex
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

from throughline_site.core import config

Document = MutableMapping[str, Any]
OUR_SIGN = "THROUGHLINE_HOME"  # every command that we wire for this machine carries it


class Unusable(ValueError):
    """The file is not what its client expects, or holds something of the user's where ours would go."""


class UsersOwn(Unusable):
    """The user has their own version of the whole file, which is no fault."""


class Entry(Protocol):
    def add(self, document: Document) -> None: ...
    def remove(self, document: Document) -> None: ...


@contextmanager
def _container(document: Document, path: Sequence[str], kind: type[Any]) -> Iterator[Any]:
    """The list or table at `path`. It is made if something goes in, and dropped when its last item comes out."""
    key, *rest = path
    wanted = dict if rest else kind
    child = document.get(key, wanted())
    if not isinstance(child, wanted):
        raise Unusable(f"its `{key}` is not {'a list' if wanted is list else 'an object'}")
    was_filled = bool(child)
    if rest:
        with _container(child, rest, kind) as inner:
            yield inner
    else:
        yield child
    if child and key not in document:
        document[key] = child
    elif was_filled and not child:
        del document[key]


@dataclass
class Items:
    path: tuple[str, ...]
    values: Sequence[str]
    theirs: Sequence[str] = ()  # the user had these before we came

    def add(self, document: Document) -> None:
        with _container(document, self.path, list) as items:
            items += [value for value in self.values if value not in items]

    def remove(self, document: Document) -> None:
        with _container(document, self.path, list) as items:
            items[:] = [item for item in items if item not in self.values or item in self.theirs]


@dataclass
class SharedServer:
    """The entry that a team commits. Someone's own version of it is left as it is."""

    name: str
    definition: dict[str, Any]

    def add(self, document: Document) -> None:
        with _container(document, ["mcpServers"], dict) as servers:
            servers.setdefault(self.name, self.definition)

    def remove(self, document: Document) -> None:
        with _container(document, ["mcpServers"], dict) as servers:
            if servers.get(self.name) == self.definition:
                del servers[self.name]


@dataclass
class Server:
    """This machine's entry, under the first of `names` that is free or ours. Keys that the user added stay."""

    path: tuple[str, ...]
    names: Sequence[str]
    definition: dict[str, Any]

    def add(self, document: Document) -> None:
        with _container(document, self.path, dict) as servers:
            free = [name for name in self.names if name not in servers]
            if ours := self._ours(servers):
                entry = servers[ours[0]]
                foreign = {name: value for name, value in entry["env"].items() if name not in config.SETTINGS}
                for key, value in (self.definition | {"env": self.definition["env"] | foreign}).items():
                    if entry.get(key) != value:
                        entry[key] = value
            elif free:
                servers[free[0]] = self.definition
            else:
                raise Unusable(f"it already has another MCP server named {self.names[0]}, which must go first")

    def remove(self, document: Document) -> None:
        with _container(document, self.path, dict) as servers:
            for name in self._ours(servers):
                del servers[name]

    def _ours(self, servers: Document) -> list[str]:
        def is_ours(entry: Any) -> bool:
            match entry:
                case {"env": dict(environment), "args": list(arguments)}:
                    return OUR_SIGN in environment and _from_mcp(arguments) == _from_mcp(self.definition["args"])
            return False

        return [name for name in self.names if is_ours(servers.get(name))]


def _from_mcp(arguments: list[str]) -> list[str]:
    """The arguments that say which project and role, without those that say which installation."""
    return arguments[arguments.index("mcp") :] if "mcp" in arguments else []


@dataclass
class Hook:
    event: str
    name: str
    command: str
    matcher: str = ""

    def add(self, document: Document) -> None:
        with _container(document, ["hooks", self.event], list) as groups:
            ours = [hook for group in groups for hook in self._ours(group)]
            for hook in ours:
                hook["command"] = self.command
            if not ours:
                tools = {"matcher": self.matcher} if self.matcher else {}
                groups.append({**tools, "hooks": [{"type": "command", "command": self.command}]})

    def remove(self, document: Document) -> None:
        with _container(document, ["hooks", self.event], list) as groups:
            for group in list(groups):
                if ours := self._ours(group):
                    group["hooks"] = [hook for hook in group["hooks"] if hook not in ours]
                    if not group["hooks"]:
                        groups.remove(group)

    def _ours(self, group: Any) -> list[dict[str, Any]]:
        hooks = group.get("hooks") if isinstance(group, dict) else None
        commands = (
            [(hook, str(hook.get("command"))) for hook in hooks if isinstance(hook, dict)]
            if isinstance(hooks, list)
            else []
        )
        return [hook for hook, command in commands if f"{OUR_SIGN}=" in command and command.endswith(f" {self.name}")]


@dataclass
class StatusLine:
    """Goes in front of the user's own status line, whose command becomes our one argument."""

    command: str

    def add(self, document: Document) -> None:
        with _container(document, ["statusLine"], dict) as line:
            theirs = self._theirs(line)
            line.update(type="command", command=f"{self.command} {shlex.quote(theirs)}" if theirs else self.command)

    def remove(self, document: Document) -> None:
        with _container(document, ["statusLine"], dict) as line:
            if theirs := self._theirs(line):
                line["command"] = theirs
            elif line.get("command"):
                line.clear()

    def _theirs(self, line: Document) -> str:
        command, name = str(line.get("command") or ""), self.command.rpartition(" ")[2]
        if not re.match(rf"(?s).*{OUR_SIGN}=.* hook {name}( |$)", command):
            return command
        words = shlex.split(command)
        return "".join(words[words.index(name) + 1 :])


class RepositoryMarker:
    """Shares its file and its keys with the cahenesy/throughline plugin. The version only ever goes up."""

    def add(self, document: Document) -> None:
        if not document:
            document.update(schema=1, written_by="throughline", repo_steps_applied=["gitignore"])
        if config.is_outdated(document.get("plugin_version_applied")):
            document.update(
                plugin_version_applied=config.VERSION, applied_at=datetime.now(UTC).isoformat(timespec="seconds")
            )

    def remove(self, document: Document) -> None:
        if document.get("written_by") == "throughline":
            document.clear()
