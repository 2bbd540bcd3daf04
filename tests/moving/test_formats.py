"""What each format's records become."""

import json
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from decisions_app.models import Decision
from packages_app.models import Discovery, LogEntry, Package, Section
from tests.support import trackers
from tests.support.imports import DATA, log_of, notes_of, package, queue, run_import
from tests.support.trackers import TIME, insert
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.moving.files import gather
from throughline_site.workspace.moving.front_matter import read_file
from throughline_site.workspace.moving.readers.markdown import SECTIONS, texts_of
from throughline_site.workspace.services.moving import import_records
from throughline_site.workspace.services.records import get_history, search

MOMENT = datetime(2026, 5, 1, 9, 0, 0, 250_000, UTC)


@pytest.fixture
def database(tmp_path):
    """Still open, so that all of its rows are in the write-ahead log."""
    with closing(trackers.jucelinux_database(tmp_path / "state.db")) as live:
        times = {"created_at": TIME, "updated_at": "2026-05-02 09:00:00"}
        insert(
            live, "packages", id="001", title="Export", status="done", closed_at=TIME, paths_glob='["a/**"]', **times
        )
        insert(live, "packages", id="1.10", title="Añadir IVA", status="ready", paths_glob="null", **times)
        texts = {"context": "Totals", "decision": "So", "created_at": TIME, "ratified_at": TIME}
        insert(live, "decisions", id=1, title="Floats", status="superseded", superseded_by=3, **texts)
        insert(live, "decisions", id=3, title="Decimals", status="ratified", **texts)
        into = {"status": "absorbed", "absorbed_into_kind": "decision", "absorbed_into_id": "3", "resolved_at": TIME}
        insert(live, "discoveries", id=7, kind="risk", title="Drift", body="Seen", package_id="001", **into)
        for id, key in enumerate(("001", "1.10", "001"), 1):
            insert(live, "execution_log", id=id, package_id=key, actor="agent", entry=f"step {id}", timestamp=TIME)
        insert(live, "state_sections", name="current_focus", content="Invoices", updated_at=TIME)
        live.commit()
        yield live


def test_a_live_database_arrives_whole_and_is_left_as_it_was(human, database, tmp_path):
    def state():
        return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}

    before = state()

    summary = run_import(human, tmp_path / "state.db")

    assert state() == before
    assert len(before["state.db-wal"][0]) > len(before["state.db"][0])
    assert summary.format == "jucelinux/throughline"
    done = package("001")
    assert (done.standing, done.paths_glob) == ("done (unverified)", ["a/**"])
    assert (done.created_at, done.closed_at, done.updated_at.day) == (MOMENT, MOMENT, 2)
    assert queue(human) == ["1.10"]
    assert [*Decision.objects.values_list("number", "superseded_by", "ratified_at")] == [
        (1, 3, MOMENT),
        (3, None, MOMENT),
    ]
    found = Discovery.find(human, 7)
    assert (found.package, found.absorbed_into_id, found.resolved_at) == (done, "3", MOMENT)
    log = LogEntry.objects.order_by("pk").values_list("entry", "actor", "timestamp")
    assert [*log] == [(f"step {n}", "agent", MOMENT) for n in (1, 2, 3)]
    assert Section.find(human, "current_focus").updated_at == MOMENT


def test_a_closed_wal_database_gets_no_file_beside_it(human, tmp_path):
    run_import(human, trackers.jucelinux(tmp_path, 2))

    assert [path.name for path in tmp_path.iterdir()] == ["state.db"]


def test_links_follow_a_decision_whose_number_was_taken(human, database, tmp_path):
    for title in "abc":
        Decision.add(human, title=title, context="", decision="")

    summary = run_import(human, tmp_path / "state.db")

    assert [*Decision.objects.filter(number__gt=3).values_list("title", "superseded_by")] == [
        ("Floats", 5),
        ("Decimals", None),
    ]
    assert Discovery.find(human, 7).absorbed_into_id == "5"
    assert "decision 3 → 5" in notes_of(summary)


