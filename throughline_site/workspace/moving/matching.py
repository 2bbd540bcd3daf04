"""Decides which record here each of a source's records is, or which id it gets."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from throughline_site.core.arguments import MAX_NAME
from throughline_site.core.records import Record
from throughline_site.workspace.moving.incoming import Incoming, one_line
from throughline_site.workspace.moving.models import Imported

MAIN_TEXT = {"package": "goal", "decision": "context", "discovery": "body", "section": "content"}
_LARGEST_KEPT_NUMBER = 10**8


@dataclass
class Match:
    incoming: Incoming
    id: str  # ours
    earlier: Imported | None
    marks: dict[str, str]


def digest(value: Any) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value))[:10]


def marks_of(record: Incoming) -> dict[str, str]:
    """What tells a changed record from another one with the same id: trackers reuse ids, and so do other projects."""
    created = record.values.get("created_at")
    text = record.values.get(MAIN_TEXT[record.kind]) or record.values.get("acceptance_criteria")
    return {
        "@title": digest(record.values.get("title")),
        "@text": digest(text) if text else "",
        "@created": digest(created) if created else "",
    }


def match(
    model: type[Record], records: list[Incoming], earlier: Iterable[Imported], taken: set[str], prefix: str
) -> list[Match]:
    candidates = defaultdict(list)
    for row in earlier:
        candidates[row.source_id].append(row)
    pairs = [(_likeness(one, row), one, row) for one in records for row in candidates.get(one.id, ())]
    known: dict[Incoming, Imported] = {}
    used = set[int]()
    for likeness, one, row in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness and one not in known and row.pk not in used and row.record in taken:
            known[one] = row
            used.add(row.pk)
    new = [one for one in records if one not in known]
    ids = _numbers(new, taken) if model.ID_FIELD == "number" else _names(new, taken, prefix)
    return [
        Match(one, known[one].record if one in known else ids[one], known.get(one), marks_of(one)) for one in records
    ]


def _likeness(record: Incoming, row: Imported) -> int:
    marks = marks_of(record)
    title, text, created = (bool(row.digests.get(name) == mark) for name, mark in marks.items())
    if marks["@created"] and row.digests.get("@created") and record.kind != "section":
        return 4 * created + 2 * title + text if created or (title and text) else 0
    return 2 * title + (text and bool(marks["@text"]))  # having no text is nothing in common


def _numbers(records: list[Incoming], taken: set[str]) -> dict[Incoming, str]:
    ids, taken = {}, set(taken)
    for one in records:
        if re.fullmatch("[1-9][0-9]{0,8}", one.id) and int(one.id) < _LARGEST_KEPT_NUMBER and one.id not in taken:
            ids[one] = one.id
            taken.add(one.id)
    free = count(max(map(int, taken), default=0) + 1)
    for one in (one for one in records if one not in ids):
        ids[one] = str(next(free))
        if one.id.isdecimal():
            _note_change(one, ids[one])
    return ids


def _names(records: list[Incoming], taken: set[str], prefix: str) -> dict[Incoming, str]:
    """Every id that is free is given out first, so that no renamed record takes another's."""
    wanted = {one: _as_name(prefix + one.id) for one in records}
    ids, taken = {}, set(taken)
    for one, name in wanted.items():
        if name not in taken:
            ids[one] = name
            taken.add(name)
    suffixes = defaultdict[str, "count[int]"](lambda: count(2))
    for one, name in wanted.items():
        if one not in ids:
            others = (f"{name[: MAX_NAME - 8]}-{number}" for number in suffixes[name])
            ids[one] = next(other for other in others if other not in taken)
            taken.add(ids[one])
        if ids[one] != prefix + one.id:
            _note_change(one, ids[one])
    return ids


def _as_name(id: str) -> str:
    name = re.sub(r"[/\\]", "-", one_line(id))[:MAX_NAME].strip()
    return name if name.strip(".") else f"{name}-"


def _note_change(record: Incoming, id: str) -> None:
    record.notes.add(
        "Ids that were taken or unusable have changed, and links follow", f"{record.kind} {record.id} → {id}"
    )
