"""Every finding in a library: each file's own, and those that lie between files."""

from collections.abc import Collection, Iterable, Iterator

from decisions_app.documents import layout
from decisions_app.documents.adrs import Adr, index_agrees
from decisions_app.documents.findings import Finding
from packages_app.designs.library import Library
from packages_app.designs.tdds import Design, in_a_cycle


def lint(library: Library, merged: Iterable[Adr] = (), earlier: Collection[str] = ()) -> list[Finding]:
    """`merged` are the ADRs as they were approved, against which edits are found.

    `earlier` are the paths of the documents that the branch began with. A TDD that it adds is no history yet.
    """
    checks = (_requirements, _references, _supersession, _numbers, _index)
    findings = [finding for check in checks for finding in check(library)] + list(_edits(library, merged))
    findings += [finding for reading in library.readings for finding in reading.findings]
    numbers = {layout.number_of(path) for path in earlier if layout.kind_of(path) == "tdd"} | {None}
    lenient = {one.path for one in library.designs if one.is_history and (one.number in numbers or not earlier)}
    lenient |= {adr.path for adr in library.decisions if adr.is_foreign} | {one.path for one in library.of_kind("spec")}
    findings = [finding.as_warning() if finding.path in lenient else finding for finding in findings]
    return sorted(findings, key=lambda finding: (finding.path, finding.line))


def _numbered(library: Library, kind: layout.Kind) -> set[tuple[str, int | None]]:
    """By file name, so that a malformed document does not fault those that cite it."""
    return {(layout.folder_of(one.path), layout.number_of(one.path)) for one in library.of_kind(kind)}


def _requirements(library: Library) -> Iterator[Finding]:
    covered = {id for design in library.designs if design.status != "superseded" for id in design.requirements}
    seen: dict[str, int] = {}
    for reading in library.readings:
        for one in reading.requirements:
            place = (one.path, one.line)
            if seen.setdefault(one.id, one.line) != one.line:
                message = f"{one.id} is already defined at line {seen[one.id]}."
                yield Finding(*place, "requirement.duplicate", message, "Give this one the next free id.")
            elif reading.kind == "prd" and not one.retired:
                if not one.acceptance:
                    message, fix = (
                        f"{one.id} has no acceptance criterion.",
                        "Add `Acceptance:` and what a user observes.",
                    )
                    yield Finding(*place, "requirement.no_acceptance", message, fix, "warning")
                if one.id not in covered:
                    fix = "Design it with tdd-author, or retire it."
                    yield Finding(*place, "requirement.uncovered", f"No TDD covers {one.id}.", fix, "warning")


def _references(library: Library) -> Iterator[Finding]:
    known = {requirement.id for requirement in library.requirements}
    can_tell = all(prd.is_sound for prd in library.of_kind("prd"))
    adrs = {number for _, number in _numbered(library, "adr")}
    tdds = {number for _, number in _numbered(library, "tdd")}
    superseded = {adr.number for adr in library.decisions if adr.status == "superseded"}
    circular = in_a_cycle(library.designs)
    for design in library.designs:
        if design.number in circular:
            message = "It waits for itself, through its dependencies."
            yield Finding(*_at(design, "depends on"), "dependency.cycle", message, "Drop one of them.")
        for id in design.requirements:
            if id not in known and can_tell:
                place, fix = _at(design, "prd refs"), "Correct the id, or add the requirement first."
                yield Finding(*place, "reference.unknown_requirement", f"The PRD has no {id}.", fix)
        for number in design.adrs:
            place = _at(design, "adr constraints")
            if number not in adrs:
                yield Finding(*place, "reference.unknown_adr", f"There is no ADR {number:04}.", "Correct the number.")
            elif number in superseded and not design.is_history:
                message = f"ADR {number:04} is superseded."
                yield Finding(*place, "reference.superseded_adr", message, "Cite its successor.", "warning")
        for number in design.depends_on:
            if number not in tdds:
                message = f"There is no TDD {number:04}."
                yield Finding(*_at(design, "depends on"), "reference.unknown_tdd", message, "Correct the number.")


def _at(design: Design, field: str) -> tuple[str, int]:
    return design.path, design.lines.get(field, 1)


def _supersession(library: Library) -> Iterator[Finding]:
    known = _numbered(library, "tdd") | _numbered(library, "adr")
    documents: list[tuple[Design | Adr, int, int]] = [
        *((one, _at(one, "status")[1], _at(one, "supersedes")[1]) for one in library.designs),
        *((one, one.status_line, one.supersedes_line) for one in library.decisions),
    ]
    standing = {(layout.folder_of(one.path), one.number) for one, *_ in documents if one.status != "superseded"}
    for one, status_line, supersedes_line in documents:
        for number in one.supersedes:
            if (layout.folder_of(one.path), number) in standing and one.status not in ("proposed", "superseded"):
                message, fix = f"{number:04} still stands.", f"Set its status to `superseded by {one.number:04}`."
                yield Finding(one.path, supersedes_line, "supersession.unmarked", message, fix, "warning")
        named = [(supersedes_line, "predecessor", number) for number in one.supersedes]
        named += [(status_line, "successor", one.superseded_by)] if one.superseded_by is not None else []
        for line, role, number in named:
            if (layout.folder_of(one.path), number) not in known or number == one.number:
                message = f"Its {role} {number:04} {'is itself' if number == one.number else 'does not exist'}."
                yield Finding(one.path, line, "supersession.broken", message, "Correct the number, or add that file.")


def _numbers(library: Library) -> Iterator[Finding]:
    first: dict[tuple[str, int | None], str] = {}
    for reading in (*library.of_kind("tdd"), *library.of_kind("adr")):
        earlier = first.setdefault((layout.folder_of(reading.path), layout.number_of(reading.path)), reading.path)
        if earlier != reading.path:
            fix = "Give the newer of the two the next free number."
            yield Finding(reading.path, 1, "number.duplicate", f"{earlier} has the same number.", fix)


def _index(library: Library) -> Iterator[Finding]:
    index = next(iter(library.of_kind("index")), None)
    path, fix = index.path if index else layout.ADR_INDEX, "Run `throughline adr index`."
    for adr in library.decisions:
        row = index.index.get(adr.number) if index else None
        if adr.is_foreign or adr.status == "unknown":
            continue
        if row is None:
            yield Finding(path, 1, "adr.index", f"ADR {adr.number:04} has no row.", fix, "warning")
        elif not index_agrees(adr, row.text):
            yield Finding(path, row.number, "adr.index", f"ADR {adr.number:04} is {adr.standing}.", fix, "warning")


def _edits(library: Library, merged: Iterable[Adr]) -> Iterator[Finding]:
    by_path = {adr.path: adr for adr in library.decisions}
    by_number = {(layout.folder_of(adr.path), adr.number): adr for adr in library.decisions}
    present, substances = _numbered(library, "adr"), {adr.substance for adr in library.decisions}
    fix = "Restore it, and supersede it with `throughline adr new --supersedes`."
    for old in merged:
        if old.status in ("accepted", "superseded") and not old.is_foreign:
            place = (layout.folder_of(old.path), old.number)
            new = by_path.get(old.path) or by_number.get(place)
            is_reopened = new is not None and new.status in ("proposed", "unknown")
            if is_reopened or (old.substance not in substances and (new or place not in present)):
                message = f"ADR {old.number:04} was accepted, and has been {'edited' if new else 'removed'}."
                yield Finding((new or old).path, 1, "adr.edited", message, fix)
