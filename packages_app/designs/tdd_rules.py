"""The rules that one TDD can be held to by itself."""

import re
from collections.abc import Iterator

from decisions_app.documents import layout
from decisions_app.documents.outline import Outline, Section
from decisions_app.documents.requirements import ids_in
from packages_app.designs.tdds import Design, path_in

Fault = tuple[int, str, str, str]  # line, rule, message, fix

SEQUENCING = ("Sequencing / implementation plan", "Sequencing", "Implementation plan")
_REQUIRED = (
    ("Approach", "section.approach"),
    ("Verification plan", "section.verification_plan"),
    ("Requirement traceability", "section.traceability"),
    ("Dependencies considered", "section.deps_considered"),
    ("Touched files", "missing-section"),
    ("Expected diff size", "missing-section"),
)
_PLACEHOLDERS = (
    *("to be determined", "to be decided", "verify it works", "verify it is correct", "tests will pass"),
    *("the change works as expected", "handle errors appropriately", "handle errors gracefully", "add validation"),
)
_PLACEHOLDER = re.compile(r"\b(?:(?<!<)tbd|tbd(?!>)|" + "|".join(_PLACEHOLDERS).replace(" ", r"\s+") + r")\b")
_HINTS = ("tbd", "determined", "decided", "verify", "will", "works", "handle", "validation")
_INLINE_CODE = re.compile(r"(?<!`)(`{1,3})(?!`)(?:[^\n]|\n(?!\s*\n)){1,2000}?(?<!`)\1(?!`)")
_ESTIMATE = re.compile(r"(?<![\w.,])([0-9][0-9,]{0,11})\+?\s*lines?\b", re.IGNORECASE)


def faults_of(design: Design, outline: Outline) -> Iterator[Fault]:
    yield from _header(design, outline)
    for name, rule in _REQUIRED:
        if not outline.section(name):
            yield outline.title.number, rule, f"There is no {name} section.", f"Add `## {name}`."
    for section in outline.sections:
        if section.heading and section.is_empty:
            yield (
                section.line,
                "section.empty",
                f"{section.heading} is empty.",
                "Fill it in, or say why it is not needed.",
            )
        yield from _placeholders(section)
    for names, check in (
        (("Requirement traceability",), _traceability),
        (SEQUENCING, _steps),
        (("Dependencies considered",), _dependencies),
        (("Touched files",), _touched_files),
        (("Expected diff size",), _estimates),
    ):
        if found := outline.section(*names):
            yield from check(design, found)


def _header(design: Design, outline: Outline) -> Iterator[Fault]:
    if design.status == "unknown" or (design.status == "superseded" and design.superseded_by is None):
        fix = "Write `Status:` and draft, ready, implemented or `superseded by NNNN`."
        yield outline.line_of("status"), "frontmatter.status", "The status is missing or not valid.", fix
    if not outline.value("prd refs"):
        fix = "List its requirements, as in `PRD refs: FR-1, FR-2`."
        yield outline.line_of("prd refs"), "frontmatter.prd_refs", "There are no PRD refs.", fix
    if not (outline.value("prd rev") or outline.value("supersedes")):
        fix = "Add `PRD-rev:` with the output of `git log -1 --format=%h docs/PRD.md`."
        yield outline.line_of("prd rev"), "frontmatter.prd_rev", "There is neither PRD-rev nor Supersedes.", fix


def _placeholders(section: Section) -> Iterator[Fault]:
    text = "\n".join(line.text for line in section.prose).lower()
    if any(hint in text for hint in _HINTS) and _PLACEHOLDER.search(text):
        text = _INLINE_CODE.sub(lambda code: "`" + "\n" * code[0].count("\n"), text)
        row = position = 0
        for found in _PLACEHOLDER.finditer(text):
            row, position = row + text.count("\n", position, found.start()), found.start()
            message = f'"{" ".join(found[0].split())}" is a placeholder.'
            yield section.prose[row].number, "placeholder.forbidden_phrase", message, "Say exactly what is meant."


