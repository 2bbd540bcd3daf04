"""The matrix and its check: from the database, and from a bare clone as CI has it."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.documents import ADR_PATH, CLEAN, PRD, TDD_PATH, adr, tdd
from tests.support.sandbox import wait_for
from throughline_site.core.git import find_repository
from throughline_site.doors.cli.thread_output import trace_csv, trace_markdown
from throughline_site.workspace.services.thread import trace
from throughline_site.workspace.thread.clone import trace_clone
from throughline_site.workspace.thread.views import Thread, Trace

pytestmark = pytest.mark.django_db(databases="__all__")

CITING = "PRD-rev: abc1234\nADR constraints: 0001"
DESIGNED = CLEAN | {TDD_PATH: tdd(refs="FR-1", header=CITING)}
IMPLEMENTED = {TDD_PATH: tdd(refs="FR-1", header=CITING, status="implemented")}


def gaps(found):
    return {one.id: [gap.rule for gap in one.gaps] for one in found.requirements if one.gaps}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"other.txt": "x"}, {"FR-1": ["unbuilt"]}),
        ({"docs/PRD.md": PRD.replace("store a line", "store a page")}, {"FR-1": ["changed", "unbuilt"]}),
        ({ADR_PATH: adr(status="deprecated")}, {"FR-1": ["superseded", "unbuilt"]}),
        ({TDD_PATH: tdd(refs="FR-3, FR-9")}, {"FR-1": ["uncovered"], "FR-3": ["dangling"], "FR-9": ["dangling"]}),
        (IMPLEMENTED, {"FR-1": ["no-commit", "unverified"]}),
    ],
)
def test_the_database_and_a_clone_find_the_same_gaps_but_for_verdicts(repo, change, expected):
    repo.commit(DESIGNED)
    repo.commit(change)
    expected = expected | {"FR-2": ["uncovered"]}

    assert gaps(trace(repo.human)) == expected
    assert gaps(trace_clone(find_repository(repo.root), "HEAD")) == {
        id: [rule for rule in rules if rule != "unverified"] for id, rules in expected.items()
    }


def test_a_plain_package_that_names_a_requirement_is_inferred_to_serve_it(repo):
    repo.commit(DESIGNED)
    repo.claim("LIST", "list.py", goal="Meets FR-2, not FR-22.")
    written = repo.commit({"list.py": "x = 1\n"})

    (strand,) = trace(repo.human).requirements[1].strands

    assert (strand.package.id, strand.package.inferred, strand.commits[0].id) == ("LIST", True, written)
    assert [(one.id, one.inferred) for one in repo.why("list.py").requirements] == [("FR-2", True)]


def test_ci_checks_a_fresh_clone_with_no_init_and_leaves_no_database(repo):
    box = repo.box
    repo.commit(DESIGNED)
    repo.commit(IMPLEMENTED)
    broken = box.run("trace", "--check")
    assert (broken.returncode, broken.stderr.split(": ")[:2]) == (1, ["FR-1", "no-commit"])
    assert "| FR-1 | Add a note | broken | TDD-0001 |" in broken.stdout
    box.ok("trace", "--check", "--allow", "no-commit")

    repo.git("reset", "-q", "--hard", "HEAD~")
    squash = repo.commit(IMPLEMENTED | {"notes.py": "x = 1\n"}, "Store notes (#4)")
    repo.git("switch", "-q", "--detach")
    repo.git("branch", "-D", "main")
    first = box.json("trace", "--check")["requirements"][0]
    assert (first["state"], [(c["id"], c["inferred"]) for c in first["strands"][0]["commits"]]) == (
        "whole",
        [(squash, True)],
    )
    assert box.run("trace", "--strict").stderr.startswith("FR-2: uncovered")

    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), str(shallow := box.root / "shallow"))
    assert "shallow" in box.ok("trace", "--check", cwd=shallow)
    assert box.run("trace", "--check", "--head", "HEAD~2").returncode == 2  # it has no requirements
    assert list(box.data.glob("*.sqlite3")) == []


def test_cells_stay_text():
    titles = ['=HYPERLINK("x")', "\t+1", "-2", "@a", "1e5", "2027-01-02", "a;=1", "a|b\\|\n<img> [x](y) \x1b[2J é"]
    found = Trace("0" * 40, [Thread(f"FR-{at}", title, "live", []) for at, title in enumerate(titles)])

    cells = [row[1] for row in csv.reader(io.StringIO(trace_csv(found).decode("utf-8-sig")))][1:]

    assert cells[:7] == ['\'=HYPERLINK("x")', "'+1", "'-2", "'@a", "'1e5", "'2027-01-02", "a;'=1"]
    assert "| a\\|b\\\\\\| \\<img> [x]\\(y) \ufffd[2J é |" in trace_markdown(found)


def test_every_door_gives_the_same_answer_and_a_slow_git_holds_up_no_other_call(wired):
    wired.commit({"src/-a b.py": "x = 1\n"})
    wired.serve()
    client = wired.client("agent")

    answer = wired.json("why", "-a b.py:1", cwd=wired.repo / "src")

    assert [one["subject"] for one in answer["commits"]] == ["Change"]
    assert client.call("why", path="src/-a b.py:1") == client.send("GET", "/api/why/?path=src/-a+b.py:1")[1] == answer
    assert answer["commits"][0]["id"][:7] in wired.browser().send("GET", "/p/1/why/?path=src/-a+b.py:1")[1]
    assert "has 1 line," in wired.browser().send("GET", "/p/1/why/?path=src/-a+b.py:9")[1]
    assert client.send("GET", "/api/trace/")[1] == json.loads(wired.ok("trace", "--format", "json"))

    began, go = wired.root / "began", wired.root / "go"
    wired.git("config", "filter.slow.clean", f"touch '{began}'; until [ -e '{go}' ]; do sleep 0.05; done; cat")
    (wired.repo / ".git/info/attributes").write_text("*.py filter=slow\n")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(wired.client("agent").call, "why", path="src/-a b.py:1")
        try:
            wait_for(began.exists)
            assert (client.call("claim_next"), slow.done()) == ({"package": None}, False)
        finally:
            go.touch()
        assert slow.result() == answer


def test_work_on_a_deleted_branch_is_no_commit_until_it_is_back(repo):
    repo.commit({"docs/PRD.md": PRD})
    repo.git("switch", "-qc", "work")
    repo.claim("A", "a.py", goal="Serves FR-1")
    commit = repo.commit({"a.py": "x = 1\n"})
    repo.finish("A")
    repo.git("switch", "-q", "main")
    assert gaps(trace(repo.human))["FR-1"] == ["unverified"]

    repo.git("branch", "-qD", "work")
    assert gaps(trace(repo.human))["FR-1"] == ["no-commit", "unverified"]
    repo.git("merge", "-q", commit)
    assert gaps(trace(repo.human))["FR-1"] == ["unverified"]
