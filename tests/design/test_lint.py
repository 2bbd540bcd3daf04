import json
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decisions_app.documents.layout import kind_of
from packages_app.designs.library import Library
from packages_app.designs.lint import lint
from packages_app.designs.reading import read
from tests.support.documents import ADR_PATH, CLEAN, INDEX, PRD, TDD_PATH, adr, tdd


def library_of(files):
    encoded = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    return Library([read(path, kind_of(path), content) for path, content in encoded.items()])


def found(files):
    return [(finding.rule, finding.severity) for finding in lint(library_of(CLEAN | files))]


def test_clean_documents_have_no_finding():
    assert found({}) == []


@pytest.mark.parametrize(
    ("old", "new", "rule", "line"),
    [
        ("Status: draft", "Status: finished", "frontmatter.status", 2),
        ("PRD-rev: abc1234", "", "frontmatter.prd_rev", 1),
        ("## Approach", "## Idea", "section.approach", 1),
        ("## Verification plan", "### Verification plan", "section.verification_plan", 1),
        ("## Dependencies considered", "## Libraries", "section.deps_considered", 1),
        ("|---|---|\n", "", "section.traceability", 19),
        ("Keep the notes in one file.", "|---|", "section.empty", 6),
        ("in one file.", "somewhere, To Be\ndecided.", "placeholder.forbidden_phrase", 8),
        ("| FR-1, FR-2 |", "| FR-1, FR-22 |", "traceability.untraced", 19),
        ("2. List", "1a. List", "sequencing.labels", 13),
        ("## Touched files", "## Files", "missing-section", 1),
        ("`notes.py` — the", "— the", "touched-files-malformed", 31),
        ("`notes.py` — the", "`../notes.py` — the", "touched-files-malformed", 31),
        ("`notes.py` — the", "/etc/passwd — the", "touched-files-malformed", 31),
        ("— 40 lines", "— small", "expected-diff-malformed", 35),
        ("— 40 lines", "— 1,200 lines", "per-file-diff", 35),
        ("in one file.", "in one file." + "\nMore." * 470, "tdd-doc-size", 6),
        ("the command", "the command" + "\n- other.py — more" * 8, "touched-files", 29),
        ("FR-1, FR-2", "FR-1, FR-2, FR-9", "reference.unknown_requirement", 3),
        ("abc1234", "abc1234\nADR constraints: 0001, 0007", "reference.unknown_adr", 5),
        ("abc1234", "abc1234\nDepends on: 0007", "reference.unknown_tdd", 5),
        ("abc1234", "abc1234\nSupersedes: 0007", "supersession.broken", 5),
        ("1 files.", "1 files.\n\n```\nopen", "document.malformed", 38),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_is_an_error_at_its_line_and_only_a_warning_in_history(old, new, rule, line):
    faulty = tdd().replace(old, new)
    findings = [one for one in lint(library_of(CLEAN | {TDD_PATH: faulty})) if one.path == TDD_PATH]

    assert [(one.rule, one.line, one.severity) for one in findings] == [(rule, line, "error")]
    if "Status: draft" in faulty:
        assert found({TDD_PATH: faulty.replace("Status: draft", "Status: implemented")}) == [(rule, "warning")]


@pytest.mark.parametrize(
    "text",
    [
        "<TBD> and `TBD`",
        "```\n## Approach\nTBD\n```",
        "~~~~\n~~~\nTBD\n~~~~",
        "<!--\n## Old\n-->\nSo.",
        "<name>\nis it",
    ],
)
def test_look_alikes_are_no_fault(text):
    assert found({TDD_PATH: tdd().replace("Keep the notes in one file.", text)}) == []


def test_a_bound_yields_to_an_exception_an_override_or_the_environment(monkeypatch):
    large = tdd().replace("— 40 lines", "— 301 lines")

    assert found({TDD_PATH: large.replace("301 lines", "301 lines (exception: generated)")}) == []
    assert found({TDD_PATH: large + "\n## Scope override\nIt is one generated table."}) == [
        ("per-file-diff", "warning")
    ]
    assert ("per-file-diff", "error") in found({TDD_PATH: large + "\n## Scope override\nBig."})
    monkeypatch.setenv("THROUGHLINE_TDD_MAX_FILE_DIFF", "off")
    assert found({TDD_PATH: large}) == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"docs/PRD.md": PRD.replace("FR-3**", "FR-2**")}, ("requirement.duplicate", "error")),
        ({"docs/PRD.md": PRD.replace("Acceptance: `notes list`", "It")}, ("requirement.no_acceptance", "warning")),
        ({TDD_PATH: tdd(refs="FR-1")}, ("requirement.uncovered", "warning")),
        ({TDD_PATH: tdd().replace("No new dependency.", "Add rich.")}, ("dependency.no_alternative", "warning")),
        ({"docs/tdd/0001-twin.md": tdd()}, ("number.duplicate", "error")),
        ({"docs/adr/INDEX.md": INDEX.replace("accepted", "proposed")}, ("adr.index", "warning")),
        ({"docs/PRD.md": PRD.encode("utf-16")}, ("document.malformed", "error")),
        ({"docs/PRD.md": PRD + "<<<<<<< HEAD\n"}, ("document.malformed", "error")),
        ({"docs/decisions/0001-x.md": b"\xff"}, ("document.malformed", "warning")),
    ],
)
def test_a_fault_between_or_in_other_documents_is_found_once(files, expected):
    assert found(files) == [expected]


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "upper headings": lambda text: re.sub(r"(?m)^## .*", lambda heading: heading[0].upper(), text),
    "closed headings": lambda text: re.sub(r"(?m)^(## .*)", r"\1 ##", text),
    "underlined headings": lambda text: re.sub(r"(?m)^## (.*)", r"\1\n-----", re.sub(r"^# (T.*)", r"\1\n===", text)),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "front matter": lambda text: "---\nlayout: page\n## note: 1\n---\n" + text,
    "stars": lambda text: re.sub(r"(?m)^- ", "*   ", text).replace("\n  prints", "\n    prints"),
    "padding": lambda text: text.replace("|---", "| :--- ").replace(" | ", "    |  "),
    "bold fields": lambda text: re.sub(r"(?m)^(Status|PRD refs|PRD-rev|Scope):", r"- **\1:**", text),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "blank lines": lambda text: "\n\n" + text.replace("\nPRD", "\n\nPRD"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "a rule below the header": lambda text: text.replace("abc1234\n", "abc1234\n---\n"),
    "hyphens": lambda text: text.replace("—", "-"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_how_a_file_is_saved_changes_nothing(save):
    def meaning(library):
        parts = msgspec.to_builtins([*library.requirements, *library.designs, *library.decisions])
        return [{name: value for name, value in part.items() if "line" not in name} for part in parts], lint(library)

    assert meaning(library_of({path: save(text) for path, text in CLEAN.items()})) == meaning(library_of(CLEAN))


PIECES = ["# ", "## ", "- ", "**", "FR-1", "```", "\n", "\n\n", "|", "---", "Status: ", "superseded by ", "0001", "`"]
PIECES += [
    "Requirements",
    "Touched files",
    "<!--",
    "-->",
    "—",
    "\r",
    "\t",
    "> ",
    "1. ",
    "²",
    "\x0c",
    "9" * 30,
    " lines",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(list(CLEAN)), st.integers(0, 600))
def test_any_text_is_read_and_its_findings_lie_within_it(noise, path, place):
    text = CLEAN[path][:place] + noise + CLEAN[path][place:]
    library = library_of(CLEAN | {path: text})

    assert all(1 <= one.line <= len(re.split("\r|\n", text)) for one in lint(library) if one.path == path)
    assert msgspec.msgpack.encode(library.readings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# 9. Use DNS\n\n## Status\n\nApproved\n", ("Use DNS", "accepted", None)),
        ("# 4. Use DNS\n## Status\nSuperseded by [5. Use mDNS](0005-mdns.md)\n", ("Use DNS", "superseded", 5)),
        ("---\nstatus: 'superseded by ADR-0005'\n---\n# Use DNS\n", ("Use DNS", "superseded", 5)),
        ("# Use DNS\n\n* Status: Pending\n", ("Use DNS", "proposed", None)),
        ("# 2024 plan\n```\nstatus: accepted\n```\n", ("2024 plan", "unknown", None)),
    ],
)
def test_foreign_decisions_are_read_and_never_raise_an_error(text, expected):
    library = library_of({"doc/adr/0004-dns.md": text})

    assert [(one.title, one.status, one.superseded_by) for one in library.decisions] == [expected]
    assert "error" not in {finding.severity for finding in lint(library)}


@pytest.mark.parametrize(("box", "status"), [("X", "implemented"), (" ", "draft")])
def test_a_spec_kit_plan_covers_its_feature(box, status):
    feature = {"spec": "- **FR-001**: It MUST add", "plan": "# Plan", "tasks": f"- [x] T001 a\n- [{box}] T002 b"}

    (design,) = library_of({f"specs/002-add/{name}.md": text for name, text in feature.items()}).designs

    assert (design.status, design.requirements) == (status, ["002-add/FR-001"])


def test_the_command_needs_no_project_and_reports_in_three_forms(box):
    box.commit(CLEAN | {TDD_PATH: tdd().replace("one file", "TBD"), ".adr-dir": "notes\n", "notes/0001-a.md": "# A"})

    text, annotations, answer = (box.run("lint", *flags) for flags in ([], ["--github"], ["--json"]))

    assert (text.returncode, box.data.exists()) == (1, False)
    assert f"{TDD_PATH}:8: error placeholder.forbidden_phrase" in text.stdout
    assert annotations.stdout.startswith(f"::error file={TDD_PATH},line=8,title=placeholder.forbidden_phrase::")
    assert [one["path"] for one in json.loads(answer.stdout)["decisions"]] == [ADR_PATH, "notes/0001-a.md"]
    assert box.json("lint", "adr", cwd=box.repo / "docs")["designs"] == []


def test_an_accepted_adr_may_change_only_its_status_and_its_layout(box):
    box.commit(CLEAN)
    box.git("switch", "-qc", "work")
    box.commit(
        {ADR_PATH: adr(status="superseded by 0002").replace("a home", "a\r\nhome"), "docs/adr/0002-b.md": adr(2, "B")}
    )
    box.ok("lint")

    box.commit({ADR_PATH: adr().replace("a home", "a vault")})
    assert "adr.edited: ADR 0001 was accepted, and has been edited" in box.run("lint").stdout
    (box.repo / ADR_PATH).unlink()
    assert "adr.edited: ADR 0001 was accepted, and has been removed" in box.run("lint").stdout


def test_a_link_out_of_the_repository_is_not_followed(box):
    (box.root / "secret.md").write_text(adr(title="Quince"))
    box.commit(CLEAN | {".adr-dir": ".."})
    (box.repo / "docs/adr/0002-link.md").symlink_to(box.root / "secret.md")

    done = box.run("lint", "--json")

    assert (done.returncode, "Quince" in done.stdout, "not a file inside" in done.stdout) == (1, False, True)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("## Status\n~~Accepted~~ Superseded by [ADR-0005](x)", "superseded"),
        ("## Status\nAccepted\n\nSuperseded by [5. X](0005-x.md)", "superseded"),
        ("Status: accepted (its name superseded by 0005)", "accepted"),
        ("## Status: Accepted\n", "accepted"),
        ("### Status\n\n:white_check_mark: Accepted", "accepted"),
        ("## Status\n**Status:** Rejected", "rejected"),
        ("| Date | today |\n|---|---|\n| **Status** | Accepted |", "accepted"),
    ],
)
def test_a_status_is_read_as_people_write_it(status, expected):
    assert library_of({"doc/adr/0004-dns.md": f"# DNS\n{status}\n## Context\nSo."}).decisions[0].status == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("docs/PRD.md", "## Requirements\n- **FR-1** a\n## Non-functional requirements\n- **NFR-1** b", "FR-1 NFR-1"),
        ("docs/PRD.md", "## Requirements\n\nSecurity\n---\n- **FR-1 A.** *Retired* accounts are hidden", "FR-1"),
        ("specs/a/spec.md", "- **FR-001**: a\n  - **FR-001a**: b\n- FR-002.1: c", "a/FR-001 a/FR-001a a/FR-002.1"),
    ],
)
def test_no_live_requirement_is_lost(path, text, expected):
    assert [one.id for one in library_of({path: text}).requirements if not one.retired] == expected.split()


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        ({"docs/tdd/0002-b.md": tdd(2, more="```\na\n```\n<<<<<<< HEAD\n")}, "document.malformed"),
        ({TDD_PATH: tdd(header="PRD-rev: abc1234\nDepends on: TDD-1")}, "dependency.cycle"),
        ({TDD_PATH: tdd().replace("- `notes.py` — the command", "| notes.py |")}, "touched-files-malformed"),
        ({TDD_PATH: tdd().replace("— 40 lines", "— 10 lines out, 900 lines in")}, "per-file-diff"),
        ({"docs/tdd/0002-b.md": tdd(2, header="Supersedes: 0001")}, "supersession.unmarked"),
        ({"docs/tdd/002_b.md": tdd(2)}, "document.misnamed"),
        ({"docs/PRD.md": PRD + "\n- **FR-8 Late.** Why."}, "requirement.misplaced"),
        ({"specs/001-a/plan.md": ""}, "document.malformed"),
    ],
)
def test_nothing_is_passed_over_in_silence(files, rule):
    assert [name for name, _ in found(files)] == [rule]


@pytest.mark.parametrize("edited", [adr(title="Latency > 5"), adr(title="Latency < 5", status="proposed")])
def test_a_changed_sign_or_a_reopened_status_is_an_edit(edited):
    merged = library_of({ADR_PATH: adr(title="Latency < 5")}).decisions

    assert "adr.edited" in {finding.rule for finding in lint(library_of({ADR_PATH: edited}), merged)}
