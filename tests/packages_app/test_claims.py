import pytest

from packages_app.claims import stale_claims
from packages_app.models import Claim, Package
from packages_app.services.lifecycle import claim_next, release_package, set_package_status
from packages_app.services.log import append_log
from throughline_site.core import relays
from throughline_site.core.refusals import Forbidden, WrongState


def test_within_a_priority_paths_that_meet_no_work_in_progress_go_first(agent, make_package):
    make_package("in-progress", paths_glob=["src/tax/**"])
    make_package("ready", "meets", paths_glob=["src/tax/rates.py"])
    make_package("ready", "clear", paths_glob=["web/**"])
    make_package("ready", "undeclared")
    make_package("ready", "urgent", paths_glob=["src"], priority=0)
    make_package("ready", "later", paths_glob=["docs"], priority=3)

    assert [claim_next(agent).package.id for _ in range(5)] == ["urgent", "clear", "undeclared", "meets", "later"]


@pytest.fixture
def live(monkeypatch, agent, make_package):
    """What is known of the sessions' relays, with a package that s1 claimed in /a."""
    known = {}
    monkeypatch.setattr(relays, "liveness", lambda ids: {id: known[id] for id in ids if id in known})
    set_package_status(agent._replace(worktree="/a"), make_package("ready").key, "in-progress")
    return known


@pytest.mark.parametrize(("state", "tree"), [(False, "/a"), (False, "/b"), (True, "/a"), (None, "/a")])
def test_only_what_an_ended_session_left_in_this_worktree_is_taken_over(agent, live, state, tree):
    live |= {} if state is None else {"s1": state}
    assert len(stale_claims()) == (state is False)

    append_log(agent._replace(session="s2", worktree=tree), "p1", "Going on")

    holders = ["s1", "s2"] if (state, tree) == (False, "/a") else ["s1"]
    assert [claim.session for claim in Claim.objects.order_by("pk")] == holders
    assert Package.objects.get().holder == Claim.objects.get(ended_at=None).holder == f"session {holders[-1]}"


def test_a_claim_has_one_winner_until_its_session_ends(agent, live):
    heir = agent._replace(session="s2", worktree="/a")
    live["s1"] = True
    with pytest.raises(WrongState):
        set_package_status(heir, "p1", "in-progress")
    with pytest.raises(Forbidden):
        release_package(heir, "p1")

    live["s1"] = False
    with pytest.raises(Forbidden):
        release_package(heir._replace(worktree="/b"), "p1")
    assert set_package_status(heir, "p1", "in-progress").holder == "session s2"
    assert stale_claims() == []


def test_the_next_session_can_release_what_was_left(agent, live):
    live["s1"] = False

    assert release_package(agent._replace(session="s2", worktree="/a"), "p1").status == "ready"
