"""Commits find their packages with no effort, keep them through rewrites, and are never guessed."""

import shutil
import time
from datetime import timedelta

import pytest

from decisions_app.services.decisions import propose_decision, ratify_decision, supersede_decision
from packages_app.models import Package
from sessions_app.indexer import Indexer
from sessions_app.sample_transcripts import Claude
from throughline_site.core import jobs
from throughline_site.core.models import Checkout
from throughline_site.workspace.models import Link, Sweep
from throughline_site.workspace.scheduler import Scheduler, render_now
from throughline_site.workspace.services.moving import export_project, import_records
from throughline_site.workspace.thread.sweep import sweep_project
from throughline_site.workspace.thread.work import effort_of

pytestmark = pytest.mark.django_db(databases="__all__")

TAX = "def tax(net):\n    rate = look_up()\n    return net * rate\n"
SHIP = "def shipping(weight):\n    rate = look_up()\n    return weight + 5\n"


def test_a_commit_during_one_claim_and_within_its_paths_is_inferred(repo):
    repo.commit({"src/before.py": TAX})
    repo.claim("A", "src/**")
    repo.commit({"src/a.py": TAX, "notes.txt": "Mine\n"})
    repo.commit({"src/wide.py": TAX, "x.py": TAX, "y.py": TAX})
    repo.finish("A")
    repo.commit({"src/after.py": TAX})

    found = repo.why("src/a.py:2")

    assert [(one.package, one.how, one.inferred) for one in found.commits] == [("A", "claim", True)]
    assert [(one.id, one.inferred) for one in (*found.packages, *found.sessions)] == [("A", True), ("s1", True)]
    assert [repo.packages(path) for path in ("src/before.py", "notes.txt", "src/wide.py", "src/after.py")] == [[]] * 4


def test_two_claims_that_both_cover_a_file_give_no_link(repo):
    repo.claim("A", "src/**")
    repo.claim("B", "src/b.py", "lib/**", session="s2")
    repo.commit({"src/b.py": TAX})
    repo.commit({"src/a.py": TAX, "lib/b.py": SHIP})

    assert [repo.packages(path) for path in ("src/b.py", "src/a.py", "lib/b.py")] == [[], ["A"], ["B"]]


def test_worktrees_tell_overlapping_claims_apart_even_once_removed(repo):
    for name in "AB":
        repo.git("worktree", "add", "-q", "-b", name, str(repo.box.root / name))
        repo.claim(name, "src/**", session=name, cwd=repo.box.root / name)
    repo.commit({"src/a.py": TAX}, cwd=repo.box.root / "A")
    repo.commit({"src/b.py": SHIP}, cwd=repo.box.root / "B")
    repo.finish("B")
    repo.commit({"src/own.py": "x = 1\n"})
    repo.git("worktree", "remove", str(repo.box.root / "B"))
    repo.git("merge", "-q", "A", "B")

    assert [repo.packages(f"src/{name}.py") for name in ("a", "b", "own")] == [["A"], ["B"], []]


def test_a_teammates_commit_fetched_during_a_claim_is_not_linked(repo):
    repo.git("clone", "-q", ".", str(theirs := repo.box.root / "theirs"))
    repo.claim("A", "src/**")
    repo.commit({"src/theirs.py": SHIP}, cwd=theirs)
    repo.commit({"src/ours.py": TAX})
    repo.git("pull", "-q", "--rebase", str(theirs), "main")

    assert (repo.packages("src/theirs.py:1"), repo.packages("src/ours.py:1")) == ([], ["A"])


def test_a_link_survives_a_rebase_and_an_amend(repo):
    repo.commit({"a.py": "import os\n" + "\n" * 9})
    repo.git("switch", "-qc", "work")
    repo.claim("A", "a.py")
    repo.commit({"a.py": "import os\n" + "\n" * 9 + TAX})
    repo.finish("A")
    repo.git("switch", "-q", "main")
    repo.commit({"a.py": "import sys\n" + "\n" * 9})
    repo.git("rebase", "-q", "main", "work")
    repo.git("commit", "-q", "--amend", "-m", "Other words")

    assert (repo.packages("a.py:12"), repo.packages("a.py:1")) == (["A"], [])


