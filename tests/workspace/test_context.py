import random
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from decisions_app.services.decisions import propose_decision, ratify_decision, reaffirm_decision
from gates_app.models import Run
from packages_app.services.discoveries import record_discovery
from packages_app.services.lifecycle import set_package_status
from packages_app.services.log import append_log
from packages_app.services.sections import patch_state
from throughline_site.workspace.context import active_context, context_to_save
from throughline_site.workspace.docs_folder import BANNER
from throughline_site.workspace.leads import LONGEST_OPENING


def test_a_small_project_is_shown_whole(human, make_package):
    patch_state(human, "current_focus", "Ship invoices")
    make_package("in-progress", title="First", goal="g" * 2000)
    make_package("in-progress", title="Second")
    make_package("ready", title="Next")
    make_package("draft", title="Someday")
    record_discovery(human, "blocker", "Stuck", "No key")
    record_discovery(human, "insight", "Newer", "Noted")
    ratify_decision(human, propose_decision(human, "Binding", "C", "Use integers").id)
    propose_decision(human, "Merely proposed", "C", "D")

    context = active_context(human.project_id)

    in_order = ["Ship invoices", "Second", "First", "g" * 2000, "Next", "Stuck", "Newer", "Binding", "Use integers"]
    assert sorted(in_order, key=context.index) == in_order
    assert not re.search("Someday|Merely|left out", context)


def test_packages_are_in_full_while_they_fit_and_then_a_line_each(human, make_package):
    packages = [make_package("in-progress", goal=f"goal-{number} " + "x" * 300) for number in range(30)]

    context = active_context(human.project_id)

    assert all(f"**{package.key}**" in context for package in packages)
    assert "goal-29" in context
    assert "goal-0 " not in context
    assert 'Text left out: `get_record(kind="package"' in context


def test_what_does_not_fit_is_counted(human, make_package):
    for _ in range(130):
        make_package("in-progress", title="t" * 100)

    context = active_context(human.project_id)

    left_out = int(re.search(r'(\d+) more left out: `list_records\(kind="package", status="in-progress"\)', context)[1])
    assert context.count("t" * 100) + left_out == 130


def test_an_old_blocker_is_not_buried_by_newer_findings(human):
    record_discovery(human, "blocker", "Stuck", "No key")
    for _ in range(120):
        record_discovery(human, "insight", "i" * 150, "Noted")

    assert "Stuck" in active_context(human.project_id)


@pytest.mark.parametrize("seed", range(12))
def test_it_stays_under_8000_whatever_the_project_holds(human, make_package, seed):
    chance = random.Random(seed)

    def text(longest):
        return "x" + chance.choice(["a", "@", "語", "😀", "\n-"]) * chance.choice([1, 20, longest // 2 - 1])

    patch_state(human, "current_focus", text(9000))
    for number in range(chance.choice([1, 8, 60])):
        id = f"{number}{text(100).replace(chr(10), '')}"
        make_package(chance.choice(["ready", "in-progress"]), id, text(500), goal=text(20_000), verification=text(900))
        record_discovery(human, chance.choice(["blocker", "risk"]), text(500), text(9000), id)
        ratify_decision(human, propose_decision(human, text(500), "C", text(9000)).id)

    context = active_context(human.project_id)

    assert len(BANNER + context.encode()) < 8000
    assert all(heading in context for heading in ("## Current focus", "## Open discoveries", "## Binding decisions"))


def test_it_leads_with_the_worktrees_package_its_log_and_its_decisions(human, agent, make_package):
    patch_state(human, "current_focus", "Ship invoices")
    for tree, paths in (("/a", ["src/tax/**"]), ("/b", ["web"])):
        package = make_package("ready", title=f"Work in {tree}", paths_glob=paths)
        set_package_status(agent._replace(session=tree[1], worktree=tree), package.key, "in-progress")
        ratify_decision(human, propose_decision(human, f"Rule of {tree}", "C", "D", paths_glob=paths).id)
    for number in range(9):
        append_log(human, "p1", f"Step {number}")

    lead = active_context(human.project_id, "new", "/a").partition("Ship invoices")[0]

    in_order = ["Work in /a", "Step 8", "Step 3", "Rule of /a"]
    assert sorted(in_order, key=lead.index) == in_order
    assert not re.search("/b|Step 2", lead)
    assert "This session holds it" in active_context(human.project_id, "b", "/a").partition("Work in /b")[0]
    assert "This worktree's" not in active_context(human.project_id, "new", "/c")


@pytest.mark.parametrize("letter", ["a", "@", "😀"])
def test_it_stays_under_8000_with_the_largest_lead(human, agent, make_package, letter):
    long, paths = letter * 9000, [f"{letter * 400}{number}" for number in range(30)]
    patch_state(human, "current_focus", long)
    texts = dict.fromkeys(("goal", "acceptance_criteria", "out_of_scope", "verification", "decisions_made"), long)
    for number in range(25):
        id = f"{letter * 118}{number}"
        make_package("ready", id, long[:500], paths_glob=paths, labels=[long[:100]], **texts)
        record_discovery(human, "blocker", long[:500], long)
        proposed = propose_decision(human, long[:500], "C", long, paths_glob=paths, revisit_on="2020-01-01")
        ratify_decision(human, proposed.id)
    set_package_status(agent._replace(worktree="/a"), id, "in-progress")
    for _ in range(8):
        append_log(human, id, long)

    context, saved = active_context(human.project_id, "s1", "/a"), context_to_save(human.project_id)

    assert len(BANNER + context.encode()) < 8000
    assert len((saved["head"] + saved["leads"][0]["text"] + saved["rest"]).encode()) + LONGEST_OPENING < 8000
    assert all(heading in context for heading in ("## Its log", "## Decisions that govern", "## Binding decisions"))


def test_time_alone_makes_a_decision_due_until_it_is_reaffirmed(human, monkeypatch):
    ratify_decision(human, propose_decision(human, "T", "C", "D", revisit_on="3 days").id)
    later = timezone.now() + timedelta(3)
    assert "due for a revisit" not in active_context(human.project_id)
    assert timezone.now().timestamp() < context_to_save(human.project_id)["expires"] <= later.timestamp()

    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "due for a revisit" in active_context(human.project_id)

    reaffirm_decision(human, 1)
    assert "due for a revisit" not in active_context(human.project_id)


@pytest.mark.parametrize(
    ("status", "cause", "learnings", "told"),
    [
        ("ready", "", 0, "Run r is done; `throughline status` says more.\n"),
        ("done", "", 2, "says more. Learnings that wait for a person's review: 2.\n"),
        ("done", "", 0, None),
        ("ready", "cancelled", 0, None),
    ],
)
def test_the_latest_run_is_told_of_until_it_is_settled(project, make_package, status, cause, learnings, told):
    Run.objects.create(project=project, key="older", state="done").learnings.create(tag="older")
    run = Run.objects.create(project=project, key="r", state="done", halt_cause=cause)
    run.builds.create(package=make_package(status), branch="b")
    for number in range(learnings):
        run.learnings.create(tag=f"tag{number}")

    context = active_context(project.pk)

    assert told in context if told else "## Build" not in context
