import pytest

from decisions_app.services.decisions import propose_decision
from packages_app.models import Package
from packages_app.services.discoveries import record_discovery
from packages_app.services.planning import create_package, create_plan
from sessions_app.services import report_session_signal
from throughline_site.core.arguments import MAX_TEXT
from throughline_site.core.callers import Role
from throughline_site.core.models import JournalEntry
from throughline_site.core.operations import all_operations
from throughline_site.core.refusals import Forbidden, Invalid

ABOVE_AGENTS = [operation for operation in all_operations().values() if operation.by is not Role.AGENT]


@pytest.mark.parametrize("operation", ABOVE_AGENTS, ids=lambda operation: operation.name)
def test_an_agent_cannot_call_what_is_above_its_role(agent, operation):
    with pytest.raises(Forbidden, match=operation.name):
        operation.run(agent, {})


def test_what_binds_is_above_agents():
    names = {operation.name for operation in ABOVE_AGENTS}

    assert names >= {"commit_package", "commit_plan", "ratify_decision", "supersede_decision", "create_token"}


@pytest.mark.parametrize("operation", all_operations().values(), ids=lambda operation: operation.name)
def test_an_unknown_argument_is_named(owner, operation):
    with pytest.raises(Invalid, match="`colour` is not an argument; the arguments are"):
        operation.run(owner, {"colour": "red"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": 7}, "`id` must be str, got int"),
        ({"id": "a/b"}, "`id` must be one line of text with no slash"),
        ({"id": ".."}, "`id` must be one line"),
        ({"id": "a\n"}, "`id` must be one line"),
        ({"id": " a"}, "`id` must be one line"),
        ({"title": " \n"}, "`title` must not be blank"),
        ({"title": "a\x00"}, "without NUL"),
        ({"goal": "\ud800"}, "valid Unicode"),
        ({"\ud800": 1}, "valid Unicode"),
        ({"goal": "x" * (MAX_TEXT + 1)}, "`goal` is over the limit of 100,000 characters"),
        ({"labels": ["a"] * 201}, "`labels` is over the limit of 200 items"),
        ({"labels": "a"}, "`labels` must be array, got str"),
        ({"paths_glob": ["a", 1]}, r"`paths_glob\[1\]` must be str"),
        ({"priority": 5}, "`priority` must be int <= 4"),
        ({"priority": True}, "`priority` must be int, got bool"),
        ({"x` - at `$.nowhere": 1}, "is not an argument"),
    ],
)
def test_a_bad_value_is_explained_and_changes_nothing(human, arguments, message):
    with pytest.raises(Invalid, match=message):
        create_package.run(human, {"id": "a", "title": "T"} | arguments)

    assert not Package.objects.exists()
    assert not JournalEntry.objects.exists()


def test_a_wrong_choice_lists_the_right_ones(agent):
    with pytest.raises(Invalid, match="`kind` must be one of blocker, hypothesis, insight, risk"):
        record_discovery(agent, "rumour", "T", "B")


def test_a_fault_inside_a_list_is_located(human):
    with pytest.raises(Invalid, match=r"`packages\[1\].title` is required"):
        create_plan(human, [{"id": "a", "title": "A"}, {"id": "b"}])


@pytest.mark.parametrize("day", ["2027-02-30", "01/02/2027", "soon"])
def test_a_date_that_is_not_one_is_refused(human, day):
    with pytest.raises(Invalid, match="YYYY-MM-DD"):
        propose_decision(human, "T", "C", "D", revisit_on=day)


def test_a_signal_is_trimmed_and_neutral_by_default(agent):
    signal = report_session_signal(agent, f"  {'x' * 40} ")

    assert (signal.label, signal.tone) == ("x" * 40, "neutral")


@pytest.mark.parametrize("label", ["", "  ", "x" * 41, "a\nb", "a\x1b"])
def test_a_signal_is_one_short_line(agent, label):
    with pytest.raises(Invalid, match="1 to 40 characters"):
        report_session_signal(agent, label)
