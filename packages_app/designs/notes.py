"""What builds leave for the next design: BLOCKERS.md and LEARNINGS.md."""

import re
from collections.abc import Iterator

import msgspec

from decisions_app.documents.outline import Outline

HINT = re.compile(r"`[^`]+`|\"[^\"]+\"|[^\s,`]+")  # one file or tag; a path with spaces is quoted


class Blocker(msgspec.Struct):
    line: int
    text: str


class Learning(msgspec.Struct):
    id: str
    summary: str
    files: list[str]
    tags: list[str]


def open_blockers(outline: Outline) -> list[Blocker]:
    bullets = (bullet for section in outline.sections for bullet in section.bullets)
    return [Blocker(line, found[1]) for line, text in bullets if (found := re.match(r"\[ ?\](?!\()\s*(.*)", text))]


def read_learnings(outline: Outline) -> Iterator[Learning]:
    for section in outline.sections:
        if heading := re.match(r"(?i)(L-[0-9]+):?\s*(.*)", section.heading):
            pairs = (bullet.text.replace("**", "").partition(":") for bullet in section.bullets)
            fields = {name.strip().lower().replace("-", " "): value.strip() for name, _, value in pairs}
            listed = re.findall(r"(?i)(files|tags)\s*[=:]\s*\[([^\[\]]*)\]", fields.get("subject area hints", ""))
            hints = {name.lower(): [one.strip("`\"'") for one in HINT.findall(items)] for name, items in listed}
            files, tags = hints.get("files", []), hints.get("tags", [])
            yield Learning(heading[1].upper(), fields.get("summary") or heading[2], files, tags)
