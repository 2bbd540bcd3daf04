from datetime import date, timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from decisions_app.documents.adrs import read_adr
from decisions_app.documents.outline import read_outline
from decisions_app.models import Decision
from decisions_app.revisiting import Period, read_rule
from decisions_app.services.decisions import propose_decision, ratify_decision, reaffirm_decision
from throughline_site.core.refusals import Forbidden, Invalid, WrongState

SPELLINGS = {
    "2027-06-01": [
        *("2027/6/1", "2027.06.01", "1 June 2027", "June 1st, 2027", "on the 1st of june 2027.", "01-Jun-2027"),
        *("01.06.2027", "Jun 2027", "2027-06", "2027-06-01T09:00:00Z", "Tuesday, 1 June 2027", "**2027-06-01** (v2)"),
    ],
    "2027-06-13": ["13/6/2027", "6/13/2027"],
    "2027-07-01": ["Q3 2027", "2027-Q3"],
    "every 6 months": ["6 months", "in six months", "Every 6 Months", "6m", "P6M", "after 2 quarters"],
    "every year": ["annually", "in a year", "1y", "each year"],
    "2027-06-01, then every 3 months": ["1 June 2027 and then quarterly"],
    "": ["never", "n/a", " "],
}


@pytest.mark.parametrize("meaning", SPELLINGS)
def test_dates_and_periods_are_read_as_people_spell_them(meaning):
    assert {str(read_rule(text)) for text in [meaning, *SPELLINGS[meaning]]} == {meaning}


@pytest.mark.parametrize("text", ["01/06/2027", "2027-02-30", "soon", "2027", "0 days", "June", "1.5 years", "x" * 999])
def test_what_is_unclear_is_not_guessed(text):
    with pytest.raises(ValueError, match=r"\w"):
        read_rule(text)


@given(st.lists(st.sampled_from([*"0123459 -/.,qdy", "2027", "june", "every ", "months", "٣", "²"])).map("".join))
def test_whatever_is_read_is_read_back_the_same_and_has_a_date(text):
    try:
        rule = read_rule(text)
    except ValueError:
        return
    assert read_rule(str(rule)) == rule
    assert bool(rule.due(date(2027, 1, 31))) == bool(str(rule))


def test_a_month_after_the_31st_is_that_months_last_day():
    assert Period(1, "month").after(date(2027, 1, 31)) == date(2027, 2, 28)


@pytest.mark.parametrize(
    "header",
    [
        "# T\nPaths: src/{a,b}/**, **/*.sql",
        "# T\n- **Governs:** `src/{a,b}/**` and `**/*.sql`, for now",
        '---\npaths: ["src/{a,b}/**", "**/*.sql"]\n---\n# T',
        "---\npaths:\n  - 'src/{a,b}/**'\n  - '**/*.sql'\n---\n# T",
    ],
)
def test_an_adrs_header_names_its_paths(header):
    assert read_adr("docs/adr/0001-t.md", read_outline(header)).paths == ["src/{a,b}/**", "**/*.sql"]


def ratified(human, when):
    return ratify_decision(human, propose_decision(human, "T", "C", "D", revisit_on=when).id)


def test_a_period_runs_from_ratifying_and_again_from_reaffirming(human):
    in_two_weeks = timezone.localdate() + timedelta(14)
    assert propose_decision(human, "T", "C", "D", revisit_on="2 weeks").revisit_on is None
    assert ratify_decision(human, 1).revisit_on == in_two_weeks
    Decision.objects.update(revisit_on=date(2020, 1, 1))

    assert reaffirm_decision(human, 1).revisit_on == in_two_weeks


@pytest.mark.parametrize(("when", "due"), [("", None), ("never", None), ("1 May 2999", date(2999, 5, 1))])
def test_reaffirming_settles_a_date(human, when, due):
    ratified(human, "2020-01-01")
    assert Decision.objects.get().is_due

    assert reaffirm_decision(human, 1, when).revisit_on == due
    assert not Decision.objects.get().is_due


def test_only_a_human_reaffirms_only_a_ratified_decision_and_only_into_the_future(human, agent):
    ratified(human, "2020-01-01")
    propose_decision(human, "T", "C", "D")

    for refusal, call in [(Forbidden, (agent, 1)), (WrongState, (human, 2)), (Invalid, (human, 1, "2021-01-01"))]:
        with pytest.raises(refusal):
            reaffirm_decision(*call)
    assert not Decision.objects.exclude(reaffirmed_at=None).exists()
