"""Changes a JSON file's text only where its value changed, so that its owner's layout survives."""

import json
import re
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_FILLER = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


def rewrite(text: str, new: Any) -> str:
    """`text`, changed to hold `new`."""
    if not text.strip():
        return json.dumps(new, indent=2, ensure_ascii=False) + "\n"
    indent = re.search(r"\n([ \t]+)\S", text)
    body = text.strip()
    return text.replace(body, _patch(body, json.loads(body), new, indent[1] if indent else "  ", ""), 1)


def _patch(text: str, old: Any, new: Any, step: str, margin: str | None) -> str:
    """`margin` is the indentation of the value's first line, or None inside a one-line container."""
    if old == new:
        return text
    if not (old and new and type(old) is type(new) and isinstance(new, dict | list)):
        return _dump(new, step, margin)
    members = _members(text)
    opening, closing = text[: members[0].start], text[members[-1].end :]
    inner = opening.rpartition("\n")[2] if "\n" in opening else None
    separator = ", " if inner is None else f",\n{inner}"
    pieces: list[str] = []
    for key, value in new.items() if isinstance(new, dict) else ((None, item) for item in new):
        # Of duplicate keys the last one counts; in a list, an item is kept only if it is unchanged.
        matches = [
            place for place, one in enumerate(members) if one.key == key and (key is not None or one.value == value)
        ]
        if matches:
            place = matches[-1]
            kept = members[place]
            gap = text[members[place - 1].end : kept.start] if place else separator
            name = text[kept.start : kept.value_start]
            written = _patch(text[kept.value_start : kept.end], kept.value, value, step, inner)
        else:
            gap, name = separator, "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
            written = _dump(value, step, inner)
        pieces.append((gap if pieces else "") + name + written)
    return opening + "".join(pieces) + closing


def _members(text: str) -> list[_Member]:
    members, position = [], _skip(text, 1)
    while position < len(text) - 1:
        start, key = position, None
        if text[0] == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
        value, end = _DECODER.raw_decode(text, position)
        members.append(_Member(key, value, start, position, end))
        position = _skip(text, end)
    return members


def _skip(text: str, position: int) -> int:
    filler = _FILLER.match(text, position)
    return filler.end() if filler else position


def _dump(value: Any, step: str, margin: str | None) -> str:
    if margin is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{margin}")
