"""The formats of settings files. Each turns a file's text into its text with our part, or without."""

import json
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

import tomlkit

from throughline_site.workspace.playbooks import Playbook
from throughline_site.workspace.wiring import json_text
from throughline_site.workspace.wiring.entries import Document, Entry, Server, Unusable, UsersOwn


class Scope(Enum):
    TEAM = auto()  # in the repository, to be committed
    CHECKOUT = auto()  # in the repository, for this machine, never committed
    USER = auto()  # outside it, with an entry for each project
    EVERY_PROJECT = auto()  # outside it, with one entry for all projects


class Format(Protocol):
    def edit(self, text: str, *, add: bool) -> str: ...


@dataclass
class SettingsFile:
    path: Path
    scope: Scope
    purpose: str
    format: Format
    allows_mark: bool = True  # whether its client reads it with a byte order mark


def _apply(entries: Sequence[Entry], document: Document, *, add: bool) -> None:
    for entry in entries:
        (entry.add if add else entry.remove)(document)


@dataclass
class Json:
    entries: Sequence[Entry]

    def edit(self, text: str, *, add: bool) -> str:
        before, document = json.loads(text.strip() or "{}"), json.loads(text.strip() or "{}")
        if not isinstance(document, dict):
            raise Unusable("it does not hold a JSON object")
        _apply(self.entries, document, add=add)
        if document == before:
            return text
        return json_text.rewrite(text, document) if document else ""


@dataclass
class Toml:
    server: Server

    def edit(self, text: str, *, add: bool) -> str:
        wanted, document = tomllib.loads(text), tomlkit.parse(text)
        _apply([self.server], wanted, add=add)
        if wanted == tomllib.loads(text):
            return text
        _apply([self.server], document, add=add)
        # tomlkit misplaces a table among dotted keys, and drops the comments that follow one that it removes.
        for edited in (self._as_lines(text, add=add), document.as_string()):
            with suppress(tomllib.TOMLDecodeError):
                if tomllib.loads(edited) == wanted:
                    return edited
        raise Unusable("its layout cannot be edited safely")

    def _as_lines(self, text: str, *, add: bool) -> str:
        (table,), name = self.server.path, self.server.names[0]
        if add:
            ours = tomlkit.dumps({table: {name: self.server.definition}})
            return f"{text}\n{ours}" if text else ours
        return re.sub(rf"(?m)\n?^\[{table}\.{name}(\.\w+)?\]\n([^#\[\n].*\n)*", "", text)


@dataclass
class Skill:
    """A whole file, which is ours for as long as it carries our sign."""

    playbook: Playbook
    SIGN = "# Written by `throughline init`. Delete this line to keep your own edits."

    def edit(self, text: str, *, add: bool) -> str:
        if text.strip() and self.SIGN not in text:
            raise UsersOwn("it is your own skill of that name")
        name, description, body = self.playbook
        return f"---\nname: {name}\ndescription: {json.dumps(description)}\n{self.SIGN}\n---\n\n{body}" if add else ""


@dataclass
class Lines:
    """A block of ours in a file where # starts a comment."""

    lines: Sequence[str]

    def edit(self, text: str, *, add: bool) -> str:
        start, end = "# throughline: start", "# throughline: end"
        block = "\n".join([start, *self.lines, end])
        if found := re.search(rf"(?ms)^{start}\r?$(.*?)^{end}(?=\r?$)", text):
            before, inside, after = text[: found.start()], found[1].splitlines()[1:], text[found.end() :]
            if add and set(self.lines) <= set(inside):
                return text
            # Whatever else is in the block may be the user's, and stays.
            others = "".join(f"{line}\n" for line in inside if line not in self.lines)
            if add:
                return before + others + block + after
            return before + others + re.sub(r"\A\r?\n", "", after) if after or others else before.removesuffix("\n")
        if add and not set(self.lines) <= set(text.splitlines()):
            return f"{text}{block}\n" if text.endswith("\n") or not text else f"{text}\n{block}"
        return text
