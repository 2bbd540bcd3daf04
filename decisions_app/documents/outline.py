"""The one Markdown reader: a document's title, header fields, sections, bullets and table rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_BYTES, MAX_LINES = 2 * 1024 * 1024, 20_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)?(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_FIELD = re.compile(r"\s{0,3}(?:[-*+]\s+)?[*_]{0,2}([A-Za-z][\w -]{0,30}?)[*_]{0,2}\s{0,3}:[*_]{0,2}(.*)")
_TABLE_RULE = re.compile(r"[\s|:-]*")


class Unreadable(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Line(NamedTuple):
    number: int  # from 1
    text: str


class Table(NamedTuple):
    columns: list[str]  # in plain, small words
    rule: Line
    rows: list[Line]


@dataclass
class Section:
    heading: str
    line: int
    lines: list[Line] = field(default_factory=list)  # as written
    prose: list[Line] = field(default_factory=list)  # outside fences and comments
    bullets: list[Line] = field(default_factory=list)  # top-level ones, each joined into one line

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines).strip()

    @property
    def is_empty(self) -> bool:
        return all(_TABLE_RULE.fullmatch(line.text) for line in self.lines)

    def tables(self) -> list[Table]:
        tables: list[Table] = []
        above, in_body = "", False
        for line in self.prose:
            if "|" not in line.text:
                in_body = False
            elif _TABLE_RULE.fullmatch(line.text):
                if not in_body:
                    tables.append(Table([_key(cell) for cell in cells_of(above)], line, []))
                in_body = True
            elif in_body:
                tables[-1].rows.append(line)
            above = line.text
        return tables


@dataclass
class Outline:
    title: Line
    front_matter: list[Line]
    sections: list[Section]  # the first is what comes before any `## `
    unclosed_fence: int

    @cached_property
    def fields(self) -> dict[str, Line]:
        """`Key: value` lines under the title or in front matter, by a key like `prd rev`."""
        fields: dict[str, list[Line]] = {}
        key = ""
        for number, text in (*self.sections[0].prose, Line(0, ""), *self.front_matter):
            if found := _FIELD.fullmatch(text):
                key = _key(found[1])
                key = "" if key in fields else key
                if key:
                    fields[key] = [Line(number, found[2].strip().strip("\"'"))]
            elif key and text.strip() and (text[0].isspace() or fields[key][-1].text.endswith((",", ";"))):
                fields[key].append(Line(number, text.strip()))
            else:
                key = ""
        return {
            key: Line(parts[0].number, " ".join(part.text for part in parts).strip()) for key, parts in fields.items()
        }

    def value(self, key: str) -> str:
        return self.fields[key].text if key in self.fields else ""

    def line_of(self, key: str) -> int:
        return self.fields.get(key, self.title).number

    def misspelt(self, meanings: Mapping[str, str]) -> Iterator[tuple[int, str, str]]:
        """The line, the key and the field meant, for each key that is near one of `meanings` but is not read."""
        for key, line in self.fields.items():
            if key not in meanings.values():
                from difflib import get_close_matches

                for near in get_close_matches(key, meanings, n=1, cutoff=0.81):
                    if meanings[near] not in self.fields:
                        yield line.number, key, meanings[near]

    def section(self, *names: str) -> Section | None:
        """By its heading, whatever the letter case and any remark after it."""
        return next((self._by_name[key] for name in names if (key := _key(name)) in self._by_name), None)

    def every_section(self, ending: str) -> list[Section]:
        return [one for one in self.sections[1:] if _name_of(one).endswith(_key(ending))]

    def text_of(self, *names: str) -> str:
        return found.text if (found := self.section(*names)) else ""

    @cached_property
    def _by_name(self) -> dict[str, Section]:
        return {_name_of(one): one for one in reversed(self.sections[1:])}


def _name_of(section: Section) -> str:
    return _key(re.split(r"[(:—]", section.heading)[0])


def _key(name: str) -> str:
    return " ".join(word for word in re.findall(r"[^\W_]+", name.lower()) if word != "and")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Blocks only, and no HTML ones: a `<placeholder>` must not swallow a heading.
    return MarkdownIt("commonmark").disable(["inline", "text_join", "reference", "html_block"])


def decode(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Unreadable(1, f"it is over the limit of {MAX_BYTES // 1024**2} MB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unreadable(content.count(b"\n", 0, error.start) + 1, "it is not UTF-8") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    if text.count("\n") > MAX_LINES:  # each costs the parser up to 10 KB
        raise Unreadable(1, f"it is over the limit of {MAX_LINES:,} lines")
    if "\0" in text:
        raise Unreadable(text.count("\n", 0, text.index("\0")) + 1, "it holds a NUL character")
    return text


def read_outline(text: str) -> Outline:
    lines = [Line(*one) for one in enumerate(text.removesuffix("\n").split("\n"), 1)]
    front = _FRONT_MATTER.match(text)
    skipped = front[0].rstrip("\n").count("\n") + 1 if front else 0
    source = "\n" * skipped + text[front.end() if front else 0 :]
    source = re.sub(r"(?ms)^<!--(?:(?!^<!--|^```).)*?-->", lambda comment: "\n" * comment[0].count("\n"), source)
    visible = source.split("\n") + [""] * len(lines)
    title, unclosed, headings, bullets = Line(1, ""), 0, {}, {}
    fenced, underlines = set[int](), set[int]()
    tokens = _parser().parse(source)
    uses_hashes = any(token.markup == "##" for token in tokens)
    for position, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            fenced.update(range(start, end))
            is_closed = end - start > 1 and visible[end - 1].strip().startswith(token.markup)
            if token.level == 0 and (not is_closed or _swallows_a_block(token.content, token.markup)):
                unclosed = unclosed or start + 1
        elif token.type == "heading_open" and token.level == 0:
            words = tokens[position + 1].content
            if token.markup == "-" and (uses_hashes or end - start > 2 or _FIELD.fullmatch(words)):
                continue  # a rule drawn below some text
            underlines.update(range(start + 1, end))
            if token.tag == "h2":
                headings[start] = words
            elif token.tag == "h1" and not (title.text or headings):
                title = Line(start + 1, normalize("NFC", words))
        elif token.type == "list_item_open" and token.level == 1:
            bullets[start] = end
    sections = [Section("", 1)]
    for index in range(skipped, len(lines)):
        if index in headings:
            sections.append(Section(headings[index], index + 1))
        if index in headings or index in underlines:
            continue
        sections[-1].lines.append(lines[index])
        if index not in fenced:
            if visible[index].startswith("<<<<<<< "):
                raise Unreadable(index + 1, "it holds an unresolved merge conflict")
            sections[-1].prose.append(Line(index + 1, visible[index]))
        if index in bullets:
            parts = [visible[one] for one in range(index, bullets[index]) if one not in fenced]
            # An unindented line only seems to continue a bullet, like the total under a list of estimates.
            own = [part for part in parts[1:] if not re.match(r"(?i)\W*total expected", part)]
            sections[-1].bullets.append(Line(index + 1, " ".join(" ".join(parts[:1] + own).split()[1:])))
    return Outline(title, lines[:skipped], sections, unclosed)


def _swallows_a_block(content: str, fence: str) -> bool:
    """A fence left open is closed by the next block's end, so it holds headings or bullets, then that block's start."""
    opening = re.search(rf"(?m)^ {{0,3}}{fence}+[ \t]*\w", content)
    return bool(opening and re.search(r"(?m)^(#+ |[-*+] |[0-9]+\. |\|)", content[: opening.start()]))


def cells_of(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))]


def numbers_in(text: str) -> list[int]:
    """The documents that a field names. Remarks in brackets, and dates, name none."""
    plain = re.sub(r"\]\(([^()]*)\)", r" \1", text)
    plain = re.sub(r"\([^()]*\)|[0-9]{4}-[0-9]{2}-[0-9]{2}", " ", plain)
    plain = re.sub(r"(?i)\b(?:TDD|ADR)[- ]?([0-9]{1,4})\b", lambda named: named[1].zfill(4), plain)
    if re.fullmatch(r"[\s,;]*([0-9]{1,4}([\s,;]+|$))+", plain):
        return list(dict.fromkeys(map(int, re.findall(r"[0-9]+", plain))))
    return list(dict.fromkeys(map(int, re.findall(r"(?<![^\W_])[0-9]{4}(?![^\W_])", plain))))


def first_word(text: str) -> str:
    return found[0].lower() if (found := re.search(r"[^\W\d_]+", text)) else ""


def successor_in(status: str) -> int | None:
    """The number after `superseded by`, as a word or in a link."""
    if found := re.search(r"(?i)\bby\b[\W_]{0,6}(?:(?:ADR|TDD)\W?)?([0-9]{1,4})\b(?!\.\s*[^\W\d][^\]]*\]\()", status):
        return int(found[1])
    return next(iter(numbers_in(status)), None)
