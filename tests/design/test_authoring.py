from concurrent.futures import ThreadPoolExecutor

from decisions_app.services.drafts import discard_draft, get_draft, list_drafts, save_answer, save_draft_document
from tests.support.documents import ADR_PATH, CLEAN, INDEX, PRD, adr, tdd

TEXTS = ("--context", "Why.", "--decision", "What.", "--consequences", "So.")


def test_a_new_adr_changes_one_line_of_its_predecessor_and_keeps_the_index_wording(box):
    index = INDEX.replace("storage", "storage, for now") + "\nA closing note.\n"
    box.commit(CLEAN | {ADR_PATH: adr().replace("\n", "\r\n"), "docs/adr/INDEX.md": index})

    path = box.ok("adr", "new", "Use a | b", *TEXTS, "--supersedes", 1)

    assert path == "docs/adr/0002-use-a-b.md"
    assert (box.repo / ADR_PATH).read_bytes().decode() == adr(status="superseded by 0002").replace("\n", "\r\n")
    rows = "| superseded by 0002 | storage, for now |\n| 0002 | Use a \\| b | accepted | general |\n\nA closing note."
    assert rows in (box.repo / "docs/adr/INDEX.md").read_text()
    assert box.json("lint")["findings"] == []
    assert "superseded already" in box.run("adr", "new", "Again", *TEXTS, "--supersedes", 1).stderr


def test_numbers_are_safe_across_branches_worktrees_and_races(box):
    box.git("switch", "-qc", "other")
    box.commit({"docs/adr/0007-elsewhere.md": adr(7)})
    box.git("switch", "-q", "main")
    box.git("worktree", "add", "-q", "--detach", str(box.root / "second"))

    with ThreadPoolExecutor() as pool:
        paths = pool.map(lambda cwd: box.ok("adr", "new", "X", *TEXTS, cwd=cwd), [box.repo, box.root / "second"] * 2)

    assert sorted(path[9:13] for path in paths) == ["0008", "0009", "0010", "0011"]


def test_text_cannot_change_the_structure_of_an_adr(box):
    box.ok("adr", "new", "A\nStatus: rejected", *TEXTS, "--context", "## Status\nRejected\n```", "--scope", "a\n## b")

    answer = box.json("lint")

    assert (answer["decisions"][0]["status"], answer["findings"]) == ("accepted", [])


def test_a_foreign_folder_is_continued_in_place(box):
    box.commit({"doc/adr/0001-dns.md": "# 1. DNS\n\n## Status\n\nAccepted\n"})

    assert box.ok("adr", "new", "mDNS", *TEXTS, "--supersedes", 1) == "doc/adr/0002-mdns.md"
    assert [one["status"] for one in box.json("lint")["decisions"]] == ["superseded", "accepted"]


def test_promoted_records_keep_their_identity(wired):
    wired.commit({"docs/PRD.md": PRD})
    wired.ok("decision", "propose", "Use SQLite", "Why", "What")
    wired.ok("add", "Store notes", "--id", "store", "--goal", "Keep them")
    decision_path = wired.ok("adr", "promote", 1)
    path = wired.ok("design", "new", "--package", "store", "--refs", "FR-1")
    assert "section.empty" in wired.run("lint").stdout
    assert "promoted already" in wired.run("adr", "promote", 1).stderr
    origin = next(line for line in (wired.repo / path).read_text().splitlines() if line.startswith("Promoted"))
    from_elsewhere = adr(2, "Other", header="Promoted from: decision 1, created 2020-01-01 00:00:00")

    wired.commit({path: tdd(header=origin), "docs/adr/0000-other.md": from_elsewhere})
    wired.ok("sync")

    packages, decisions = (wired.json(kind, "list")["results"] for kind in ("package", "decision"))
    assert [(one["id"], one["status"], one["source"]) for one in packages] == [("store", "ready", path)]
    assert (decisions[0]["status"], decisions[0]["source"], len(decisions)) == ("ratified", decision_path, 2)


def test_an_interview_resumes_for_anyone_and_the_latest_answer_wins(merge, agent, human, stranger):
    save_answer(agent, "tdd-author", "assumption: one user", "Is it?", "waived: later")
    save_answer(human, "tdd-author", "Assumption:  one user", "Is it?", "resolved: yes", "decision")
    save_draft_document(agent, "tdd-author", "# So far")
    assert not get_draft(human, "tdd-author").prd_moved
    merge({"docs/PRD.md": PRD + "More."})

    draft = get_draft(human, "tdd-author")

    assert (len(draft.interview), draft.assumptions, draft.draft_doc) == (2, {"one user": "resolved: yes"}, "# So far")
    assert draft.prd_moved
    assert get_draft(stranger, "tdd-author").interview == get_draft(human, "prd-author").interview == []
    discard_draft(agent, "tdd-author")
    assert list_drafts(human).results == []
