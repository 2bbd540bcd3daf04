"""Documents as people name, spell and lay them out."""

from unicodedata import normalize

import pytest

from decisions_app.documents import layout
from packages_app.designs.library import Library
from packages_app.designs.lint import lint
from packages_app.designs.reading import read
from packages_app.models import Package
from tests.support.documents import ADR_PATH, CLEAN, PRD, TDD_PATH, adr, tdd
from throughline_site.core.git import find_repository
from throughline_site.workspace.design.authoring import write_index, write_tdd


def reading(path, text):
    return read(path, layout.kind_of(path), text.encode())


@pytest.mark.parametrize(
    ("path", "text", "rule", "line"),
    [
        (TDD_PATH, tdd(header="PRD-rev: abc1234\nDepend on: 0002"), "frontmatter.misspelt", 5),
        (TDD_PATH, tdd(header="PRD-rev: abc1234\nDependencies: 0002"), "frontmatter.misspelt", 5),
        (ADR_PATH, adr(header="Supercedes: 0002"), "frontmatter.misspelt", 4),
        (ADR_PATH, adr(header="Path: src/**"), "frontmatter.misspelt", 4),
        (TDD_PATH, tdd().replace("`notes.py` — the", "my app/notes.py — the"), "touched-files-malformed", 31),
        ("docs/PRD.md", PRD.replace("- **FR-2", "```\n- **FR-2") + "```sh\nnotes\n```\n", "document.malformed", 7),
        ("docs/tdd/learnings.md", "# Learnings", "document.misnamed", 1),
    ],
    ids=range(7),
)
def test_what_is_not_read_is_named(path, text, rule, line):
    assert [(one.rule, one.line) for one in reading(path, text).findings] == [(rule, line)]


def test_look_alikes_are_left_alone():
    shown = "\n````md\n## Example\n```sh\nnotes\n```\n````\n"
    header = "Revision: 2\nSuperseded by: none\nRevisit on: 2040-01-01\nReviewed: yes"

    assert reading(ADR_PATH, adr(header=header) + shown).findings == []
    assert reading(TDD_PATH, tdd().replace("`notes.py` — the", "Makefile — runs notes.py — the")).findings == []


def test_decomposed_accents_are_no_change():
    def meaning(form):
        title = normalize(form, "Café crème")
        prd = reading("docs/PRD.md", PRD.replace("Add a note", title))
        decision = reading(ADR_PATH, adr(title=title)).adr
        return prd.requirements, decision.title, decision.substance, layout.slug(title)

    assert meaning("NFD") == meaning("NFC")


def test_notes_are_read_in_any_case_and_with_spaces_in_paths():
    text = "## l-1: io\n* **Subject Area Hints**: Files=[`my app/a.py`, b.py] TAGS=[io]"
    (learning,) = reading(layout.LEARNINGS, text).learnings
    blockers = reading(layout.BLOCKERS, "- [] One\n- [x] Two\n* [ ] Three").blockers

    assert (learning.files, learning.tags) == (["my app/a.py", "b.py"], ["io"])
    assert [one.text for one in blockers] == ["One", "Three"]
    assert layout.named_adr_folder("my docs\\adr\r\n".encode("utf-16")) == "my docs/adr"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "No | Title | Status\n---|---|---\n1 | Mine | proposed\n\nEnd\n",
            "No | Title | Status\n---|---|---\n1 | Mine | accepted\n0002 | B | accepted\n\nEnd\n",
        ),
        (
            "\ufeff| # | Title | Date | **STATUS** |\r\n|-|-|-|-|\r\n| 1 | Mine | May | proposed |",
            "\ufeff| # | Title | Date | **STATUS** |\r\n|-|-|-|-|\r\n| 1 | Mine | May | accepted |\r\n"
            "| 0002 | B | 2026-03-02 | accepted |\r\n",
        ),
    ],
    ids=["no outer pipes", "other columns"],
)
def test_the_index_is_mended_in_its_own_table(box, before, after):
    box.commit(CLEAN | {"docs/adr/0002-b.md": adr(2, "B"), layout.ADR_INDEX: before})

    write_index(box.repo)

    assert (box.repo / layout.ADR_INDEX).read_bytes().decode() == after
    assert lint(Library.in_folder(box.repo)) == []


def test_folders_in_another_case_are_read_and_written_in(box):
    box.commit({path.replace("docs", "Docs").replace("/tdd", "/TDD"): text for path, text in CLEAN.items()})

    assert len(Library.in_folder(box.repo).readings) == len(CLEAN)
    assert Library.in_folder(box.repo) == Library.at_commit(box.repo, "HEAD")
    assert write_tdd(find_repository(box.repo), "Next", [], []) == "Docs/TDD/0002-next.md"


def test_a_tdd_is_history_only_once_it_is_merged(box):
    box.commit(CLEAN)
    box.git("switch", "-qc", "work")
    box.commit({"docs/tdd/0002-b.md": tdd(2, status="implemented").replace("one file", "TBD")})
    assert "error placeholder" in box.run("lint").stdout

    box.git("branch", "-f", "main")

    assert "warning placeholder" in box.ok("lint")


def test_a_finished_plan_stays_done_when_its_tasks_are_deleted(box, merge):
    merge({"specs/002-add/plan.md": "# Plan\nAdd.", "specs/002-add/tasks.md": "- [x] T001 a"})
    box.git("rm", "-q", "specs/002-add/tasks.md")

    merge({"specs/002-add/plan.md": "# Plan\nAdded."})
    assert Package.objects.get(key="002-add").status == "done"

    merge({"specs/002-add/tasks.md": "- [ ] T001 b"})
    assert Package.objects.get(key="002-add").status == "ready"
