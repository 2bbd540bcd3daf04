"""Whatever is tried, in any order, the stored indexes agree with the rules worked out from scratch."""

import contextlib
import random
from graphlib import TopologicalSorter

import pytest

from packages_app.models import Package
from packages_app.services import lifecycle
from packages_app.services.planning import create_package, update_package
from packages_app.services.reading import list_ready
from tests.support.sandbox import CRITERIA
from throughline_site.core.models import JournalEntry
from throughline_site.core.refusals import Refusal

IDS = list("abcde")


def attempts(chance, human, agent):
    id = chance.choice(IDS)
    links = {"depends_on": chance.sample(IDS, chance.choice([0, 0, 1, 2])), "parent": chance.choice([*IDS, *[""] * 5])}
    return [
        lambda: update_package(human, id, **links),
        lambda: lifecycle.commit_package(human, id),
        lambda: lifecycle.redraft_package(human, id),
        lambda: lifecycle.claim_next(agent),
        lambda: lifecycle.set_package_status(agent, id, "done"),
        lambda: lifecycle.set_package_status(agent, id, chance.choice(["in-progress", "abandoned"])),
        lambda: lifecycle.release_package(agent, id),
        lambda: lifecycle.reopen_package(human, id),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_the_queue_and_the_journal_follow_every_change(human, agent, seed):
    chance = random.Random(seed)
    for id in IDS:
        create_package(human, id, "T", acceptance_criteria=CRITERIA)
    for _ in range(250):
        with contextlib.suppress(Refusal):
            chance.choice(attempts(chance, human, agent))()
        packages = {package.key: package for package in Package.objects.order_by("number")}
        children = {id: [child.key for child in packages.values() if child.parent == id] for id in packages}

        TopologicalSorter({id: package.depends_on + children[id] for id, package in packages.items()}).prepare()
        assert [row.id for row in list_ready(human).results] == [
            id
            for id, package in packages.items()
            if package.status == "ready"
            and all(packages[needed].status == "done" for needed in package.depends_on)
            and all(packages[child].status not in ("ready", "in-progress") for child in children[id])
        ]
    assert JournalEntry.objects.filter(kind="package").count() == sum(one.version for one in packages.values()) > 10