@pytest.mark.parametrize("watcher", ["a server", "a command", "nothing"])
def test_a_forges_squash_of_two_packages_resolves_by_line(repo, watcher):
    repo.git("switch", "-qc", "work")
    repo.claim("A", "shop.py", "logo.png")
    repo.commit({"shop.py": "def tax(net):\n    raise NotImplementedError\n", "logo.png": b"\0\1"})
    repo.commit({"shop.py": TAX})
    repo.finish("A")
    repo.claim("B", "shop.py", session="s2")
    repo.commit({"shop.py": TAX + "\n" * 4 + SHIP})
    repo.finish("B")
    repo.commit({"shop.py": TAX + "\n" * 4 + SHIP + "by_hand = True\n"})
    if watcher == "a server":
        Scheduler().tick(time.monotonic())
        for job in jobs.jobs_of(sweep_project, repo.human.project_id):
            jobs.run(job.pk)
    elif watcher == "a command":
        render_now(Checkout.objects.all())
    squash = repo.squash("work")
    if watcher != "nothing":
        repo.forget_old_commits()

    assert [repo.packages(f"shop.py:{line}") for line in (1, 2, 8, 9, 11)] == [["A"], ["A"], ["B"], ["B"], []]
    found = repo.why("shop.py:10")
    assert [(one.id, one.how, one.inferred) for one in found.commits] == [(squash, "content", True)]
    assert ([one.id for one in found.sessions], repo.packages("logo.png")) == (["s2"], ["A"])
    assert set(Link.objects.filter(commit=squash).values_list("package", flat=True)) == {"A", "B"}


def test_links_go_with_an_export(repo, owner, stranger):
    repo.git("switch", "-qc", "work")
    repo.claim("A", "a.py")
    repo.commit({"a.py": TAX})
    sweep_project(owner.project_id)
    repo.squash("work")
    repo.forget_old_commits()

    import_records(stranger._replace(role=owner.role), {"x": b"".join(export_project(owner)).decode()})
    Sweep.objects.all().delete()
    Checkout.objects.update(project=stranger.project_id)
    repo.human = stranger

    assert repo.packages("a.py:2") == ["A"]


def test_squashing_one_package_during_anothers_claim_keeps_its_lines(repo):
    repo.git("switch", "-qc", "work")
    repo.claim("A", "src/**")
    repo.commit({"src/a.py": TAX})
    repo.finish("A")
    repo.git("switch", "-q", "main")
    repo.claim("B", "src/**")
    repo.git("merge", "-q", "--squash", "work")
    repo.git("commit", "-qm", "Tax")

    assert repo.packages("src/a.py") == ["A"]


def test_a_later_commit_that_repeats_a_line_is_not_the_packages(repo):
    repo.claim("A", "a.py")
    repo.commit({"a.py": "return None\n"})
    repo.finish("A")
    repo.commit({"a.py": "return None\nif late:\n    return None\n"}, "Later")

    assert (repo.packages("a.py:1"), repo.packages("a.py:3")) == (["A"], [])


def test_a_trailer_is_stated_and_several_are_told_apart_by_path(repo, make_package):
    make_package("ready", "A", paths_glob=["a.py", "both.py"])
    make_package("ready", "B", paths_glob=["b.py", "both.py"])
    repo.commit({"one.py": TAX}, "One\n\nthroughline-package: A\r\n")
    repo.commit({"odd.py": TAX}, "Odd\n\nThroughline-Package: Z")
    message = "Both\n\nThroughline-Package: A\nThroughline-Package: B"
    repo.commit({"a.py": "a = 1\n", "b.py": "b = 1\n", "both.py": "c = 1\n"}, message)

    assert [(one.id, one.inferred) for one in repo.why("one.py").packages] == [("A", False)]
    assert [repo.packages(path) for path in ("a.py", "b.py", "both.py")] == [["A"], ["B"], []]
    assert "names A, B" in repo.why("both.py").notes[0]
    assert "names Z, which this project does not have" in repo.why("odd.py").notes[0]


