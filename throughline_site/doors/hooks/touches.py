"""Which files a tool call read or changed. A shell command is only read, never run, so this finds the plain cases."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal

from throughline_site.doors.hooks.events import Event, folder_of

Touch = Literal["read", "written", "edited"]  # written by the shell, or edited by the client's own tool

MOST_FILES, _MOST_WORDS, _LONGEST_COMMAND = 40, 500, 20_000
_READERS = {
    *("cat", "tac", "nl", "head", "tail", "less", "more", "bat", "sed", "awk", "perl", "cut", "diff", "jq"),
    *("grep", "egrep", "rg", "ag", "tee"),
}
_GIT_READERS = ("diff", "blame", "show", "grep")
_BEFORE_A_COMMAND = re.compile(r"\w+=.*|command|env|time|do|then|else|\{")
_PATCHED = re.compile(r"(?m)^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+?)\r?$")
_HERE_DOCUMENT = re.compile(r"""(?ms)(?<!<)<<-? ?['"]?(\w+)['"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)""")


def touches_in(event: Event) -> dict[Path, Touch]:
    folder = folder_of(event)
    found: Iterator[tuple[Path, Touch]]
    match event.get("tool_input"):
        case {"file_path": str(name)} | {"notebook_path": str(name)}:
            found = iter([(folder / name, "read" if event.get("tool_name") == "Read" else "edited")])
        case {"command": str(patch)} if "*** Begin Patch" in patch:  # Codex's apply_patch, as a tool or in the shell
            found = ((folder / name, "edited") for name in _PATCHED.findall(patch))
        case {"command": str(command)}:
            found = _in_shell(command[:_LONGEST_COMMAND], folder)
        case _:
            return {}
    touches: dict[Path, Touch] = {}
    for path, how in islice(found, MOST_FILES):
        with suppress(OSError, ValueError, RuntimeError):
            if touches.get(real := path.resolve(), "read") == "read":
                touches[real] = how
    return touches


def _in_shell(command: str, start: Path) -> Iterator[tuple[Path, Touch]]:
    folder = start
    for words in _simple_commands(command):
        while words and _BEFORE_A_COMMAND.fullmatch(words[0]):
            del words[0]
        program = words[0].rpartition("/")[2] if words else ""
        # Claude Code reports the folder that the command ended in, so a `cd` may have happened already.
        if program == "cd" and len(words) > 1 and os.path.isdir(folder / words[1]):  # noqa: PTH112
            folder /= words[1]
        if program in ("bash", "sh", "zsh") and len(words) > 2 and re.fullmatch(r"-\w*c", words[1]):
            yield from _in_shell(words[2], folder)
        reads = program in _READERS or (program == "git" and any(word in _GIT_READERS for word in words[1:3]))
        in_place = program in ("sed", "perl") and any(re.match(r"-[Enpr]*i|--in-place", word) for word in words)
        for before, word in pairwise(words):
            is_written = before in (">", ">>", "&>") or in_place or program == "tee"
            if (is_written or reads or before == "<") and not word.startswith("-"):
                yield from ((path, "written" if is_written else "read") for path in _files_named(word, folder))


def _simple_commands(command: str) -> list[list[str]]:
    text = _HERE_DOCUMENT.sub(r"\2", command).replace("\\\n", " ")
    text = re.sub(r"(?m)^[ \t]*#.*", "", text)  # an apostrophe in a comment would open a quote
    lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    with suppress(ValueError):  # an open quote: what came before it still counts
        for word in islice(lexer, _MOST_WORDS):
            if word and not word.strip("();|&\n"):
                commands.append([])
            else:
                commands[-1].append(word)
    return commands


def _files_named(word: str, folder: Path) -> Iterator[Path]:
    # os.path, because Path's tests raise for a name that is too long, and any word may be one.
    path = folder / word
    if os.path.isfile(path):  # noqa: PTH113
        yield path
    elif "*" in path.name and "**" not in word and os.path.isdir(path.parent):  # noqa: PTH112
        yield from (one for one in islice(path.parent.glob(path.name), MOST_FILES) if one.is_file())
