"""Several machines on one index. Each is this process, with another id and other folders."""

import os
import subprocess
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.utils import timezone

from packages_app.claims import stale_claims
from sessions_app import marks, publishing, services
from sessions_app.indexer import Indexer
from sessions_app.models import Session
from sessions_app.sample_transcripts import FOLDER, Claude
from throughline_site.core import bulletins, relays, team
from throughline_site.core.callers import EVERY_PROJECT
from throughline_site.core.models import Bulletin, Checkout


@pytest.fixture
def elsewhere(machine, monkeypatch):
    @contextmanager
    def on(name):
        with monkeypatch.context() as patch:
            patch.setattr(team, "machine_id", lambda: name)
            patch.setattr("socket.gethostname", lambda: f"{name}.example")
            for variable in ("CLAUDE_CONFIG_DIR", "THROUGHLINE_HOME"):
                patch.setenv(variable, str(machine.root / name / variable))
            yield machine.root / name / "CLAUDE_CONFIG_DIR"
            Indexer().index_all()
            publishing.look_at_worktrees()
            publishing.publish()

    return on


def fall_silent(name):
    Bulletin.objects.filter(pk=name).update(seen_at=timezone.now() - timedelta(minutes=1))


def edit(transcript):
    return transcript.prompt().ask("Write", file_path=f"{FOLDER}/a.py", content="").answer()


def test_a_machine_forgets_only_its_own_sessions(machine, elsewhere):
    with elsewhere("b") as folder:
        theirs = Claude(folder).prompt()
    ours = machine.claude().prompt()
    assert {one.id for one in machine.listed()} == {ours.id, theirs.id}

    with elsewhere("b"):
        theirs.path.unlink()

    assert [one.id for one in Session.objects.all()] == [ours.id]


def test_a_live_session_of_another_machine_shows_that_machines_git_status(machine, elsewhere, owner):
    subprocess.run(["git", "init", "-q", "-b", "work", clone := machine.root / "clone"], check=True)
    for number in range(publishing.MOST_CHANGES + 2):
        (clone / f"{number:02}.py").touch()
    with elsewhere("b") as folder:
        theirs = Claude(folder, cwd=clone).prompt()
    everywhere = owner._replace(project_id=EVERY_PROJECT)

    git = services.get_session(everywhere, theirs.id).git

    assert (git.branch, git.changes[0].path, len(git.changes), git.unlisted) == ("work", "00.py", 50, 2)
    assert "And 2 more." in services.get_session_report(everywhere, theirs.id).markdown
    fall_silent("b")
    assert services.get_session(everywhere, theirs.id).git is None


def test_the_same_path_on_two_machines_is_another_project_and_no_collision(machine, elsewhere, project, agent):
    Checkout.objects.create(machine="b", project=project, identity=FOLDER, path=FOLDER)
    with elsewhere("b") as folder:
        theirs, neighbour = edit(Claude(folder)), edit(Claude(folder))
    ours = edit(machine.claude())

    assert (machine.warnings(ours), machine.warnings(theirs)) == ([], ["collision"])
    live = services.Viewer().live(Session.objects.all(), 10)
    assert {one.id: (one.project, len(one.warnings)) for one in live} == {
        ours.id: (FOLDER, 0),
        theirs.id: ("shop", 1),
        neighbour.id: ("shop", 1),
    }
    assert {one.id for one in services.list_sessions(agent).results} == {theirs.id, neighbour.id}


def test_another_machine_says_what_is_live_until_it_falls_silent(machine, elsewhere, monkeypatch):
    monkeypatch.setattr(
        "sessions_app.presence.worktree_at", lambda folder: pytest.fail("git ran for another machine's folder")
    )
    with elsewhere("b") as folder:
        waiting = Claude(folder).prompt().reply().age()
        monkeypatch.setattr(marks, "client_pid", os.getpid)
        marks.note_waiting({"session_id": waiting.id})
        marks.note_status_line({"session_id": waiting.id, "rate_limits": {"five_hour": {"used_percentage": 40}}})

    view = machine.show(waiting)
    assert (view.machine, view.status, view.waiting_for) == ("b.example", "needs_input", "permission")
    assert [one.id for one in machine.listed(live=True)] == [waiting.id]
    assert [(one.machine, one.used_percent) for one in services.get_plan_limits(machine.owner).limits] == [
        ("b.example", 40)
    ]
    fall_silent("b")
    assert (machine.show(waiting).live, machine.listed(live=True)) == (False, [])


def test_a_copied_transcript_stays_with_one_machine_until_it_goes_on_elsewhere(machine, elsewhere):
    with elsewhere("b") as folder:
        original = Claude(folder, "s").prompt()
    copy = machine.claude("s").prompt()
    assert machine.show("s").machine == "b.example"

    copy.wait(3600).prompt()
    machine.index()
    assert Session.objects.get().is_here
    copy.path.unlink()
    machine.index()
    with elsewhere("b"):
        assert original.path.exists()
    assert machine.show("s").machine == "b.example"


def test_a_claim_is_stale_only_on_the_word_of_a_machine_that_is_in_touch(machine, elsewhere, make_package, monkeypatch):
    make_package("in-progress")
    known = {"b": {"s1": False}}
    monkeypatch.setattr(relays, "liveness", lambda ids: known.get(team.machine_id(), {}))
    with elsewhere("b"):
        pass
    assert len(stale_claims()) == 1

    known["c"] = {"s1": True}  # resumed there
    with elsewhere("c"):
        pass
    assert bulletins.liveness(["s1"]) == {"s1": True}
    fall_silent("c")
    assert bulletins.liveness(["s1"]) == {}
    Bulletin.objects.filter(pk="c").delete()
    fall_silent("b")
    assert stale_claims() == []
