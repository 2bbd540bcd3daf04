from datetime import date

import pytest

from decisions_app.services import decisions as services
from throughline_site.core.refusals import Conflict, Invalid, NotFound, WrongState


@pytest.fixture
def propose(agent, human):
    def make(*, ratified=False):
        id = services.propose_decision(agent, "One database", "Small team", "SQLite").id
        return services.ratify_decision(human, id).id if ratified else id

    return make


def test_each_project_numbers_from_one_and_sees_only_its_own(propose, stranger):
    assert [propose(), propose(), services.propose_decision(stranger, "T", "C", "D").id] == [1, 2, 1]
    with pytest.raises(NotFound):
        services.ratify_decision(stranger, 2)


def test_a_rejected_decision_keeps_its_reason_and_cannot_be_ratified(propose, human):
    rejected = services.reject_decision(human, propose(), "Too soon")

    assert (rejected.status, rejected.rejection) == ("rejected", "Too soon")
    with pytest.raises(WrongState, match="is rejected"):
        services.ratify_decision(human, rejected.id)


def test_only_a_ratified_decision_supersedes_and_chains_cannot_loop(propose, human):
    old, new = propose(ratified=True), propose()
    with pytest.raises(WrongState):
        services.supersede_decision(human, old, new)
    with pytest.raises(Invalid):
        services.supersede_decision(human, old, old)
    services.ratify_decision(human, new)

    assert services.supersede_decision(human, old, new).superseded_by == new
    with pytest.raises(WrongState):
        services.supersede_decision(human, new, old)


def test_a_proposal_is_edited_field_by_field(propose, human):
    id = propose()

    assert services.update_decision(human, id, revisit_on="2027-06-01").revisit_on == date(2027, 6, 1)
    edited = services.update_decision(human, id, title="Two", revisit_on="")

    assert (edited.title, edited.decision, edited.revisit_on) == ("Two", "SQLite", None)


def test_a_ratified_decision_is_never_edited(propose, human):
    with pytest.raises(WrongState, match="supersedes"):
        services.update_decision(human, propose(ratified=True), decision="Other")


def test_what_changed_since_it_was_read_is_not_ratified(propose, human):
    id = propose()
    services.update_decision(human, id, decision="Other")

    with pytest.raises(Conflict):
        services.ratify_decision(human, id, expected_version=1)


@pytest.mark.parametrize("path", ["/home/dev/shop/src", "C:\\shop\\src", "web/**, src/x.py", "!src/billing/**"])
def test_a_path_that_could_never_match_is_refused(human, path):
    with pytest.raises(Invalid, match="one path or pattern"):
        services.propose_decision(human, "T", "C", "D", paths_glob=[path])

    assert services.propose_decision(human, "T", "C", "D", paths_glob=["/src/**", "*.{ts, tsx}"]).id == 1
