from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from decisions_app.models import Decision
from decisions_app.services import decisions
from gates_app.models import Build, Learning, Run
from packages_app.models import Discovery, Package
from packages_app.services import discoveries, planning
from tests.support.imports import DATA, run_import
from throughline_site.core import relays
from throughline_site.core.models import JournalEntry
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.moments import start_of
from throughline_site.workspace.services.digest import get_digest

pytestmark = pytest.mark.django_db(databases="__all__")
BERLIN = ZoneInfo("Europe/Berlin")
MONDAY = datetime(2027, 3, 29, 10, 30, tzinfo=BERLIN)  # the day after the clocks went forward


def listed(caller, **options):
    return {group.name: [item.id for item in group.items] for group in get_digest(caller, **options).groups}


def age_everything(days=30):
    then = timezone.now() - timedelta(days)
    JournalEntry.objects.update(at=then)
    for model in (Package, Decision, Discovery):
        for field in model._meta.fields:
            if field.name.endswith("_at"):
                model.objects.filter(**{f"{field.name}__isnull": False}).update(**{field.name: then})


@pytest.mark.parametrize(
    ("since", "start"),
    [
        ("", "2027-03-26 00:00"),
        ("90m", "2027-03-29 09:00"),
        ("1h 30min", "2027-03-29 09:00"),
        ("1.5 hours ago", "2027-03-29 09:00"),
        ("an hour", "2027-03-29 09:30"),
        ("2d", "2027-03-27 09:30"),
        ("last week", "2027-03-22 09:30"),
        ("two weeks ago", "2027-03-15 09:30"),
        ("Today", "2027-03-29 00:00"),
        ("yesterday", "2027-03-28 00:00"),
        ("yesterday 5pm", "2027-03-28 17:00"),
        ("since Fri", "2027-03-26 00:00"),
        ("monday", "2027-03-29 00:00"),
        ("last Monday", "2027-03-22 00:00"),
        ("this month", "2027-03-01 00:00"),
        ("9am", "2027-03-29 09:00"),
        ("2027-03-02", "2027-03-02 00:00"),
        ("2027/3/2", "2027-03-02 00:00"),
        ("2027-03-02T08:00:00Z", "2027-03-02 09:00"),
        ("2 March", "2027-03-02 00:00"),
        ("february", "2027-02-01 00:00"),
        ("Feb 2027", "2027-02-01 00:00"),
        ("Dec 24th", "2026-12-24 00:00"),
        ("25.02.2027", "2027-02-25 00:00"),
        ("999999 years", "1970-01-01 01:00"),
    ],
)
def test_since_as_people_spell_it(since, start):
    with timezone.override(BERLIN):
        assert start_of(since, MONDAY.astimezone(UTC)).astimezone(BERLIN).strftime("%F %R") == start


@pytest.mark.parametrize(
    ("since", "cause"),
    [
        *[("01/02/2027", "two dates"), ("2030-01-01", "future"), ("11pm", "future"), ("soon", "not a date")],
        *[("7", "not a date"), ("-2d", "not a date"), ("0001-01-01", "not between"), ("1d " * 9999, "not a date")],
    ],
    ids=lambda text: text[:12],
)
def test_a_since_that_is_unclear_is_refused(since, cause):
    with timezone.override(BERLIN), pytest.raises(Invalid, match=cause):
        start_of(since, MONDAY)


def test_it_tells_what_happened_in_the_period_and_in_this_project(human, agent, stranger, make_package):
    make_package("done", "old")
    make_package("done", "late")
    old = decisions.ratify_decision(human, decisions.propose_decision(human, "Floats", "c", "d").id)
    risk = discoveries.record_discovery(agent, "risk", "Drift", "b")
    age_everything()
    planning.triage_package(human, "old", priority=0)
    Package.find(human, "late").change(human, verified=True)
    for status in ("done", "abandoned", "in-progress", "ready"):
        make_package(status, status)
    new = decisions.ratify_decision(human, decisions.propose_decision(human, "Decimals", "c", "d").id)
    decisions.supersede_decision(human, old.id, new.id)
    discoveries.resolve_discovery(agent, risk.id, "Mended")
    insight = discoveries.record_discovery(agent, "insight", "Twice", "b")

    assert listed(agent) == {
        "verified": ["late"],
        "finished": ["done"],
        "started": ["in-progress"],
        "abandoned": ["abandoned"],
        "decided": [old.id, new.id],
        "discovered": [insight.id],
        "resolved": [risk.id],
    }
    assert listed(agent, since="31d")["finished"] == ["done", "old"]
    assert listed(stranger) == {}


def test_what_waits_is_told_whatever_its_age_and_no_kind_hides_another(human, agent, make_package):
    for number in range(9):
        discoveries.record_discovery(agent, "blocker", f"Blocker {number}", "b")
    decisions.propose_decision(human, "Queues", "c", "d")
    Decision.add(human, title="Due", status="ratified", revisit_on=timezone.localdate())
    age_everything()
    halt = {"state": "halted", "halt_cause": "gate-fail", "ended_at": timezone.now()}
    run = Run.objects.create(project_id=human.project_id, key="r1", **halt)
    Build.objects.create(run=run, package=make_package("ready", "built"), status="done", branch="build/x")
    Learning.objects.create(run=run, tag="naming")

    waiting, halted = get_digest(human, limit=6).groups

    assert waiting.count == 14
    assert [item.title for item in waiting.items] == [
        "Halted: gate fail",
        "Blocker 8",
        "A package",
        "Queues",
        "Due",
        "naming",
    ]
    assert waiting.items[2].detail.endswith("merge build/x")
    assert [item.id for item in halted.items] == ["r1"]


def test_a_reaffirmed_decision_was_decided_again(human):
    decisions.ratify_decision(human, decisions.propose_decision(human, "Floats", "c", "d", revisit_on="2020-01-01").id)
    age_everything()
    assert listed(human) == {"waiting": [1]}

    decisions.reaffirm_decision(human, 1)

    assert [(group.name, group.items[0].detail) for group in get_digest(human).groups] == [("decided", "reaffirmed")]


def test_a_claim_whose_session_has_ended_waits_for_a_person(human, stranger, make_package, monkeypatch):
    make_package("in-progress", "left")
    monkeypatch.setattr(relays, "liveness", lambda sessions: dict.fromkeys(sessions, False))

    assert (listed(human)["waiting"], listed(stranger)) == (["left"], {})


def test_imported_work_counts_when_it_happened(human):
    run_import(human, DATA / "beads.jsonl")

    assert "finished" not in listed(human)
    assert listed(human, since="2026-05-02")["finished"] == ["shop-ci"]


def test_every_door_gives_it(served):
    served.ok("discovery", "record", "blocker", "No <b>table</b>\x1b[2J", "Seen.")
    agent = served.client("agent")

    through_mcp = agent.call("get_digest", since="2026-01-01")

    assert through_mcp == agent.send("GET", "/api/digest/?since=2026-01-01")[1]
    assert through_mcp == served.json("digest", "--since", "1 Jan 2026")
    assert "Waiting for a person (1)\n  discovery 1: No <b>table</b>\ufffd[2J (blocker)" in served.ok("digest")
    assert "No &lt;b&gt;table" in served.browser().send("GET", "/p/1/digest/")[1]
    assert "is not a date" in served.browser().send("GET", "/p/1/digest/?since=soon")[1]
