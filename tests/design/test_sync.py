import re
import subprocess

import pytest

from decisions_app.models import Decision, Document, Mirror, Requirement
from decisions_app.services.decisions import reject_decision, supersede_decision
from decisions_app.services.documents import list_findings
from packages_app.models import Package
from packages_app.services import lifecycle, planning
from packages_app.services.discoveries import record_discovery
from tests.support.documents import ADR_PATH, CLEAN, PRD, TDD_PATH, adr, tdd
from tests.support.sandbox import wait_for
from throughline_site.core import journal
from throughline_site.core.refusals import WrongState
from throughline_site.workspace.design import snapshot, sync
from throughline_site.workspace.services.design import get_design_brief, list_coverage, sync_documents
from throughline_site.workspace.services.records import search


def statuses(model):
    return {row.public_id: row.status for row in model.objects.all()}


def test_merged_documents_become_requirements_packages_and_decisions(merge, human):
    package = Package.find(human, "TDD-0001")

    assert (package.status, package.source, package.paths_glob) == ("ready", TDD_PATH, ["notes.py"])
    assert "FR-1: `notes add milk` prints `1`." in package.acceptance_criteria
    assert statuses(Requirement) == {"FR-1": "live", "FR-2": "live", "FR-3": "retired"}
    assert statuses(Decision) == {1: "ratified"}
    assert {hit.kind for hit in search(human, "oldest").results} == {"requirement", "document"}


def test_history_is_never_ready_and_a_wait_passes_to_the_successor(merge, human):
    merge(
        {
            TDD_PATH: tdd(status="superseded by 0002"),
            "docs/tdd/0002-b.md": tdd(2, "B", "ready"),
            "docs/tdd/0003-c.md": tdd(3, "C", header="Depends on: 0001"),
            ADR_PATH: adr(status="superseded by 0007"),
            "docs/adr/0007-b.md": adr(7, "B"),
        }
    )
    assert (Package.find(human, "TDD-0003").depends_on, Package.find(human, "TDD-0003").waiting) == (["TDD-0002"], True)

    merge({"docs/tdd/0002-b.md": tdd(2, "B", "implemented")})

    assert statuses(Package) == {"TDD-0001": "abandoned", "TDD-0002": "done", "TDD-0003": "ready"}
    assert not Package.find(human, "TDD-0003").waiting
    assert list(Decision.objects.order_by("pk").values_list("status", "superseded_by")) == [
        ("superseded", 2),
        ("ratified", None),
    ]


def test_circles_are_reported_or_cut_and_stop_nothing(merge, human):
    merge(
        {
            TDD_PATH: tdd(header="Depends on: 0002"),
            "docs/tdd/0002-b.md": tdd(2, "B", header="Depends on: 0001"),
            ADR_PATH: adr(status="superseded by 0002"),
            "docs/adr/0002-b.md": adr(2, "B", "superseded by 0001"),
        }
    )

    assert "dependency.cycle" in {finding.rule for finding in list_findings(human).results}
    assert list(Decision.objects.values_list("superseded_by", flat=True)) == [None, None]


def test_an_unmerged_document_is_not_mirrored(merge, box):
    box.git("switch", "-qc", "work")

    assert merge({"docs/tdd/0002-b.md": tdd(2), "throughline.toml": 'integration_branch = "work"'}).changed == 0


def test_the_default_branch_can_name_another(merge, box):
    box.git("branch", "develop")
    assert merge({"throughline.toml": 'integration_branch = "develop"'}).branch == "develop"
    box.git("switch", "-q", "develop")

    assert merge({"docs/tdd/0002-b.md": tdd(2, "B")}).changed == 1


def test_a_mirrored_record_is_changed_only_through_its_file(merge, human, agent):
    lifecycle.claim_next(agent)
    for attempt in (
        lambda: planning.update_package(human, "TDD-0001", "Other"),
        lambda: lifecycle.abandon_package(human, "TDD-0001", "No"),
        lambda: lifecycle.set_package_status(agent, "TDD-0001", "done"),
        lambda: reject_decision(human, 1),
        lambda: supersede_decision(human, 1, 1),
    ):
        with pytest.raises(WrongState, match=r"mirrors docs/\w+/0001"):
            attempt()

    merge({TDD_PATH: tdd(title="Reworded")})
    assert (Package.objects.get().title, Package.objects.get().status) == ("Reworded", "in-progress")


