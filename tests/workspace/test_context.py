import random
import re

import pytest

from decisions_app.services import propose_decision, ratify_decision
from packages_app.services.discoveries import record_discovery
from packages_app.services.sections import patch_state
from throughline_site.workspace.context import active_context
from throughline_site.workspace.docs_folder import BANNER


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