def test_what_a_database_has_beyond_ours_is_kept_as_text(human, database, tmp_path):
    database.executescript("""
        ALTER TABLE packages ADD COLUMN cost DEFAULT 12; CREATE TABLE people (name); INSERT INTO people VALUES ('dev');
        INSERT INTO execution_log VALUES (9, 'gone', 'human', 'orphan', NULL);
        UPDATE decisions SET superseded_by = 1, status = 'superseded' WHERE id = 3""")

    run_import(human, tmp_path / "state.db")

    assert log_of("001")[-1] == "Kept from jucelinux/throughline:\ncost: 12"
    assert Section.find(human, "table people").content == '{"name": "dev"}'
    assert Section.find(human, "log line 9").content.startswith("orphan")
    assert Decision.find(human, 3).superseded_by is None
    assert "closes a cycle" in Decision.find(human, 3).context


def test_a_bad_row_is_named(human, database, tmp_path):
    database.executescript("UPDATE discoveries SET kind = 'rumour'")

    with pytest.raises(Invalid, match=r"state\.db, row 1 of discoveries: its kind is not one of"):
        run_import(human, tmp_path / "state.db")


def test_markdown_packages(human):
    run_import(human, DATA / "packages")

    first, second = package("001"), package("002")
    assert (first.title, first.paths_glob, first.created_at.day) == ("Invoice export", ["billing/**"], 1)
    assert first.goal.startswith("Export invoices as CSV.\n\n## Context\n\nThe ledger")
    assert "A sample, which is no section." in first.goal
    assert (first.out_of_scope, first.verification) == ("Credit notes.", "Run `pytest -q`.")
    assert log_of("001") == ["Kept from Markdown:\nowner: dev"]
    assert (second.title, second.goal, second.depends_on) == ("Tax rounding", "Round each line.", ["001"])
    assert queue(human) == ["001"]


def test_one_markdown_file_may_depend_on_a_package_made_here(human, make_package):
    make_package("ready", "001")

    run_import(human, DATA / "packages/002-tax-rounding.md")

    assert (package("002").status, package("002").waiting) == ("ready", True)


@pytest.mark.parametrize(
    ("lines", "field", "value"),
    [
        ("title: Fix: issue #12", "title", "Fix: issue #12"),
        ("title: [WIP] It's late", "title", "[WIP] It's late"),
        ("paths:\n\t- **/*.py", "paths_glob", ["**/*.py"]),
        ("paths: src/*.{js,ts}, docs/**", "paths_glob", ["src/*.{js,ts}", "docs/**"]),
        ("Status: In Progress\nassignee: @dev", "holder", "imported: @dev"),
        ("paths: a/{b,{c,d}}/*, e", "paths_glob", ["a/{b,{c,d}}/*", "e"]),
        ("status: doing\nassignee: |\n  dev\n  # ops", "holder", "imported: dev # ops"),
        ("labels: [@home, work]", "labels", ["@home", "work"]),
        ("created: 1 May 2026", "created_at", datetime(2026, 5, 1, tzinfo=UTC)),
    ],
)
def test_front_matter_as_people_type_it(human, lines, field, value):
    import_records(human, {"a.md": f"---\nid: 1.10\n{lines}\n---\n"})

    assert getattr(package("1.10"), field) == value


def test_a_block_of_text_in_front_matter_is_left_as_it_is(human):
    import_records(human, {"a.md": "---\nid: a\nsteps: |\n  - `make` it\n\n  - *now*\nowner: @dev\n---\n"})

    assert log_of("a") == ["Kept from Markdown:\nsteps:\n- `make` it\n\n- *now*\n\nowner: @dev"]


def test_a_hand_written_package_that_is_named_like_a_backlog_task(human):
    summary = import_records(human, {"WEB-1 - Login.md": "# Login\nStatus: ready\n", "2 - Tax.md": "## Goal\nTax"})

    assert (summary.format, package("WEB-1").title, package("2").goal) == ("Markdown", "Login", "Tax")


