"""Decision records in our format, Nygard's and MADR, and the index of ours."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from unicodedata import normalize

import msgspec

from decisions_app.documents import layout
from decisions_app.documents.outline import Line, Outline, Table, cells_of, first_word, numbers_in, successor_in
from decisions_app.documents.requirements import ids_in

_STATUSES = {word: word for word in ("proposed", "accepted", "superseded", "deprecated", "rejected")} | {
    "pending": "proposed",
    "approved": "accepted",
    "superceded": "superseded",  # as adr-tools writes it
}
_REVISIT_KEYS = (
    *("revisit", "revisit on", "revisit by", "revisit after", "revisit every", "revisit date"),
    *("review on", "review after", "review every", "next review"),
)
_PATH = re.compile(r"`([^`]+)`|\"([^\"]+)\"|'([^']+)'|((?:\{[^{}]*\}|[^\s,;`\"'])+)")


class Adr(msgspec.Struct):
    path: str
    number: int
    title: str
    status: str
    status_line: int
    is_foreign: bool
    scope: str
    origin: str
    superseded_by: int | None
    supersedes: list[int]
    supersedes_line: int
    mentions: list[str]
    context: str
    decision: str
    alternatives: str
    consequences: str
    substance: str  # a digest of what may not change once it is accepted
    paths: list[str] = []
    dated: str = ""
    revisit: str = ""  # as written
    revisit_line: int = 1

    @property
    def standing(self) -> str:
        return f"superseded by {self.superseded_by:04}" if self.superseded_by is not None else self.status


def read_adr(path: str, outline: Outline) -> Adr:
    under_heading = outline.section("Status")
    line = _status_line(outline)
    status = _STATUSES.get(first_word(line.text), "unknown")
    title = re.sub(r"(?i)^(ADR[- ]?[0-9]+[.:]?|[0-9]{1,4}[.:]|0[0-9]{3})\s+([—-]\s+)?", "", outline.title.text)
    body = [one for one in outline.sections[1:] if one is not under_heading]
    text = "\n".join([title, *(f"{one.heading.lower()}\n{one.text}" for one in body)])
    text = normalize("NFC", text)
    words = re.findall(r"\w+|[<>=+#%/!$]|-(?=\w)", re.sub(r"(?m)^[ \t]*([-*+>#]+[ \t]+)+", "", text))
    is_ours = layout.folder_of(path).lower() == layout.ADR_FOLDER and not under_heading
    revisit = next(filter(outline.value, _REVISIT_KEYS), "revisit")
    return Adr(
        path=path,
        number=layout.number_of(path) or 0,
        title=title or path.rpartition("/")[2][5:-3],
        status=status,
        status_line=line.number,
        is_foreign=not is_ours or bool(outline.section("Context and Problem Statement", "Decision Outcome")),
        scope=outline.value("scope"),
        origin=outline.value("promoted from"),
        superseded_by=successor_in(line.text) if status == "superseded" else None,
        supersedes=numbers_in(outline.value("supersedes")),
        supersedes_line=outline.line_of("supersedes"),
        mentions=ids_in(" ".join(one.text for one in outline.sections)),
        context=outline.text_of("Context", "Context and Problem Statement"),
        decision=outline.text_of("Decision", "Decision Outcome", "Decisions", "Proposal"),
        alternatives=outline.text_of("Considered Options", "Alternatives", "Alternatives considered"),
        consequences=outline.text_of("Consequences"),
        substance=hashlib.sha256(" ".join(words).encode()).hexdigest(),
        paths=_paths_in(outline.value("paths") or outline.value("governs")),
        dated=outline.value("date"),
        revisit=outline.value(revisit),
        revisit_line=outline.line_of(revisit),
    )


def _paths_in(text: str) -> list[str]:
    """Apart by commas or spaces, or a YAML list. Where some are in backticks, the rest is a remark."""
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    elif "`" not in text:  # the reader has taken the outermost quotes, so the rest no longer pair up
        text = re.sub(r"[\"']", "", text)
    found = _PATH.findall(re.sub(r"(?<!\S)\([^()]*\)(?![^\s,;])", "", text))
    paths = [one[0] for one in found if one[0]] or ["".join(one) for one in found]
    return list(dict.fromkeys(path for path in paths if path.lower() not in ("-", "none", "n/a", "and")))


def _status_line(outline: Outline) -> Line:
    """The first thing said of the status, unless that is struck out or a later clause says `Superseded by`."""
    said = [outline.fields["status"]] if "status" in outline.fields else []
    if section := outline.section("Status"):
        said += [Line(section.line, section.heading.partition(":")[2]), *section.prose]
    for section in outline.sections[:2] if not said else ():
        for index, (number, text) in enumerate(section.prose):
            if re.fullmatch(r"(?i)###+ status:?\s*", text):
                said += [line for line in section.prose[index + 1 : index + 4] if not line.text.startswith("#")]
            elif row := re.match(r"(?i)\|[ *]*status[ *:]*\|([^|]*)", text):
                said.append(Line(number, row[1]))
    noise = r"(?i)~~[^~]*~~|:[a-z_]{1,40}:|^\W{0,6}status\W{0,3}:"
    said = [Line(number, plain) for number, text in said if first_word(plain := re.sub(noise, "", text))]
    for number, text in said:
        if later := re.search(r"(?i)(?:^|[,;.])\W{0,6}(super[cs]eded by\b.*)", text):
            return Line(number, later[1])
    return said[0] if said else Line(outline.title.number, "")


def index_tables(outline: Outline) -> list[Table]:
    return [table for section in outline.sections for table in section.tables() if "status" in table.columns[1:]]


def _index_rows(tables: Sequence[Table]) -> Iterator[tuple[int, Line, int]]:
    """Each row's ADR, and which of its cells is the status."""
    for table in tables:
        for row in table.rows:
            cells, column = cells_of(row.text), table.columns.index("status", 1)
            if len(cells) > column and (number := re.search(r"[0-9]{1,4}", cells[0])):
                yield int(number[0]), row, column


