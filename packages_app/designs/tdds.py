"""Designs: a TDD, or the plan of a spec-kit feature."""

import re
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import msgspec

from decisions_app.documents import layout
from decisions_app.documents.outline import Outline, first_word, numbers_in, successor_in
from decisions_app.documents.requirements import ids_in

STATUSES = ("draft", "ready", "implemented", "superseded")
UNBUILT = ("draft", "ready")


class Design(msgspec.Struct):
    path: str
    title: str
    status: str
    number: int | None = None  # a spec-kit plan has none
    requirements: list[str] = []
    prd_rev: str = ""
    origin: str = ""
    adrs: list[int] = []
    supersedes: list[int] = []
    superseded_by: int | None = None
    depends_on: list[int] = []
    touched_files: list[str] = []
    approach: str = ""
    verification_plan: str = ""
    lines: dict[str, int] = {}  # of the header fields

    @property
    def is_history(self) -> bool:
        return self.status in ("implemented", "superseded")


def read_tdd(path: str, outline: Outline) -> Design:
    status = first_word(outline.value("status"))
    touched = outline.section("Touched files")
    paths = [path_in(bullet.text) for bullet in touched.bullets] if touched else []
    revision = re.search(r"\b[0-9a-f]{7,64}\b", outline.value("prd rev").lower())
    return Design(
        path=path,
        number=layout.number_of(path),
        title=re.sub(r"(?i)^(TDD[- ]?[0-9]+|[0-9]{4})\s*[:.—-]?\s*", "", outline.title.text)
        or path.rpartition("/")[2][5:-3],
        status=status if status in STATUSES else "unknown",
        requirements=ids_in(outline.value("prd refs")),
        prd_rev=revision[0] if revision else "",
        origin=outline.value("promoted from"),
        adrs=numbers_in(outline.value("adr constraints")),
        supersedes=numbers_in(outline.value("supersedes")),
        superseded_by=successor_in(outline.value("status")) if status == "superseded" else None,
        depends_on=numbers_in(outline.value("depends on")),
        touched_files=list(dict.fromkeys(one for one in paths if one and layout.is_inside(one))),
        approach=outline.text_of("Approach"),
        verification_plan=outline.text_of("Verification plan"),
        lines={key: line.number for key, line in outline.fields.items()},
    )


def read_plan(path: str, outline: Outline) -> Design:
    """Its requirements and its status come from the files beside it."""
    title = re.sub(r"(?i)^Implementation Plan:\s*", "", outline.title.text) or path.split("/")[-2]
    return Design(path, title, "draft", approach=outline.text_of("Summary"))


def every_task_is_ticked(outline: Outline) -> bool:
    lines = (line.text for section in outline.sections for line in section.prose)
    boxes = [
        found[1] for text in lines if (found := re.match(r"\s*[-*+]\s+\[(.)\]\s+(?:\[\w+\]\s*)*[*_]*T[0-9]", text))
    ]
    return bool(boxes) and all(box in "xX" for box in boxes)


def path_in(bullet: str) -> str:
    left = re.split(r"—|(?:^|\s)(?:\u2013|--?)\s", bullet)[0].strip().strip("*")
    found = re.match(r"`([^`]*)`|(\S+)", left)
    return (found[1] or (found[2] or "").rstrip(":*")).strip() if found else ""


def last_of(onward: Mapping[int, int], number: int) -> int | None:
    """The end of a chain of successors. None if it runs in a circle."""
    for _ in range(len(onward) + 1):
        if number not in onward:
            return number
        number = onward[number]
    return None


def awaited_by(designs: Sequence[Design]) -> dict[str, list[int | None]]:
    """Each design's dependencies. A superseded one is never delivered, so its successor stands in."""
    onward = {one.number or 0: one.superseded_by for one in designs if one.superseded_by is not None}
    return {one.path: [last_of(onward, number) for number in one.depends_on] for one in designs}


def in_a_cycle(designs: Sequence[Design]) -> set[int | None]:
    awaited = awaited_by(designs)
    waits = {one.number: awaited[one.path] for one in designs if one.depends_on}
    found: set[int | None] = set()
    while True:
        try:
            TopologicalSorter({number: waits[number] for number in waits.keys() - found}).prepare()
        except CycleError as error:
            found.update(error.args[1])
        else:
            return found