def test_labels_over_the_limit_and_a_comments_other_fields_are_kept_as_text(human):
    comment = {"id": 1, "issue_id": "a", "text": "Seen", "created_at": "01/02/2026", "mood": "calm"}
    issue = {"id": "a", "title": "A", "labels": ",".join(map(str, range(201))), "comments": [comment]}

    import_records(human, {"i.jsonl": json.dumps(issue)})

    assert len(package("a").labels) == 200
    assert log_of("a") == [
        "Seen\n\nKept from Beads:\nmood: calm\ncreated_at: 01/02/2026",
        "Kept from Beads:\nmore labels: - 200",
    ]


def test_a_link_is_not_followed_out_of_the_folder(tmp_path):
    (folder := tmp_path / "plans").mkdir()
    (folder / "a.txt").write_text("ours")
    (folder / "a.md").symlink_to("a.txt")
    assert gather(folder) == {"plans/a.md": b"ours"}
    (tmp_path / "private").write_text("theirs")
    (folder / "b.md").symlink_to("../private")

    with pytest.raises(Invalid, match=r"b\.md is a link out of"):
        gather(folder)
    (folder / "tasks.json").symlink_to("../private")
    with pytest.raises(Invalid, match=r"tasks\.json is a link out of"):
        gather(folder)


def test_a_repositorys_own_documents_are_not_taken_for_packages(tmp_path):
    for folder in (".git", "docs"):
        (tmp_path / folder).mkdir()
    (tmp_path / "docs/0001-decimals.md").write_text("# Decimals\nStatus: accepted\n")

    with pytest.raises(Invalid, match="name the folder that holds the packages"):
        gather(tmp_path)


def test_a_stream_with_no_end_is_refused(monkeypatch):
    monkeypatch.setattr("throughline_site.workspace.moving.files.MAX_BYTES", 100)

    with pytest.raises(Invalid, match="over the limit"):
        gather(Path("/dev/zero"))


def test_no_break_spaces_letter_case_and_whole_numbers_with_a_point(human):
    task = "---\nid: T-1\ntitle: T\ncreated_date: 2026-05-01\n---\n##\xa0Out\xa0of\xa0scope\nNotes"
    import_records(human, {"t-1 - T.MD": task})
    import_records(human, {"i.jsonl": '{"id": 5.0, "title": "T", "priority": 1.0}'})
    import_records(human, {"t.json": '{"tasks": [{"id": 2, "title": "T", "subtasks": [{"id": 1.0, "title": "S"}]}]}'})

    assert (package("T-1").out_of_scope, package("T-1").created_at.year) == ("Notes", 2026)
    assert (package("5").priority, package("2.1").parent) == (1, "2")


def test_a_date_with_two_readings_is_not_guessed(human):
    summary = import_records(human, {"a.md": "---\nid: a\ncreated: 01/02/2026\n---\n"})

    assert log_of("a") == ["Kept from Markdown:\ncreated: 01/02/2026"]
    assert "can be read as two dates" in notes_of(summary)


def test_a_backlog_folder(human, tmp_path):
    shutil.copytree(DATA / "backlog", tmp_path / "backlog")

    run_import(human, tmp_path)

    assert dict(Package.objects.values_list("key", "status")) == {
        "TASK-1": "ready",
        "TASK-1.1": "ready",
        "TASK-2": "in-progress",
        "TASK-3": "done",
        "TASK-3-2": "abandoned",
        "DRAFT-1": "draft",
    }
    task = package("TASK-1")
    assert (task.priority, task.labels) == (1, ["billing", "export", "milestone:First release"])
    assert task.goal == "Export invoices as CSV.\n\n## Implementation Plan\n\n1. Write the exporter"
    assert task.acceptance_criteria.endswith("ledger\n\n## Definition of Done\n\n- [ ] #1 Tests pass")
    assert (task.decisions_made, task.paths_glob) == ("Streams rows.", ["src/billing.py"])
    assert log_of("TASK-1")[:2] == ["dev: Looks right so far", "Final summary: Half done"]
    assert package("TASK-2").goal == "Line one\n\n## Inner heading\nMore."
    assert package("TASK-2").labels == ["status:in review"]
    assert queue(human) == ["TASK-1.1"]
    assert Decision.find(human, 1).status == "ratified"
    assert "Invoices can be sent." in Section.find(human, "m-0").content
    assert Section.find(human, "doc-1").content.startswith("# Style guide")


