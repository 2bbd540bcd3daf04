"""What an import says that it did."""

from collections import defaultdict

import msgspec

from throughline_site.core.arguments import MAX_TITLE
from throughline_site.core.markdown import clip, printable

_NAMED = 20


class Tally(msgspec.Struct):
    added: int = 0
    updated: int = 0
    unchanged: int = 0


class Note(msgspec.Struct):
    message: str
    count: int
    examples: list[str]


class Summary(msgspec.Struct):
    format: str
    dry_run: bool
    records: dict[str, Tally]
    notes: list[Note]


class Notes:
    """Each thing is told once, with the records that it is true of."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, message: str, subject: str) -> None:
        self._subjects[message][subject] = None

    def listed(self) -> list[Note]:
        return [
            Note(message, len(about), [printable(clip(one, MAX_TITLE)) for one in list(about)[:_NAMED]])
            for message, about in self._subjects.items()
        ]
