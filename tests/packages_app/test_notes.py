import pytest

from decisions_app.services.decisions import propose_decision
from packages_app.services.discoveries import absorb_discovery, list_discoveries, record_discovery, resolve_discovery
from packages_app.services.log import append_log, update_package_field
from packages_app.services.sections import get_section, patch_state
from throughline_site.core.refusals import Conflict, Forbidden, Invalid, NotFound, WrongState
from throughline_site.workspace.services.records import get_history, get_record, list_records


def test_a_discovery_is_closed_once(agent, human, make_package):
    package = make_package()
    found = record_discovery(agent, "risk", "T", "B", package.key)

    assert resolve_discovery(agent, found.id, "Gone").package_id == package.key
    with pytest.raises(WrongState, match="is resolved"):
        absorb_discovery(human, found.id, "package", package.key)
    assert list_discoveries(agent, status="open").results == []


@pytest.mark.parametrize("target", ["2", "one", "9" * 30])
def test_a_discovery_is_absorbed_only_into_what_exists(agent, human, target):
    found, decision = record_discovery(agent, "risk", "T", "B"), propose_decision(human, "T", "C", "D")
    with pytest.raises(NotFound):
        absorb_discovery(human, found.id, "decision", target)

    assert absorb_discovery(human, found.id, "decision", str(decision.id)).absorbed_into_id == "1"


def test_an_agent_writes_notes_but_not_criteria(agent, make_package):
    package = make_package("in-progress")
    with pytest.raises(Invalid, match="decisions_made, verification"):
        update_package_field(agent, package.key, "acceptance_criteria", "Anything")

    assert update_package_field(agent, package.key, "verification", "pytest").verification == "pytest"


def test_an_agent_cannot_set_the_focus(agent, human):
    patch_state(human, "current_focus", "Invoices")

    with pytest.raises(Forbidden, match="latest_activity"):
        patch_state(agent, "current_focus", "Mine")

    assert get_section(agent, "current_focus").content == "Invoices"


def test_a_section_has_versions_and_history(human):
    patch_state(human, "roadmap", "First")
    patch_state(human, "roadmap", "Second", expected_version=1)

    with pytest.raises(Conflict):
        patch_state(human, "roadmap", "Third", expected_version=1)
    assert get_history(human, "section", "roadmap").results[-1].replaced == {"content": "First"}


def test_the_list_tool_is_brief_paged_and_newest_first(agent, make_package):
    package = make_package()
    for number in range(25):
        append_log(agent, package.key, f"line {number}")

    first = list_records(agent, "log", package_id=package.key)
    second = list_records(agent, "log", package_id=package.key, cursor=first.next)

    assert [row.entry for row in first.results + second.results] == [f"line {n}" for n in reversed(range(25))]
    assert second.next is None
    assert "goal" not in list_records(agent, "package").results[0]


def test_the_list_tool_refuses_a_filter_that_its_kind_lacks(agent):
    with pytest.raises(Invalid, match="A list of kind decision takes status, not label"):
        list_records(agent, "decision", label="x")


def test_the_read_tool_takes_a_number_as_search_gives_it_or_as_text(agent):
    found = record_discovery(agent, "risk", "T", "B")

    assert get_record(agent, "discovery", 1) == get_record(agent, "discovery", "1") == found


def test_a_brief_log_shortens_long_lines_and_says_where_the_rest_is(agent, make_package):
    append_log(agent, make_package().key, "x" * 100_000)

    (line,) = list_records(agent, "log", package_id="p1").results

    assert len(line.entry) < 700
    assert "throughline log show" in line.entry