def test_a_backlog_with_its_own_columns_and_an_earlier_prefix(human):
    def task(number, status, more=""):
        return {f"b/tasks/back-{number} - T.md": f"---\nid: BACK-{number}\ntitle: T\nstatus: {status}\n{more}---\n"}

    settings = {"b/config.yml": "project_name: x\ndefault_status: Neu\nstatuses: [Neu, Prüfung, Fertig]"}
    files = task(1, "Fertig") | task(2, "Prüfung") | task(3, "Neu", "dependencies: [task-001]\n")

    summary = import_records(human, settings | files)

    assert [package(f"BACK-{n}").status for n in (1, 2, 3)] == ["done", "draft", "ready"]
    assert package("BACK-3").depends_on == ["BACK-1"]
    assert "BACK-2 (Prüfung)" in notes_of(summary)


def test_a_beads_export(human):
    run_import(human, DATA / "beads.jsonl")

    child = package("shop-inv.1")
    assert (child.parent, child.depends_on, child.labels) == ("shop-inv", ["shop-tax"], ["billing"])
    assert (child.goal, child.decisions_made) == ("Export as CSV.\n\n## Design\n\nStream the rows.", "See the ledger.")
    assert log_of("shop-inv.1") == ["dev: Looks right so far", "Kept from Beads:\nestimated_minutes: 90"]
    assert queue(human) == ["shop-tax"]
    assert log_of("shop-tax") == ["Kept from Beads:\nlinks: discovered-from shop-web"]
    assert package("shop-ci").created_at == datetime(2026, 5, 1, 16, 0, 0, 123_456, UTC)
    assert (package("shop-web").holder, package("shop-log").status) == ("imported: dev", "draft")
    assert Discovery.find(human, 1).body == "Totals are kept in cents."


def test_task_master_with_tags(human):
    run_import(human, DATA / "tasks.json")

    assert (package("1").status, package("1").priority) == ("in-progress", 1)
    assert (package("2.2").parent, package("2.2").depends_on) == ("2", ["2.1", "1"])
    assert queue(human) == ["webhooks-1"]
    assert [*Section.objects.values_list("name", "content")] == [("tag webhooks", "Webhook work")]


def test_task_master_from_before_tags(human):
    subtasks = [{"id": 1, "title": "a"}, {"id": 2, "title": "b", "dependencies": [1, 7]}]
    tasks = [{"id": 7, "title": "x", "status": "done"}, {"id": 8, "title": "y", "subtasks": subtasks}]

    import_records(human, {"tasks.json": json.dumps({"meta": {"projectName": "shop"}, "tasks": tasks})})

    assert package("8.2").depends_on == ["8.1", "7"]
    assert queue(human) == ["8.1"]


@pytest.mark.parametrize("name", trackers.FORMATS)
def test_each_format_is_searchable_journalled_and_repeatable(human, stranger, tmp_path, name):
    source = trackers.FORMATS[name](tmp_path, 12)
    assert run_import(human, source, dry_run=True).records["package"].added == 12
    assert (Package.objects.count(), search(human, "Part").results) == (0, [])

    assert run_import(human, source).format == name
    again = run_import(human, source)

    assert {(one.added, one.updated) for one in again.records.values()} == {(0, 0)}
    (hit,) = search(human, '"Part 11"').results
    assert [one.operation for one in get_history(human, "package", hit.id).results] == ["import_records"]
    assert len(queue(human)) == (8 if name == "jucelinux/throughline" else 5)
    assert run_import(stranger, source).records["package"].added == 12