def _traceability(design: Design, section: Section) -> Iterator[Fault]:
    if not (any(table.rows for table in section.tables()) or any(ids_in(bullet.text) for bullet in section.bullets)):
        fix = "Give each requirement a table row or a `- FR-n` bullet."
        yield section.line, "section.traceability", "Requirement traceability has no row or bullet.", fix
    traced = set(ids_in("\n".join(line.text for line in section.prose)))
    for id in design.requirements:
        if id not in traced:
            fix = "Add a row that says what meets it, or take it out of PRD refs."
            yield section.line, "traceability.untraced", f"{id} is in PRD refs but is not traced.", fix


def _steps(design: Design, section: Section) -> Iterator[Fault]:
    labels = [(line, found[1]) for line, text in section.prose if (found := re.match(r"([0-9]+[a-z]?)[.)]\s", text))]
    for expected, (line, label) in enumerate(labels, 1):
        if label != str(expected):
            yield line, "sequencing.labels", f"Step {expected} is labelled {label}.", "Number the steps 1, 2, 3 and on."
            return


def _dependencies(design: Design, section: Section) -> Iterator[Fault]:
    weighed = (
        r"(?i)\b(no|none|nothing|not|n/a|reject\w*|alternatives?|instead|rather|over|versus|vs|existing|already)\b"
    )
    if not section.is_empty and not re.search(weighed, section.text):
        fix = "Name a rejected alternative for each new dependency and say why, or say that there is none."
        yield section.line, "dependency.no_alternative", "No alternative seems to have been weighed.", fix


def _touched_files(design: Design, section: Section) -> Iterator[Fault]:
    if not (section.bullets or section.is_empty):
        yield section.line, "touched-files-malformed", "No file is listed in a bullet.", "Give each file one."
    for line, bullet in section.bullets:
        if not (path := path_in(bullet)):
            yield line, "touched-files-malformed", "This bullet has no path.", "Write it as - `path` — purpose."
        elif not layout.is_inside(path):
            yield line, "touched-files-malformed", f"{path} is outside the repository.", "Give a path from its root."
        elif "." not in path and re.match(r"[^\s`:]+( [^\s`(:—\u2013-]\S*)*? [^\s`(]+\.\w+\s+[—\u2013-]", bullet):
            yield line, "touched-files-malformed", f"The path is read as {path}.", "Put all of it in backticks."


def _estimates(design: Design, section: Section) -> Iterator[Fault]:
    if not (section.bullets or section.is_empty):
        yield section.line, "expected-diff-malformed", "No file is listed in a bullet.", "Give each file one."
    for line, bullet in section.bullets:
        if not (path_in(bullet) and _ESTIMATE.search(bullet)):
            yield line, "expected-diff-malformed", "This is not a path with an estimate.", "Write - `path` — N lines."


def bounds_exceeded(outline: Outline, most_lines: float, most_files: float, most_diff: float) -> Iterator[Fault]:
    split = "Split the TDD, or justify it under `## Scope override`."
    if (length := sum(len(section.lines) + 1 for section in outline.sections[1:])) > most_lines:
        yield outline.sections[1].line, "tdd-doc-size", f"It has {length} lines; the bound is {most_lines}.", split
    if (touched := outline.section("Touched files")) and len(touched.bullets) > most_files:
        yield (
            touched.line,
            "touched-files",
            f"It touches {len(touched.bullets)} files; the bound is {most_files}.",
            split,
        )
    for line, bullet in section.bullets if (section := outline.section("Expected diff size")) else ():
        size = max((int(found.replace(",", "")) for found in _ESTIMATE.findall(bullet.partition("(")[0])), default=0)
        size = size or (int(first[1].replace(",", "")) if (first := _ESTIMATE.search(bullet)) else 0)
        if size > most_diff and not re.search(r"(?i)\(exception:\s*[^\s)]", bullet):
            message = f"{path_in(bullet)} changes by {size} lines; the bound is {most_diff}."
            yield line, "per-file-diff", message, "Split the change, or add `(exception: why)`."


def override_of(outline: Outline) -> tuple[bool, list[Fault]]:
    """Whether the bounds are waived, and what is wrong with the waiver."""
    if (section := outline.section("Scope override")) is None:
        return False, []
    length = len(" ".join(section.text.split()))
    fault = (section.line, "scope-override", f"The justification has {length} characters.", "Give it 20 to 400.")
    return length >= 20, [] if 20 <= length <= 400 else [fault]