def read_index(outline: Outline) -> dict[int, Line]:
    """The status that each row gives."""
    rows = _index_rows(index_tables(outline))
    return {number: Line(row.number, cells_of(row.text)[column]) for number, row, column in rows}


def index_agrees(adr: Adr, status: str) -> bool:
    return first_word(status) == adr.status and adr.superseded_by in (None, successor_in(status))


def mend_index(lines: list[str], tables: Sequence[Table], adrs: Sequence[Adr]) -> None:
    """A row keeps its wording, which people add to; only a wrong status is replaced. New rows end the first table."""
    by_number, listed = {adr.number: adr for adr in adrs}, set[int]()
    for number, row, column in _index_rows(tables):
        listed.add(number)
        if (adr := by_number.get(number)) and not index_agrees(adr, cells_of(row.text)[column]):
            cells = re.split(r"(?<!\\)\|", lines[row.number - 1])
            cells[column + row.text.lstrip().startswith("|")] = f" {adr.standing} "
            lines[row.number - 1] = "|".join(cells).rstrip()
    end = (tables[0].rule, *tables[0].rows)[-1].number
    lines[end:end] = [_index_row(adr, tables[0]) for adr in adrs if adr.number not in listed]


def _index_row(adr: Adr, table: Table) -> str:
    known = {"title": adr.title, "status": adr.standing, "scope": adr.scope, "date": adr.dated}
    cells = [f"{adr.number:04}", *(known.get(name, "") for name in table.columns[1:])]
    cells[1] = cells[1] or adr.title * ("title" not in table.columns)
    row = " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells)
    return f"| {row} |" if table.rule.text.lstrip().startswith("|") or not cells[-1] else row
