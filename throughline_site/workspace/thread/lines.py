"""Compares two versions of a file, whatever their layout."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, takewhile
from pathlib import PurePosixPath
from zlib import crc32

from throughline_site.workspace.thread.facts import Change

MOST_BYTES = 2_000_000
BLANK = crc32(b"")
_LOOK_AHEAD = 40
_PROSE = {".md", ".markdown", ".rst", ".txt", ".adoc"}
# Elsewhere, as in a shell, C or SQL, the two kinds of quote mean different things.
_EITHER_QUOTE = {
    *(".py", ".pyi", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte"),
    *(".css", ".scss", ".less", ".html", ".yaml", ".yml", ".toml", ".lua", ".dart"),
}
_INDENTED = {".py", ".pyi", ".yaml", ".yml"}
_SHELL = {".sh", ".bash", ".zsh"}
_TOKEN = re.compile(rb""""{3}|'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w\x80-\xff]+|\S""")
_COMMENT = re.compile(rb"\s*(?:#+|//+|--)(?:\s|$)")
_LAYOUT = (string.whitespace + string.punctuation).encode()

Tokens = tuple[bytes, ...]


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def split(content: bytes) -> list[bytes]:
    """As git counts lines."""
    return content.removeprefix(b"\xef\xbb\xbf").removesuffix(b"\n").split(b"\n") if content else []


def digest(line: bytes) -> int:
    return crc32(line.translate(None, b" \t\r"))


def digests(content: bytes) -> list[int]:
    return list(map(crc32, split(content.translate(None, b" \t\r"))))


def change_of(path: str, blob: str, before: bytes, after: bytes) -> Change:
    if is_binary(after) or max(len(before), len(after)) > MOST_BYTES:
        return Change(path, blob, set(), set(), set())
    old, new = (Counter(digests(content)) for content in (before, after))
    added = {line for line, count in new.items() - old.items() if count > old[line]} - {BLANK}
    return Change(path, blob, added, old.keys() - new.keys(), added - old.keys())


def say_the_same(path: str, one: bytes, other: bytes) -> bool:
    return one == other or _statements(path, [one]) == _statements(path, [other])


def nesting(path: str, lines: list[bytes]) -> dict[int, int]:
    """How many blocks each statement is in, where only indentation says so. Their width is layout."""
    if PurePosixPath(path).suffix.lower() not in _INDENTED:
        return {}
    found, widths, brackets, is_text = {}, list[int](), 0, False
    for number, line in enumerate(lines, 1):
        tokens = [*takewhile(b"#".__ne__, _TOKEN.findall(line))]
        if tokens and not (brackets or is_text):
            width = len(line.expandtabs()) - len(line.expandtabs().lstrip())
            widths = [*(one for one in widths if one < width), width]
            found[number] = len(widths)
        for token in tokens:
            is_text ^= token in (b'"""', b"'''")
            brackets = max(0, brackets + (not is_text) * ((token in b"( [ {".split()) - (token in b") ] }".split())))
    return found


def reformatted(path: str, before: bytes, after: bytes, numbers: Iterable[int]) -> dict[int, list[int]]:
    """Of these lines of `after`, those that only restate lines of `before`, with the numbers of those."""
    if max(len(before), len(after)) > MOST_BYTES:
        return {}
    new_lines, words = split(after), before.translate(None, _LAYOUT)
    wanted = {number for number in numbers if new_lines[number - 1].translate(None, _LAYOUT) in words}
    if not wanted:
        return {}
    old, new = _statements(path, split(before)), _statements(path, new_lines)
    old_numbers, new_numbers, ours, theirs = list(old), list(new), list(old.values()), list(new.values())
    found: dict[int, list[int]] = {}
    for kind, start, end, new_start, new_end in _blocks(ours, theirs):
        if kind in ("equal", "replace") and not wanted.isdisjoint(new_numbers[new_start:new_end]):
            for at, old_at in _restated(ours[start:end], theirs[new_start:new_end]):
                found.setdefault(new_numbers[new_start + at], []).append(old_numbers[start + old_at])
    return {number: found[number] for number in wanted & found.keys()}


def _blocks(old: list[Tokens], new: list[Tokens]) -> Sequence[tuple[str, int, int, int, int]]:
    if list(chain(*old)) == list(chain(*new)):
        return [("equal", 0, len(old), 0, len(new))]
    return SequenceMatcher(lambda tokens: not b"".join(tokens).translate(None, _LAYOUT), old, new).get_opcodes()


def _statements(path: str, lines: list[bytes]) -> dict[int, Tokens]:
    """The tokens of each line that has any, without those that a formatter adds or drops."""
    suffix = PurePosixPath(path).suffix.lower()
    found: dict[int, list[bytes]] = {}
    opened: list[list[bytes] | None] = []
    previous: list[bytes] = []
    for number, line in enumerate(lines, 1):
        if suffix in _PROSE:
            found[number] = line.split()
        elif comment := _COMMENT.match(line):  # marked, since taking a line out of a comment is a change
            found[number] = [b"#" + word for word in line[comment.end() :].split()]
        elif suffix in _SHELL:  # a space makes two words of one
            found[number] = line.rstrip().removesuffix(b"\\").removesuffix(b";").split()
        elif tokens := _TOKEN.findall(line):
            tokens = [_requoted(token) for token in tokens] if suffix in _EITHER_QUOTE else tokens
            if tokens[-1] == b"\\" or (tokens[-1] == b";" and suffix in _EITHER_QUOTE):
                tokens.pop()
            if tokens[:1] in ([b")"], [b"]"], [b"}"]) and previous[-1:] == [b","]:
                previous.pop()
            if tokens[:1] == [b")"] and opened and (opener := opened.pop()) and tokens[1:] in ([], [b":"], [b","]):
                del opener[-1], tokens[0]  # brackets that only let a statement wrap
            if tokens[-1:] == [b"("]:
                opened.append(tokens if line.rstrip().endswith(b" (") else None)
            found[number] = previous = tokens
    return {number: tuple(tokens) for number, tokens in found.items() if tokens}


def _requoted(token: bytes) -> bytes:
    if token == b"'''":
        return b'"""'
    if len(token) > 1 and token[0] in b"'\"":
        return b'"' + token[1:-1].replace(b"\\'", b"'").replace(b'\\"', b'"') + b'"'
    return token


def _restated(old: list[Tokens], new: list[Tokens]) -> Iterator[tuple[int, int]]:
    """Pairs a new line with each old one that it takes tokens from."""
    old_at = at = 0
    while at < len(new):
        starts = range(old_at, min(old_at + _LOOK_AHEAD, len(old)))
        if pairs := next(filter(None, (_run(old, new, start, at) for start in starts)), None):
            yield from pairs
            at, old_at = pairs[-1][0], pairs[-1][1] + 1
        at += 1


def _run(old: list[Tokens], new: list[Tokens], old_at: int, at: int) -> list[tuple[int, int]]:
    """Whole lines on both sides that hold the same tokens. A line that only lost its end has changed."""
    pairs, ours, theirs = [], old[old_at], new[at]
    while ours[: len(theirs)] == theirs[: len(ours)]:
        pairs.append((at, old_at))
        ours, theirs = ours[len(theirs) :], theirs[len(ours) :]
        if not (ours or theirs):
            return pairs
        old_at, at = old_at + (not ours), at + (not theirs)
        if old_at == len(old) or at == len(new):
            break
        ours, theirs = ours or old[old_at], theirs or new[at]
    return []
