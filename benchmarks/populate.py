"""Fills a project through its operations, with text whose words are as unevenly common as in prose."""

import itertools
import random
import string

from django.db import transaction

from decisions_app.services.decisions import propose_decision, ratify_decision
from packages_app.services import discoveries, lifecycle, log, planning
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Checkout
from throughline_site.workspace.render import render_checkout

chance = random.Random()
WORDS = ["order", "invoice", "ledger", *("".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(5000))]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(words):
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=words))


def inside(packages):
    """Of the packages 60% are done, 2% in progress, 28% ready and the rest drafts; a third have a dependency."""
    checkout = Checkout.objects.get()
    human = Caller(checkout.project_id, Role.HUMAN, "benchmark", "benchmark")
    with transaction.atomic():
        for number in range(packages):
            id, share = f"P{number}", number / packages
            needs = (
                [f"P{chance.randrange(min(number, packages * 6 // 10) if share < 0.62 else number)}"]
                if number % 3 == 1
                else []
            )
            text = {"goal": prose(40), "acceptance_criteria": prose(40), "labels": [prose(1)]}
            planning.create_package(human, id, prose(6), depends_on=needs, **text)
            if share < 0.9:
                lifecycle.commit_package(human, id)
            for status in ("in-progress", "done")[: (share < 0.62) + (share < 0.6)]:
                lifecycle.set_package_status(human, id, status)
            for _ in range(10):
                log.append_log(human, id, prose(15))
            if number % 10 == 0:
                ratify_decision(human, propose_decision(human, prose(6), prose(40), prose(30)).id)
                discoveries.record_discovery(human, chance.choice(["risk", "blocker"]), prose(6), prose(40), id)
    render_checkout(checkout.pk)
