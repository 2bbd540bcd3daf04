"""Two projects part-way through their work."""

import time
from pathlib import Path

from decisions_app.services import decisions
from decisions_app.services.drafts import save_answer
from packages_app.services import discoveries, lifecycle, log, planning, sections
from sessions_app import marks
from throughline_site.core import branches
from throughline_site.core.callers import Caller, Role
from throughline_site.doors.cli.setup import setup_of
from throughline_site.doors.demo import builds, documents, thread
from throughline_site.doors.server.database import open_database
from throughline_site.workspace.services.design import sync_documents

# The id, title, status, priority, label and dependencies.
STOREFRONT = [
    ("CART-1", "Store prices as whole cents", "done", 1, "billing", []),
    ("CART-2", "Look up the tax rate for an address", "done", 1, "billing", []),
    ("CART-3", "Add tax to the cart total", "in-progress", 0, "billing", ["CART-1", "CART-2"]),
    ("CART-4", "Show tax lines on the invoice", "ready", 1, "billing", ["CART-3"]),
    ("CART-5", "Refund tax with a returned item", "draft", 2, "billing", ["CART-3", "PAY-2"]),
    ("PAY-1", "Verify webhook signatures", "done", 0, "payments", []),
    ("PAY-2", "Retry failed payment webhooks", "in-progress", 1, "payments", ["PAY-1"]),
    ("PAY-3", "Reconcile payouts every night", "ready", 2, "payments", ["PAY-2"]),
    ("WEB-1", "Keep the cart across sign-in", "ready", 2, "checkout", []),
    ("WEB-2", "Checkout works by keyboard alone", "ready", 2, "accessibility", []),
    ("WEB-3", "Gift receipts without prices", "draft", 3, "checkout", ["CART-4"]),
    ("WEB-4", "Export orders as XML", "abandoned", 4, "reports", []),
]
DOCS_SITE = [
    ("SEARCH-1", "Index headings for search", "in-progress", 2, "search", []),
    ("SEARCH-2", "Highlight matches in results", "ready", 2, "search", ["SEARCH-1"]),
]
TAX_GOAL = """The total in the cart includes sales tax for the **shipping address**, so that it matches the charge.

Rates come from `tax.rate_for()`. Until an address is known, the cart says that tax is still to be added."""
TAX_CRITERIA = """- A cart of 100.00 at a rate of 20% totals 120.00.
- Tax is rounded once for each line, half to even.
- A cart with no address shows no tax, and says why."""


def fill(root: Path) -> None:
    open_database()
    human = _project(root / "storefront", STOREFRONT)
    _project(root / "writers-guide", DOCS_SITE)
    agent = human._replace(role=Role.AGENT, name="agent", door="mcp")
    sections.patch_state(
        human, sections.FOCUS, "Ship **tax at checkout** this week. Nothing else touches `cart/` until then."
    )
    sections.patch_state(agent, "latest_activity", "Tax totals pass; rounding for mixed rates is next.")
    for line in (
        "Added `Cart.tax()` behind a failing test.",
        "Totals pass. Mixed rates round differently on 2 of 14 fixtures.",
    ):
        log.append_log(agent, "CART-3", line)
    for title, context, decision in (
        ("Store money as floats", "The prototype needed totals quickly.", "Use `float` for prices."),
        (
            "Store money as whole cents",
            "Float totals drifted from the ledger.",
            "Every amount is an integer of minor units.",
        ),
        (
            "Webhook handlers are idempotent",
            "The provider delivers at least once.",
            "Key each handler on the event's id.",
        ),
    ):
        decisions.ratify_decision(human, decisions.propose_decision(agent, title, context, decision).id)
    decisions.supersede_decision(human, 1, 2)
    decisions.propose_decision(
        agent,
        "Round tax for each line, not for the total",
        "Invoices list tax for each line, and those must add up to the total.",
        "Round each line half to even, then add. The total may differ by a cent from rounding once.",
        alternatives="Round the total, and put the remainder on the last line.",
        paths_glob=["cart/**"],
    )
    for kind, title, body, package in (
        (
            "insight",
            "Webhooks can arrive out of order",
            "A `refunded` event came before its `paid` in the fixtures.",
            "PAY-2",
        ),
        (
            "risk",
            "Rates are cached for a day",
            "A rate that changes at midnight is wrong until the cache expires.",
            "CART-3",
        ),
        (
            "blocker",
            "The sandbox signing secret has expired",
            "Every test webhook fails verification. It needs a new secret from the payment provider's console.",
            "PAY-2",
        ),
    ):
        discoveries.record_discovery.run(agent, {"kind": kind, "title": title, "body": body, "package_id": package})
    sync_documents(human)
    thread.fill(human.project_id, root)
    builds.fill(human.project_id)
    for header, question, answer in (
        ("Scope", "Which requirement should this design cover?", "NFR-1, the fast cart."),
        ("Caching", "May a total be cached between requests?", "Yes, until the cart or the address changes."),
    ):
        save_answer(agent, "tdd-author", header, question, answer)
    windows = {"five_hour": (42, 2.4 * 3600), "seven_day": (73, 3.2 * 86_400)}
    marks.note_status_line(
        {
            "rate_limits": {
                name: {"used_percentage": used, "resets_at": time.time() + left}
                for name, (used, left) in windows.items()
            }
        }
    )


def _project(folder: Path, packages: list[tuple[str, str, str, int, str, list[str]]]) -> Caller:
    (folder / "cart").mkdir(parents=True)
    branches.git(folder, "init", "-b", "main")
    documents.commit(folder, {"README.md": f"# {folder.name}\n"})
    if packages is STOREFRONT:
        documents.commit_all(folder)
        thread.commit_all(folder)
    branches.git(folder, "switch", "-c", "tax-at-checkout")
    for name in ("totals.py", "tax.py"):
        (folder / "cart" / name).touch()
    setup = setup_of(folder, local_only=True)
    human = Caller(setup.register(None).project_id, Role.HUMAN, "planner", "mcp")
    setup.wire()
    plan = [
        {"id": id, "title": title, "priority": priority, "labels": [label], "depends_on": needs}
        | {"acceptance_criteria": f"- {title}.\n- A test fails without the change, and passes with it."}
        | (
            {"goal": TAX_GOAL, "acceptance_criteria": TAX_CRITERIA, "paths_glob": ["cart/**", "tests/test_tax.py"]}
            if id == "CART-3"
            else {}
        )
        for id, title, _, priority, label, needs in packages
    ]
    planning.create_plan(human, plan)
    agent = human._replace(role=Role.AGENT, name="Claude Code")
    for id, _, status, *_ in packages:
        if status == "abandoned":
            lifecycle.abandon_package(human, id, "No customer uses it.")
        elif status != "draft":
            lifecycle.commit_package(human, id)
        for step in ("in-progress", "done")[: (status in ("in-progress", "done")) + (status == "done")]:
            lifecycle.set_package_status.run(agent, {"id": id, "new_status": step})
    return human
