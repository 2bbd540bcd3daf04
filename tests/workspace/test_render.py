import shutil

import pytest

from decisions_app.services.decisions import propose_decision
from packages_app.services.log import append_log
from throughline_site.core import jobs
from throughline_site.core.models import Checkout, Job
from throughline_site.workspace import pages
from throughline_site.workspace.render import render_checkout
from throughline_site.workspace.scheduler import Debounce, Scheduler, render_now


@pytest.fixture
def checkout(project, tmp_path):
    (root := tmp_path / "repo").mkdir()
    return Checkout.objects.create(project=project, identity=str(root), path=str(root))


@pytest.fixture
def docs(checkout):
    return checkout.root / ".docs"


def inodes(docs):
    return {str(path.relative_to(docs)): (path.stat().st_ino, path.stat().st_mtime_ns) for path in docs.rglob("*.md")}


def test_only_what_changed_is_rewritten(checkout, docs, human, make_package):
    make_package(id="a"), make_package(id="b"), propose_decision(human, "T", "C", "D")
    render_checkout(checkout.pk)
    before = inodes(docs)

    append_log(human, "a", "Began")
    render_checkout(checkout.pk)

    assert set(before) == {"state.md", "active-context.md", "packages/a.md", "packages/b.md", "decisions/1.md"}
    assert [name for name, identity in inodes(docs).items() if identity != before[name]] == ["packages/a.md"]
    assert "> Began" in (docs / "packages/a.md").read_text()


def test_a_deleted_page_comes_back(checkout, docs, make_package):
    make_package(id="a")
    render_checkout(checkout.pk)
    (docs / "packages/a.md").unlink()

    render_checkout(checkout.pk)

    assert (docs / "packages/a.md").exists()


def test_a_file_of_the_users_under_our_name_is_kept(checkout, docs):
    docs.mkdir()
    (docs / "state.md").write_text("My notes")

    render_checkout(checkout.pk)

    assert (docs / "state.md.orig").read_text() == "My notes"


def test_nothing_is_written_through_a_link_out_of_the_checkout(checkout, docs, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    docs.symlink_to(elsewhere)

    render_now(Checkout.in_use())

    assert "link out of the checkout" in Job.objects.get().error
    assert not list(elsewhere.iterdir())


def tick(scheduler, now):
    scheduler.tick(now)
    for job in jobs.due():
        jobs.run(job.pk)


def test_a_deleted_checkout_is_not_made_again_and_heals_when_it_is_back(checkout, docs, make_package):
    shutil.rmtree(checkout.root)
    make_package(title="While away")
    render_now(Checkout.in_use())
    assert not checkout.root.exists()
    assert "is gone" in Job.objects.get().error

    checkout.root.mkdir()
    tick(Scheduler(), 0)

    assert "While away" in (docs / "state.md").read_text()
    assert not Job.objects.exists()


def test_the_state_page_says_what_it_leaves_out(human, make_package, monkeypatch):
    monkeypatch.setattr(pages, "MOST_LISTED", 2)
    for title in ("Oldest", "Middle", "Newest"):
        make_package("done", title=title)

    page = pages.state_page(human.project_id)

    assert "Newest (unverified)" in page
    assert "Oldest" not in page
    assert "1 older ones left out: `throughline package list --status done`" in page


def test_a_render_waits_for_quiet(checkout, docs, make_package):
    scheduler = Scheduler()
    tick(scheduler, 0)
    make_package(title="Fresh")

    for now in (10, 10.4):
        tick(scheduler, now)
    assert "Fresh" not in (docs / "state.md").read_text()
    tick(scheduler, 10.5)
    assert "Fresh" in (docs / "state.md").read_text()


def test_a_steady_stream_cannot_put_a_render_off_for_ever():
    debounce = Debounce(quiet=0.5, longest=1.4)

    due = [debounce.touch(1, tenth / 10) or debounce.due(tenth / 10) for tenth in range(15)]

    assert due == [[]] * 14 + [[1]]