@pytest.mark.parametrize(
    ("path", "text"),
    [("0001-other.md", tdd()), ("0004-store-notes.md", tdd(4)), ("0001-other.md", tdd(title="Other"))],
    ids=["moved", "renumbered", "retitled"],
)
def test_a_renamed_file_keeps_its_record(merge, box, path, text):
    box.git("rm", "-q", TDD_PATH)

    merge({f"docs/tdd/{path}": text})

    assert list(Package.objects.values_list("key", "status", "source")) == [("TDD-0001", "ready", f"docs/tdd/{path}")]


def test_a_removed_file_keeps_its_history_and_can_come_back(merge, box):
    box.git("rm", "-qr", "docs")
    merge({})
    assert (statuses(Package), statuses(Decision)) == ({"TDD-0001": "abandoned"}, {1: "rejected"})
    assert set(statuses(Requirement).values()) == {"removed"}
    assert Document.objects.get(path=TDD_PATH).text == tdd()

    merge(CLEAN)
    assert (statuses(Package), statuses(Decision)) == ({"TDD-0001": "ready"}, {1: "ratified"})


@pytest.mark.parametrize("damage", [b"\xff\xfe", b"", b"# Title\n```\n", b"a\0b", b"x" * 3_000_000], ids=range(5))
def test_a_malformed_file_gives_a_finding_and_blanks_nothing(merge, human, damage):
    def stored():
        return [list(model.objects.values()) for model in (Package, Decision, Requirement)]

    before = stored()

    merge(dict.fromkeys(CLEAN, damage))

    assert stored() == before
    assert {"docs/PRD.md", TDD_PATH, ADR_PATH} <= {finding.path for finding in list_findings(human).results}


def test_an_idle_sync_is_one_git_call_and_one_change_reads_one_file(merge, human, monkeypatch):
    calls, reads, run, read = [], [], subprocess.run, snapshot.read
    monkeypatch.setattr(subprocess, "run", lambda command, **more: calls.append(command) or run(command, **more))
    monkeypatch.setattr(snapshot, "read", lambda path, *more: reads.append(path) or read(path, *more))
    before = journal.last_id()

    sync_documents(human)
    assert (len(calls), journal.last_id()) == (1, before)

    merge({"code.py": ""})
    assert (reads, journal.last_id()) == ([], before)
    merge({TDD_PATH: tdd(status="implemented")})
    assert reads == [TDD_PATH]


def test_a_commit_that_changes_no_document_only_moves_the_mirror(merge, box, monkeypatch):
    merge({TDD_PATH: tdd(header="Depends on: 0002")})
    linted, lint = [], sync.lint
    monkeypatch.setattr(sync, "lint", lambda library: linted.append(library) or lint(library))

    merge({"while-in-error.py": ""})
    merge({TDD_PATH: tdd()})
    merge({"throughline.toml": "require_gates = true\n"})

    mirror = Mirror.objects.get()
    assert (len(linted), mirror.commit, mirror.requires_gates) == (2, box.git("rev-parse", "HEAD").strip(), True)


def test_a_merge_on_the_remote_is_fetched_and_being_offline_is_said(merge, box, human):
    origin = box.root / "origin"
    box.git("clone", "-q", str(box.repo), str(origin))
    box.git("remote", "add", "origin", str(origin))
    (origin / "docs/tdd/0002-b.md").write_text(tdd(2, "B"))
    box.git("add", "-A", cwd=origin)
    box.git("commit", "-qm", "Merge", cwd=origin)

    assert (sync_documents(human).offline, statuses(Package)["TDD-0002"]) == ("", "ready")
    origin.rename(box.root / "gone")
    assert "git fetch failed" in sync_documents(human).offline


@pytest.mark.parametrize("has_the_revision", [True, False])
def test_a_requirement_that_changed_since_its_design_is_flagged_and_briefed(merge, box, human, has_the_revision):
    merge({TDD_PATH: tdd(header=f"PRD-rev: {box.git('rev-parse', 'HEAD') if has_the_revision else 'fedcba9'}")})
    newer = PRD.replace("Oldest first", "Newest first").replace("\n  prints", " prints")
    merge({"docs/PRD.md": newer.replace("- **FR-3**", "- **FR-4 Export.** See @.env\n- **FR-3**")})
    merge({TDD_PATH: (box.repo / TDD_PATH).read_text().replace("draft", "implemented")})

    rows = [(row.id, row.status, row.changed) for row in list_coverage(human).results]
    brief = get_design_brief(human).markdown

    assert rows[:2] == [("FR-1", "implemented", False), ("FR-2", "implemented", True)]
    assert rows[3] == ("FR-4", "uncovered", False)
    assert "## Added requirements\n- FR-4 Export. See \\@.env" in brief
    assert "## Changed requirements\n- FR-2 List notes. Newest first." in brief


