"""Fits lists of any length into a fixed number of bytes: in full, then a line each, then a count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

LEAST_DETAILS = 200  # with less room than this, no row is read in full
CLIPPED_FIELD = 400
WHOLE_FIELD = 8000  # no longer text could fit, so none is read


@dataclass
class Part:
    heading: str
    share: float
    rows: Sequence[Any]  # the first few, most important first
    total: int
    line: Callable[[Any], str]
    way_to_rest: str
    details: Callable[[Any, int], list[str]] | None = None  # a row's blocks, each cut to so many characters
    way_to_details: str = ""

    def __post_init__(self) -> None:
        self._longer = cache(self._with_details)

    def fit(self, room: int) -> str:
        if not self.total:
            return ""
        room -= size(self._frame([], shortened=True)) + len("\n\n")
        shown: list[str] = []
        for row in self.rows:
            line = f"- {self.line(row)}\n"
            if (length := size(line)) > room:
                break
            shown.append(line)
            room -= length
        whole = 0
        for limit in (CLIPPED_FIELD, WHOLE_FIELD) if self.details and room > LEAST_DETAILS else ():
            for place, current in enumerate(shown):
                longer = self._longer(place, limit)
                if (growth := size(longer) - size(current)) > room:
                    break
                shown[place], room = longer, room - growth
                whole += limit == WHOLE_FIELD
        return self._frame(shown, shortened=whole < len(shown))

    def _with_details(self, place: int, limit: int) -> str:
        row = self.rows[place]
        blocks = self.details(row, limit) if self.details else []
        return f"- {self.line(row)}\n" + "".join("  " + block.replace("\n", "\n  ") + "\n\n" for block in blocks)

    def _frame(self, shown: list[str], *, shortened: bool) -> str:
        notes = [f"{self.total - len(shown):,} more left out: {self.way_to_rest}."] * (len(shown) < self.total)
        notes += [f"Text left out: {self.way_to_details}."] * (shortened and bool(self.details))
        return "\n\n".join(filter(None, [f"\n## {self.heading}", "".join(shown).rstrip(), " ".join(notes)])) + "\n"


def size(text: str) -> int:
    """In bytes, which is never less than any client's count of characters."""
    return len(text.encode())


def fit_all(parts: Sequence[Part], room: int) -> list[str]:
    """Each part gets its share; what the short ones leave goes to the others, largest share first."""
    texts = [part.fit(int(room * part.share)) for part in parts]
    for place in sorted(range(len(parts)), key=lambda place: -parts[place].share):
        texts[place] = parts[place].fit(room - sum(map(size, texts)) + size(texts[place]))
    return texts
