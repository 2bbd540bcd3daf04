"""Reads one file into everything that is known from it alone, so that an unchanged file is never read again."""

import msgspec

from decisions_app.documents import layout
from decisions_app.documents.adrs import Adr, read_adr, read_index
from decisions_app.documents.findings import Finding
from decisions_app.documents.outline import Line, Outline, Unreadable, decode, read_outline
from decisions_app.documents.requirements import Requirement, misplaced, read_requirements
from decisions_app.revisiting import HOW_TO_WRITE, read_rule
from packages_app.designs import tdd_rules
from packages_app.designs.notes import Blocker, Learning, open_blockers, read_learnings
from packages_app.designs.tdds import Design, every_task_is_ticked, read_plan, read_tdd
from throughline_site.core import config

_ADVICE = ("dependency.no_alternative", "scope-override")  # judged from wording, so the critique has the last word

_TDD_FIELDS = {name: name for name in ("depends on", "supersedes", "adr constraints")}
_TDD_FIELDS |= {"dependencies": "depends on", "blocked by": "depends on"}
_ADR_FIELDS = {name: name for name in ("paths", "revisit", "supersedes", "scope")}


class Reading(msgspec.Struct, omit_defaults=True):
    path: str
    kind: layout.Kind
    title: str = ""
    is_sound: bool = True  # otherwise records that came from it are left as they were
    findings: list[Finding] = []
    requirements: list[Requirement] = []
    design: Design | None = None
    adr: Adr | None = None
    index: dict[int, Line] = {}
    blockers: list[Blocker] = []
    learnings: list[Learning] = []
    is_finished: bool = False

    def malformed(self, line: int, cause: str, fix: str) -> None:
        self.is_sound = False
        self.findings.append(Finding(self.path, line, "document.malformed", f"It cannot be read: {cause}.", fix))


def bounds() -> list[float]:
    return [config.most_tdd_lines(), config.most_tdd_files(), config.most_tdd_file_diff()]


def read(path: str, kind: layout.Kind, content: bytes) -> Reading:
    reading = Reading(path, kind)
    try:
        outline = read_outline(decode(content))
    except Unreadable as error:
        reading.malformed(error.line, str(error), "Save it as plain Markdown in UTF-8.")
    else:
        reading.title = outline.title.text
        if outline.unclosed_fence:
            reading.malformed(outline.unclosed_fence, "this code fence is never closed", "Close the fence.")
        elif kind in ("spec", "plan", "tasks", "adr") and all(section.is_empty for section in outline.sections):
            reading.malformed(1, "it is empty", "Restore it, or remove the file.")
        _read_contents(reading, outline)
    is_ours = kind in ("prd", "tdd") or (kind == "adr" and layout.folder_of(path).lower() == layout.ADR_FOLDER)
    if not is_ours or (reading.adr and reading.adr.is_foreign):
        reading.findings = [finding.as_warning() for finding in reading.findings]
    return reading


def _read_contents(reading: Reading, outline: Outline) -> None:
    path = reading.path
    match reading.kind:
        case "prd" | "spec":
            reading.requirements = list(read_requirements(path, outline))
            if reading.kind == "prd" and reading.is_sound and not outline.every_section("Requirements"):
                reading.malformed(outline.title.number, "it has no Requirements section", "Add `## Requirements`.")
            for one in misplaced(path, outline) if reading.kind == "prd" and reading.is_sound else ():
                message, fix = f"{one.id} is outside Requirements, and is not read.", "Move it there."
                reading.findings.append(Finding(path, one.line, "requirement.misplaced", message, fix, "warning"))
        case "misnamed":
            fix = "Name it NNNN-slug.md, with four digits."
            reading.findings.append(Finding(path, 1, "document.misnamed", "It is not read under this name.", fix))
        case "tdd":
            reading.design = read_tdd(path, outline)
            _check_tdd(reading, reading.design, outline)
            _check_spelling(reading, outline, _TDD_FIELDS)
        case "adr":
            reading.adr = read_adr(path, outline)
            _check_adr(reading, reading.adr)
            _check_spelling(reading, outline, _ADR_FIELDS)
        case "plan":
            reading.design = read_plan(path, outline)
        case "tasks":
            reading.is_finished = every_task_is_ticked(outline)
        case "index":
            reading.index = read_index(outline)
        case "blockers":
            reading.blockers = open_blockers(outline)
            _check_name(reading, layout.BLOCKERS)
        case "learnings":
            reading.learnings = list(read_learnings(outline))
            _check_name(reading, layout.LEARNINGS)


def _check_name(reading: Reading, name: str) -> None:
    if reading.path != name:
        message = "Builds do not read or write it under this name."
        reading.findings.append(Finding(reading.path, 1, "document.misnamed", message, f"Name it {name}."))


def _check_spelling(reading: Reading, outline: Outline, fields: dict[str, str]) -> None:
    for line, key, meant in outline.misspelt(fields):
        if not (reading.adr and reading.adr.revisit and meant == "revisit"):  # it has several names
            message, fix = f"`{key}` is not read.", f"Write `{meant.capitalize()}:` if that is meant."
            reading.findings.append(Finding(reading.path, line, "frontmatter.misspelt", message, fix, "warning"))


def _check_tdd(reading: Reading, design: Design, outline: Outline) -> None:
    is_waived, about_the_waiver = tdd_rules.override_of(outline)
    for fault in (*tdd_rules.faults_of(design, outline), *about_the_waiver):
        reading.findings.append(Finding(design.path, *fault, "warning" if fault[1] in _ADVICE else "error"))
    for fault in tdd_rules.bounds_exceeded(outline, *bounds()):
        reading.findings.append(Finding(design.path, *fault, "warning" if is_waived else "error"))
    reading.is_sound &= design.status != "unknown" and len(outline.sections) > 1


def _check_adr(reading: Reading, adr: Adr) -> None:
    try:
        read_rule(adr.revisit)
    except ValueError as error:
        message, fix = f"It will never be due for a revisit: {error}.", f"Write {HOW_TO_WRITE}."
        reading.findings.append(Finding(adr.path, adr.revisit_line, "adr.revisit", message, fix, "warning"))
    if adr.is_foreign:
        return
    if adr.status == "unknown":
        fix = "Write `Status:` and proposed, accepted or `superseded by NNNN`."
        reading.findings.append(
            Finding(adr.path, adr.status_line, "adr.status", "The status is not known.", fix, "warning")
        )
    if not adr.decision:
        fix = "Say what was decided under `## Decision`."
        reading.findings.append(Finding(adr.path, 1, "adr.decision", "It states no decision.", fix, "warning"))
    reading.is_sound &= adr.status != "unknown"