@pytest.fixture
def transcript(repo, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(repo.box.home / "claude"))
    session = Claude(repo.box.home / "claude", cwd=repo.root, at=time.time() - 60).title("Add the tax")
    session.model, session.usage = "claude-sonnet-4-6", {"input_tokens": 10_000, "output_tokens": 1000}
    return session.prompt().reply()


def test_a_sessions_edits_link_a_later_commit_and_its_figures_outlive_the_transcript(repo, transcript):
    repo.claim("A", "src/**", session=transcript.id)
    Package.find(repo.human, "A").claims.update(
        started_at=Package.find(repo.human, "A").claimed_at - timedelta(seconds=30)
    )
    transcript.at = time.time() - 20
    transcript.edit(str(repo.root / "tax.py"), "x")
    repo.finish("A")
    Indexer().index_all()
    repo.commit({"tax.py": TAX})
    repo.commit({"tax.py": TAX + SHIP}, "By hand")
    sweep_project(repo.human.project_id)
    shutil.rmtree(repo.box.home / "claude/projects")
    Indexer().index_all()

    found, effort = repo.why("tax.py:1"), effort_of(Package.find(repo.human, "A"))

    assert ([one.how for one in found.commits], repo.packages("tax.py:4")) == (["edits"], [])
    assert [(one.title, one.provider, one.indexed) for one in found.sessions] == [("Add the tax", "claude", False)]
    # Only the reply within the claim, at $3 and $15 a million.
    assert (effort.count, effort.tokens, effort.cost_usd, effort.seconds // 30) == (1, 11_000, 0.045, 1)


def test_governing_decisions_are_ratified_ones_and_a_superseded_one_says_so(repo):
    def decide(title, *paths, ratified=True):
        made = propose_decision(repo.human, title, "Context", "Decision", paths_glob=list(paths))
        return (ratify_decision(repo.human, made.id) if ratified else made).id

    old = decide("Floats", "src/**")
    decide("Elsewhere", "lib/**")
    decide("Only proposed", "src/**", ratified=False)
    repo.commit({"src/a.py": TAX})
    supersede_decision(repo.human, old, new := decide("Cents", "*.py"))
    (repo.root / "src/new.py").touch()

    found = [(one.title, one.status, one.superseded_by) for one in repo.why("src/a.py:1").decisions]

    assert found == [("Floats", "superseded", new), ("Cents", "ratified", None)]
    assert [one.title for one in repo.why("src/new.py").decisions] == ["Cents"]


def test_one_common_line_from_a_deleted_branch_is_no_link(repo):
    repo.git("switch", "-qc", "work")
    repo.claim("A", "a.py")
    repo.commit({"a.py": "import logging\n"})
    repo.finish("A")
    repo.git("switch", "-q", "main")
    repo.git("branch", "-qD", "work")
    repo.commit({"a.py": "import logging\n" + TAX}, "Other work")

    assert repo.packages("a.py:1") == []


def test_tests_go_with_the_code_of_their_commit(repo):
    repo.claim("A", "src/**")
    repo.commit({"src/a.py": TAX, "tests/test_a.py": SHIP, "tests/test_b.py": "x = 1\n", "CHANGELOG.md": "Tax\n"})

    assert [repo.packages(path) for path in ("src/a.py", "tests/test_a.py", "CHANGELOG.md")] == [["A"], ["A"], []]


def test_a_trailer_may_list_packages(repo):
    repo.commit({"a.py": TAX}, "Change\n\nThroughline-Package: A, B")

    sweep_project(repo.human.project_id)

    assert sorted(Link.objects.values_list("package", flat=True)) == ["A", "B"]