def test_the_brief_without_a_prd_says_so_and_has_no_empty_section(merge, box, human):
    box.git("rm", "-rq", "docs")
    merge({})

    brief = get_design_brief(human).markdown

    assert (brief.endswith("Write a PRD (/prd-author), and merge it."), "##" in brief) == (True, False)


def test_the_brief_has_open_blockers_learnings_in_scope_and_what_binds(merge, human):
    learning = "## L-00{}: x\n- Subject-area hints: files=[{}] tags=[{}]\n- Summary: {}\n"
    learnings = [(1, "src/a.py", "io", "Flush"), (2, "b.py", "Locks", "Lock"), (3, "c.py", "ui", "Contrast")]
    blockers = "# Blockers\n- [x] **a** (2026-01-01): solved\n- [ ] **b** (2026-01-01): needs\n  a queue\n"
    files = {"LEARNINGS.md": "".join(learning.format(*one) for one in learnings), "BLOCKERS.md": blockers}
    merge({f"docs/tdd/{name}": text for name, text in files.items()} | {"docs/adr/0002-b.md": adr(2, "B", "proposed")})
    record_discovery(human, "blocker", "No key", "Ask for one")

    brief = get_design_brief(human, ["src"], ["locks"]).markdown

    wanted = ["needs a queue", "No key", "Flush", "Lock\n", f"that bind\n- {ADR_PATH}", "not bind\n- docs/adr/0002"]
    assert [text for text in (*wanted, "solved", "Contrast") if text in brief] == wanted


def test_the_brief_lists_the_newest_records_and_counts_the_older(merge, human, monkeypatch):
    monkeypatch.setattr("throughline_site.workspace.design.brief.MOST_RECORDS", 2)
    for title in ("First", "Second", "Third"):
        record_discovery(human, "blocker", title, "Ask")

    brief = get_design_brief(human).markdown

    assert re.findall("1 older|First|Second|Third", brief) == ["1 older", "Second", "Third"]


def test_with_no_server_a_command_sees_a_merge_and_starts_no_git_until_the_next(alone):
    assert alone.json("ready")["results"] == []
    alone.commit(CLEAN)

    assert [one["id"] for one in alone.json("ready")["results"]] == ["TDD-0001"]
    assert "TDD-0001" in (alone.repo / ".docs/active-context.md").read_text()

    (spy := alone.root / "git").write_text('#!/bin/sh\n: > "$0.ran"\n')
    spy.chmod(0o700)
    alone.ok("ready", PATH=str(alone.root))
    assert not spy.with_suffix(".ran").exists()


def test_the_server_follows_the_integration_branch_by_itself(wired):
    wired.serve()
    client = wired.client("agent")

    wired.commit(CLEAN)
    wait_for(lambda: client.call("list_records", kind="ready")["results"])
    wired.commit({"throughline.toml": "= broken"})

    wait_for(lambda: "throughline.toml on main" in str(client.send("GET", "/api/findings/")))
    assert client.send("GET", "/api/coverage/")[1]["results"][0]["designs"][0]["package"] == "TDD-0001"


@pytest.mark.parametrize(("path", "text"), [("0001-bill.md", tdd(title="Bill")), ("0009-store-notes.md", tdd(9))])
def test_a_new_design_does_not_take_over_a_finished_one(merge, box, human, path, text):
    merge({TDD_PATH: tdd(status="implemented")})
    box.git("rm", "-q", TDD_PATH)

    merge({f"docs/tdd/{path}": text})

    assert list(statuses(Package).values()) == ["done", "ready"]
    assert lifecycle.reopen_package(human, "TDD-0001").source == ""


def test_a_design_is_held_back_until_what_it_waits_for_can_be_read(merge, human):
    merge({"docs/tdd/0002-b.md": tdd(2, "B", header="Depends on: 0003"), "docs/tdd/0003-c.md": tdd(3, "C", "wip")})
    assert statuses(Package)["TDD-0002"] == "draft"

    merge({"docs/tdd/0003-c.md": tdd(3, "C")})

    assert (statuses(Package)["TDD-0002"], Package.find(human, "TDD-0002").waiting) == ("ready", True)


def test_a_foreign_decision_that_is_withdrawn_binds_no_more(merge):
    for status in ("Accepted", "Withdrawn"):
        merge({"doc/adr/0001-dns.md": f"# DNS\n## Status\n{status}\n"})

    assert statuses(Decision) == {1: "ratified", 2: "proposed"}
