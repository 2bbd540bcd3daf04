"""What builds leave for the next design: BLOCKERS.md and LEARNINGS.md."""

import re
from collections.abc import Iterator

import msgspec

from decisions_app.documents.outline import Outline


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
    return [Blocker(line, text[3:].strip()) for line, text in bullets if text.startswith("[ ]")]


def read_learnings(outline: Outline) -> Iterator[Learning]:
    for section in outline.sections:
        if heading := re.match(r"(?i)(L-[0-9]+):?\s*(.*)", section.heading):
            pairs = (bullet.text.replace("**", "").partition(":") for bullet in section.bullets)
            fields = {name.lower(): value.strip() for name, _, value in pairs}
            hints = dict(re.findall(r"(files|tags)\s*=\s*\[([^\[\]]*)\]", fields.get("subject-area hints", "")))
            files, tags = (re.findall(r"[^\s,`]+", hints.get(name, "")) for name in ("files", "tags"))
            yield Learning(heading[1].upper(), fields.get("summary") or heading[2], files, tags)