@pytest.mark.parametrize("source", ["packages", "backlog", "beads.jsonl", "tasks.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_the_same_records(human, source, encoding):
    run_import(human, DATA / source)
    saved = {name: one.decode().replace("\n", "\r\n").encode(encoding) for name, one in gather(DATA / source).items()}

    summary = import_records(human, binary_files=saved)

    assert {(one.added, one.updated) for one in summary.records.values()} == {(0, 0)}


GOOD = '{"id": "a", "title": "A"}\n'


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"i.jsonl": f'{GOOD}\n{{"id": "b", '}, "i.jsonl, line 3: it is not JSON"),
        ({"i.jsonl": f"{GOOD}<<<<<<< HEAD\n"}, "line 2: it holds an unresolved merge conflict"),
        ({"i.jsonl": f'{GOOD}{{"id": "b"}}'}, "line 2: the package b has no title"),
        ({"i.jsonl": f'{GOOD}{{"id": [], "title": "B"}}'}, "line 2: its id is neither"),
        ({"i.jsonl": f'{GOOD}{{"id": "b", "title": "B", "dependencies": 3}}'}, "line 2: its dependencies are not"),
        ({"i.jsonl": GOOD.encode() + b'{"id": "\xe9"}'}, "line 2: it is not UTF-8"),
        ({"i.jsonl": GOOD + "[" * 100_000}, "line 2: it is nested too deeply"),
        ({"t.json": '{"tasks": [\n{"id": 1, "title": "{\\""},\n{"title": "B"}]}'}, "line 3: a package has no id"),
        ({"t.json": '{"tasks": [\n{"id": 1,\n}]}'}, r"t.json, line [23]: it is not JSON"),
        ({"t.json": '{"name": "x"}'}, "it has no `tasks`"),
        ({"a.md": "---\nid: a\n---\n", "b.md": "---\nid: b\nlabels: [x]]\n---\n"}, "b.md, line 3: its YAML cannot"),
        ({"a.md": "---\nid: a\n"}, "line 1: its front matter has no closing"),
        ({"a.md": "---\nid: a\nid: b\n---\n"}, "given twice"),
        ({"a.md": f"---\nid: a\nx: {'[' * 60}{']' * 60}\n---\n"}, "line 3.*more than 50 deep"),
        ({"a.md": "---\nid: a\n---\n\n<<<<<<< HEAD\n"}, "line 5: it holds an unresolved merge conflict"),
        ({"a.md": "# Holiday\n"}, "it is not a package"),
        ({"s.db": b"SQLite format 3\0" + bytes(500)}, "SQLite cannot read it"),
        ({"s.sql": "CREATE TABLE packages (id);"}, "it is SQL"),
        ({"a.csv": "id,title\n"}, "its format is unknown"),
        ({"i.jsonl": "\n"}, "There is nothing to import"),
        ({}, "There is nothing to import"),
    ],
)
def test_what_cannot_be_read_is_named_and_nothing_is_imported(human, files, message):
    content = {name: one if isinstance(one, bytes) else one.encode() for name, one in files.items()}

    with pytest.raises(Invalid, match=message):
        import_records(human, binary_files=content)

    assert not Package.objects.exists()


@pytest.mark.parametrize("heading", ["Definition of Done for v2", "Team definition of done", "Acceptance Criteria v2"])
def test_criteria_under_a_longer_heading_stay_out_of_the_goal(heading):
    file = read_file("a.md", f"# A\n## Goal\nShip.\n## {heading}\n- Tests pass\n".encode(), SECTIONS)

    texts = texts_of(file, SECTIONS)

    assert (texts["goal"], texts["acceptance_criteria"]) == ("Ship.", f"## {heading}\n\n- Tests pass")
