from datetime import date

from decisions_app.models import Decision
from decisions_app.services.decisions import reaffirm_decision
from decisions_app.services.documents import list_findings
from tests.support.documents import ADR_PATH, adr


def test_an_adr_governs_paths_and_its_period_runs_from_its_date(merge):
    merge({ADR_PATH: adr(header="Paths: `a.py`, `my store/**`\nRevisit: six months")})

    decision = Decision.objects.get()
    assert (decision.paths_glob, decision.revisit_on) == (["a.py", "my store/**"], date(2026, 9, 2))


def test_a_reaffirmed_adr_stays_so_until_its_file_gives_another_date(merge, human):
    merge({ADR_PATH: adr(header="Revisit on: 1 June 2020")})
    assert Decision.objects.get().is_due

    reaffirm_decision(human, 1, "2999-01-01")
    merge({ADR_PATH: adr(header="Scope: all\nRevisit on: 2020-06-01")})
    assert Decision.objects.get().revisit_on == date(2999, 1, 1)

    merge({ADR_PATH: adr(header="Revisit on: 2888-01-01")})
    assert Decision.objects.get().revisit_on == date(2888, 1, 1)


def test_a_date_that_cannot_be_read_is_a_warning_and_the_adr_still_binds(merge, human):
    merge({ADR_PATH: adr(header="Revisit: 01/06/2027")})

    assert [(one.line, one.severity) for one in list_findings(human).results if one.rule == "adr.revisit"] == [
        (4, "warning")
    ]
    assert Decision.objects.get().status == "ratified"


def test_new_and_promoted_adrs_carry_their_paths_and_period_to_the_bus(wired):
    texts = ("--context", "C", "--decision", "D", "--consequences", "Q")
    wired.ok("decision", "propose", "Old", "C", "D", "--paths-glob", "a b/*.py", "--revisit-on", "yearly")
    wired.ok("adr", "promote", 1)
    wired.ok("adr", "new", "New", *texts, "--paths", "src/{a,b}", "--paths", "*.sql", "--revisit", "1 May 2999")
    wired.commit({})
    wired.ok("sync")

    mirrored = [one for one in wired.json("decision", "list")["results"] if one["source"]]

    assert [(one["paths_glob"], one["revisit_rule"]) for one in mirrored] == [
        (["a b/*.py"], "every year"),
        (["src/{a,b}", "*.sql"], "2999-05-01"),
    ]
