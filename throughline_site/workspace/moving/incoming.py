"""What a reader gives: a source's records in our terms, with whatever would not fit kept as text."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol
from unicodedata import normalize

from packages_app.models import DEFAULT_PRIORITY, Status
from throughline_site.core.arguments import CONTROL, MAX_NAME, MAX_TITLE
from throughline_site.core.markdown import clip
from throughline_site.workspace.moments import read_date
from throughline_site.workspace.moving.files import IN_PARTS, MAX_RECORDS, Files, Place
from throughline_site.workspace.moving.summary import Notes

MAX_VALUE = 1_000_000
HOLDER = "imported"
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_ITEM = re.compile(r"(?:\{(?:[^{}]|\{[^{}]*\})*\}|[^,])+")  # a comma in braces belongs to a glob
_CONTROLS = re.compile(rf"[{CONTROL}]+")
_STATUS_WORDS = {
    Status.DRAFT: "draft, deferred, blocked, pinned, on hold, backlog, idea, proposed, icebox, later",
    Status.READY: "ready, open, pending, to do, todo, new, not started, planned",
    Status.IN_PROGRESS: "in progress, doing, active, started, wip, hooked, review, in review, testing",
    Status.DONE: "done, closed, complete, completed, finished, implemented, shipped",
    Status.ABANDONED: "abandoned, cancelled, canceled, wont do, wont fix, wontfix, dropped, rejected, duplicate",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split(", ")}
_PLAIN_STATUSES = {"draft", "ready", "open", "pending", "to do", "todo", "in progress", "done", "closed", "abandoned"}
_PRIORITIES = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}
_PRIORITIES |= {f"{letter}{number}": number for letter in ("", "p") for number in range(5)}


class Line(NamedTuple):
    actor: str
    entry: str
    at: datetime | None
    order: int = 0  # where the source has one log for all packages


@dataclass(eq=False)
class Incoming:
    """A reader takes each field that it understands out of `rest`. What is left there is kept as text."""

    kind: str
    place: Place
    rest: dict[str, Any]
    notes: Notes
    id: str = ""
    values: dict[str, Any] = field(default_factory=dict)  # our columns; other records are named by their source ids
    log: list[Line] = field(default_factory=list)

    def text(self, *names: str) -> str:
        """The first of these fields that has a value. A list becomes bullets."""
        for name in names:
            if (value := self.rest.pop(name, None)) is not None and (text := self.as_text(value)).strip():
                return text
        return ""

    def as_text(self, value: Any) -> str:
        if isinstance(value, list) and all(isinstance(one, str) for one in value):
            value = "\n".join(f"- {one}" for one in value)
        elif isinstance(value, float) and value.is_integer():
            value = str(int(value))
        elif isinstance(value, bytes):
            value = value.hex()
        elif not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False, default=bytes.hex)
        if len(value) > MAX_VALUE:
            raise self.place.refusal(f"a text is over the limit of {MAX_VALUE:,} characters")
        if _UNSTORABLE.search(value):
            self.notes.add("NUL characters and broken Unicode were replaced with \ufffd", str(self.place))
        return _UNSTORABLE.sub("\ufffd", value)

    def identify(self, *names: str, default: str = "") -> None:
        if any(isinstance(self.rest.get(name), list | dict | bool) for name in names):
            raise self.place.refusal("its id is neither text nor a number")
        self.id = self.text(*names).strip() or default
        if not self.id:
            raise self.place.refusal(f"a {self.kind} has no id")

    def title(self, default: str = "") -> str:
        whole = self.text("title").strip() or default
        if not whole:
            raise self.place.refusal(f"the {self.kind} {clip(self.id, MAX_NAME)} has no title")
        if len(whole) > MAX_TITLE:
            self.rest["full title"] = whole
        return clip(one_line(whole), MAX_TITLE)

    def names(self, *fields: str, limit: int = MAX_NAME) -> list[str]:
        """Lists, or texts with commas between the items."""
        names = []
        for name in fields:
            value = self.rest.pop(name, None) or []
            items = _ITEM.findall(self.as_text(value)) if isinstance(value, str) else value
            items = items if isinstance(items, list) else [items]
            found = [one_line(self.as_text(one)) for one in items if one is not None]
            names += [one for one in found if 0 < len(one) <= limit]
            if too_long := [one for one in found if len(one) > limit]:
                self.rest[name] = too_long
        return list(dict.fromkeys(names))

    def moment(self, *names: str) -> datetime | None:
        for name in names:
            if text := self.text(name).strip():
                try:
                    return read_date(text)
                except ValueError as error:
                    self.rest[name] = text
                    self.notes.add(f"A time that {error} is kept as text", f"{self.place}: {text}")
        return None

    def priority(self) -> int:
        word = self.text("priority").strip()
        if word and word.lower() not in _PRIORITIES:
            self.rest["priority"] = word
        return _PRIORITIES.get(word.lower(), DEFAULT_PRIORITY)

    def label(self, text: str) -> None:
        labels, label = self.values.setdefault("labels", []), clip(one_line(text), MAX_NAME)
        if label not in labels:
            labels.append(label)

    def set_status(self, word: str, own: dict[str, Status] | None = None, holder: str = "") -> None:
        """A word that says more than our status does is kept as a label. An unknown one makes a draft."""
        plain = plain_word(word)
        status = _STATUSES.get(plain) or (own or {}).get(plain)
        if plain not in _PLAIN_STATUSES and word.strip():
            self.label(f"status:{plain or word}")
            if not status:
                self.notes.add("A status that has no match here became draft, with a label", f"{self.id} ({word})")
        self.values["status"] = status or Status.DRAFT
        if status == Status.IN_PROGRESS:
            self.values["holder"] = clip(f"{HOLDER}: {one_line(holder)}", MAX_NAME) if holder else HOLDER
        if holder not in self.values.get("holder", ""):
            self.rest["assignee"] = holder

    def kept(self, source: str) -> str:
        rest = {name: self.as_text(value) for name, value in self.rest.items() if value not in (None, "", [], {})}
        for name in rest:
            self.notes.add("Fields that have no place here are kept as text, in the log or the body", name)
        lines = [f"{one_line(name)}:{chr(10) if chr(10) in text else ' '}{text}" for name, text in rest.items()]
        return "\n".join([f"Kept from {source}:", *lines]) if lines else ""


@dataclass
class Batch:
    records: list[Incoming] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    children_inherit: bool = False  # whether what holds a parent back holds its children back too
    is_partial: bool = False  # whether it may be a few of the records, whose dependencies name packages here

    def add(self, kind: str, place: Place, fields: dict[str, Any]) -> Incoming:
        if len(self.records) >= MAX_RECORDS:
            raise place.refusal(f"the source is over the limit of {MAX_RECORDS:,} records", IN_PARTS)
        self.records.append(Incoming(kind, place, fields, self.notes))
        return self.records[-1]


class Reader(Protocol):
    """A module of `readers`."""

    NAME: str

    def recognises(self, files: Files) -> bool: ...

    def read(self, files: Files) -> Batch: ...


def one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text).strip()


def plain_word(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("['\u2019]", "", normalize("NFKC", text).lower())))


def headed(*parts: tuple[str, str]) -> str:
    """Texts joined into one, each under its heading."""
    return "\n\n".join(f"## {heading}\n\n{text}" if heading else text for heading, text in parts if text.strip())
