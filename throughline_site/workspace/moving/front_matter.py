"""A Markdown file with front matter, cut into fields and sections.

It looks only for headings and fences, since a full parse of ten thousand files would be most of an import's time.
"""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import yaml

from throughline_site.workspace.moving.files import MAX_DEPTH, Place, text_of
from throughline_site.workspace.moving.incoming import plain_word

_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*$")
# People write these unquoted, and YAML would refuse or cut them: `title: Fix: #12`, `assignee: @dev`, `- **/*.py`.
_UNQUOTED = re.compile(
    r"""(?mi)^(title:[ \t]+(?![\s"'>|])(?!.*\n[ \t]+\S)|[\w-]+:[ \t]+(?=[@*`])|[ \t]*-[ \t]+(?=[@*`]))(.*\S)"""
)
_UNQUOTED_ITEM = re.compile(r"(?<=[\[,])\s*([@*][^,\]'\"]*)")
_FLOW_LIST = re.compile(r"(?m)^[\w-]+:[ \t]+\[[^'\"\n]*$")
_BLOCK_OF_TEXT = re.compile(r"(?m)(^[\w-]+:[ \t]+[|>][-+0-9]*[ \t]*\n(?:[ \t].*\n|\n)*)")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,})")
_MARKER = re.compile(r"<!-- ([A-Z_:]+):(BEGIN|END) -->\s*")


class Part(NamedTuple):
    name: str  # the heading's plain words, without any remark after them
    heading: str
    text: str


class MarkdownFile(NamedTuple):
    fields: dict[str, Any]
    title: str
    parts: list[Part]  # the first is what comes before any section


def read_file(name: str, content: bytes, known: Collection[str]) -> MarkdownFile:
    """Its sections are at the level of the highest heading with a `known` name."""
    text = text_of(name, content)
    fields: dict[str, Any] = {}
    skipped = 0
    if opening := _OPENING.match(text):
        first = opening[0].count("\n") + 1
        if not (closing := _CLOSING.search(text, opening.end())):
            raise Place(name, first - 1).refusal("its front matter has no closing ---")
        fields = read_fields(text[opening.end() : closing.start()], Place(name, first))
        skipped, text = text.count("\n", 0, closing.end()), text[closing.end() :]
    lines, headings = _scan(text.split("\n"), name, skipped, known)
    level = min((depth for depth, words in headings.values() if _name_of(words) in known), default=2)
    title, parts = "", [("", list[str]())]
    for index, line in lines.items():
        depth, words = headings.get(index, (7, ""))
        if depth == 1 and not title and len(parts) == 1 and _name_of(words) not in known:
            title = words
        elif depth <= level:
            parts.append((words, []))
        else:
            parts[-1][1].append(line)
    return MarkdownFile(fields, title, [Part(_name_of(one), one, "\n".join(body).strip()) for one, body in parts])


def _name_of(heading: str) -> str:
    return plain_word(re.split(r"[(:—]", heading)[0]).lstrip("0123456789 ")


def _scan(
    source: list[str], name: str, skipped: int, known: Collection[str]
) -> tuple[dict[int, str], dict[int, tuple[int, str]]]:
    """The lines to keep, and the headings among them. Nothing in a fence or between markers is a heading."""
    lines, headings = dict[int, str](), dict[int, tuple[int, str]]()
    fence = marked = ""
    for index, line in enumerate(source):
        if line.startswith(("#", "<!--")) and not fence:
            line = line.replace("\xa0", " ")
        if (marker := _MARKER.fullmatch(line)) and (marker[1] == marked or not fence):
            if marked in ("", marker[1]):
                marked, fence = marker[1] if marker[2] == "BEGIN" else "", ""
            continue
        if found := _FENCE.match(line):
            fence = "" if fence and line.strip().startswith(fence) else fence or found[1]
        elif not fence and line.startswith("<<<<<<< "):
            raise Place(name, skipped + index + 1).refusal("it holds an unresolved merge conflict")
        elif not (fence or marked):
            if found := _HEADING.match(line):
                headings[index] = len(found[1]), re.sub(r"\s#+$", "", found[2].strip()).strip()
            elif (above := lines.get(index - 1, "").strip()) and index - 1 not in headings:
                rule = line.strip()
                if rule and (not rule.strip("=") or (not rule.strip("-") and _name_of(above) in known)):
                    headings[index - 1] = 1 if "=" in rule else 2, above
                    continue
        lines[index] = line
    return lines, headings


def read_fields(text: str, place: Place) -> dict[str, Any]:
    """Every value stays text, so that the ids 001 and 1.10 stay as written. Names become like `last_updated`."""

    def quoted(value: str) -> str:
        return "'" + value.strip().replace("'", "''") + "'"

    def mended(part: str) -> str:
        part = _UNQUOTED.sub(lambda found: found[1] + quoted(found[2]), part)
        return _FLOW_LIST.sub(lambda line: _UNQUOTED_ITEM.sub(lambda item: quoted(item[1]), line[0]), part)

    parts = _BLOCK_OF_TEXT.split(text.replace("\xa0", " "))
    text = "".join(part if at % 2 else mended(part) for at, part in enumerate(parts))
    text = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text)
    try:
        fields = _build(text) or {}
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it holds a control character")
        line = min(mark.line, text.count("\n") - 1) if mark else 0
        raise Place(place.file, int(place.line) + line).refusal(f"its YAML cannot be read ({problem})") from None
    if not isinstance(fields, dict):
        raise place.refusal("its front matter is not a list of `name: value` lines")
    return {re.sub(r"[ -]", "_", name.lower()): value for name, value in fields.items()}


def _build(text: str) -> Any:
    """From events, because PyYAML's own builder has no limit of depth, and an alias can stand for gigabytes."""
    stack: list[list[Any]] = [[]]
    for event in yaml.parse(text, _LOADER):
        mark: Any = event.start_mark
        if isinstance(event, yaml.ScalarEvent):
            stack[-1].append("" if not event.style and event.value in ("null", "~") else event.value)
        elif isinstance(event, yaml.CollectionEndEvent):
            items = stack.pop()
            if isinstance(event, yaml.SequenceEndEvent):
                stack[-1].append(items)
                continue
            stack[-1].append(dict(zip(map(str, items[::2]), items[1::2], strict=True)))
            if 2 * len(stack[-1][-1]) < len(items):
                raise yaml.MarkedYAMLError(problem="a name above is given twice", problem_mark=mark)
        elif isinstance(event, yaml.CollectionStartEvent) and len(stack) <= MAX_DEPTH:
            stack.append([])
        elif isinstance(event, yaml.NodeEvent):
            problem = f"it uses an alias, or is nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
    return stack[0][0] if stack[0] else None
