import pytest

from packages_app.services import lifecycle
from packages_app.services.log import list_log
from packages_app.services.planning import commit_plan
from packages_app.services.reading import get_package, list_ready
from throughline_site.core.refusals import Conflict, Forbidden, Invalid, WrongState

STATUSES = ("draft", "ready", "in-progress", "done", "abandoned")
MOVES = {
    "commit": (lifecycle.commit_package, {}, {"draft": "ready"}),
    "redraft": (lifecycle.redraft_package, {}, {"ready": "draft"}),
    "claim": (lifecycle.set_package_status, {"new_status": "in-progress"}, {"ready": "in-progress"}),
    "finish": (lifecycle.set_package_status, {"new_status": "done"}, {"in-progress": "done"}),
    "give up": (lifecycle.set_package_status, {"new_status": "abandoned"}, {"in-progress": "abandoned"}),
    "set ready": (lifecycle.set_package_status, {"new_status": "ready"}, {}),
    "release": (lifecycle.release_package, {}, {"in-progress": "ready"}),
    "abandon": (lifecycle.abandon_package, {"reason": "Why"}, dict.fromkeys(STATUSES[:3], "abandoned")),
    "reopen": (lifecycle.reopen_package, {}, {"done": "ready", "abandoned": "draft"}),
}


@pytest.mark.parametrize("status", STATUSES)
@pytest.mark.parametrize("move", MOVES)
def test_each_move_from_each_status(human, make_package, move, status):
    operation, arguments, allowed = MOVES[move]
    package = make_package(status)

    if status in allowed:
        moved = operation(human, package.key, **arguments)
        assert moved == get_package(human, package.key)
        assert moved.status == allowed[status]
        assert bool(moved.closed_at) == (moved.status in ("done", "abandoned"))
    else:
        with pytest.raises(WrongState, match=status):
            operation(human, package.key, **arguments)
        assert get_package(human, package.key) == package.view()


def test_thirty_characters_of_criteria_are_too_few(human, make_package):
    with pytest.raises(Invalid, match="has 30 characters"):
        lifecycle.commit_package(human, make_package(acceptance_criteria=f" {'x' * 30} ").key)


def test_committing_several_is_all_or_nothing(human, make_package):
    good, bad = make_package(), make_package(acceptance_criteria="")

    with pytest.raises(Invalid, match=bad.key):
        commit_plan(human, [good.key, bad.key])

    assert get_package(human, good.key).status == "draft"


def test_done_on_an_agents_word_is_unverified(make_package):
    assert make_package("done").standing == "done (unverified)"


def test_claims_go_by_priority_then_age_and_record_their_holder(agent, make_package):
    for id, priority in (("later", 3), ("old", 1), ("new", 1)):
        make_package("ready", id, priority=priority)

    claims = [lifecycle.claim_next(agent).package for _ in range(4)]

    assert [claim and (claim.id, claim.holder) for claim in claims] == [
        *((id, "session s1") for id in ("old", "new", "later")),
        None,
    ]


def test_an_agent_releases_only_its_own_claim(agent, make_package):
    package = make_package("in-progress")
    with pytest.raises(Forbidden, match="held by session s1"):
        lifecycle.release_package(agent._replace(session="s2"), package.key)

    released = lifecycle.release_package(agent, package.key, "Out of time")

    assert (released.holder, released.claimed_at) == (None, None)
    assert list_log(agent, package.key).results[-1].entry == "Released: Out of time"


def test_a_package_that_waits_cannot_be_claimed_by_name(agent, make_package):
    make_package("abandoned", "first")
    make_package("ready", "second", depends_on=["first"])

    with pytest.raises(WrongState, match=r"waits for first \(abandoned\)"):
        lifecycle.set_package_status(agent, "second", "in-progress")


def test_reopening_a_dependency_takes_its_dependants_out_of_the_queue(human, make_package):
    make_package("done", "first")
    make_package("ready", "second", depends_on=["first"])

    lifecycle.reopen_package(human, "first")

    assert [row.id for row in list_ready(human).results] == ["first"]


def test_a_parent_is_not_done_before_its_committed_children(agent, make_package):
    make_package("in-progress", "epic")
    make_package("draft", "idea", parent="epic")
    make_package("in-progress", "part", parent="epic")
    with pytest.raises(WrongState, match="open children: part"):
        lifecycle.set_package_status(agent, "epic", "done")

    lifecycle.set_package_status(agent, "part", "done")

    assert lifecycle.set_package_status(agent, "epic", "done").status == "done"


def test_of_two_writers_that_read_the_same_row_one_wins(agent, make_package):
    stale = make_package("ready")
    lifecycle.claim_next(agent)

    with pytest.raises(Conflict):
        stale.move(agent, "in-progress", allowed_from=["ready"])


def test_each_spell_of_work_is_kept_with_its_session_and_place(agent, make_package):
    package = make_package("ready")
    here = agent._replace(worktree="/shop", branch="tax")

    lifecycle.claim_next(here)
    lifecycle.release_package(here, package.key)
    lifecycle.claim_next(agent._replace(session="s2"))

    first, second = package.claims.order_by("pk")
    assert (first.session, first.worktree, first.branch) == ("s1", "/shop", "tax")
    assert first.started_at < first.ended_at < second.started_at
    assert (second.session, second.ended_at) == ("s2", None)
