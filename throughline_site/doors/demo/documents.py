"""A small design of record: one requirement built, one designed, one changed since, and one with no design."""

import os
from pathlib import Path

from throughline_site.core import branches

PRD = """# Product Requirements: Storefront

## Problem & context

Customers leave at checkout when the amount charged differs from the total that the cart showed.

## Requirements

- **FR-1 Prices show their currency.** Every amount names its currency. — Acceptance: 1250 cents in euros reads €12.50.
- **FR-2 Discount codes.** A code lowers the total. — Acceptance: `SPRING10` takes 10.00 off a cart of 100.00.
- **FR-3 Codes expire.** A code stops working after its last day. — Acceptance: on the next day it is refused.
- **NFR-1 A fast cart.** The cart stays quick as it grows. — Acceptance: a cart of 100 lines is totalled within 50 ms.

## Non-goals

- Converting between currencies.
"""
TDD = """# TDD {number}: {title}
Status: {status}
PRD refs: {refs}
PRD-rev: {revision}
ADR constraints: 0001

## Approach

{approach} The server does the sums, as
[ADR 0001](../adr/0001-totals-on-the-server.md) requires.

## Verification plan

Open a cart in the browser, and compare each line with the acceptance criteria of {refs}.

## Requirement traceability

| Requirement | Met by |
|---|---|
| {refs} | `{file}` |

## Dependencies considered

No new dependency.

## Touched files

- `{file}` — the whole change

## Expected diff size

- `{file}` — 80 lines
"""
ADR = """# 0001. Totals are worked out on the server
Status: accepted
Date: 2026-11-02
Scope: cart

## Context

The browser and the server each added up the cart, and sometimes disagreed.

## Decision

Only the server works out a total. The browser shows what it is sent.

## Consequences

Each change to the cart costs a request.
"""
INDEX = """# ADR Index

| # | Title | Status | Scope |
|---|---|---|---|
| [0001](0001-totals-on-the-server.md) | Totals are worked out on the server | accepted | cart |
"""
# The title, status, requirements, file and approach.
DESIGNS = [
    ("Format money", "implemented", "FR-1", "cart/money.py", "One function turns cents and a currency into text."),
    ("Discount codes", "ready", "FR-2, FR-3", "cart/discounts.py", "A code is a row with a rate and a last day."),
]


def commit_all(folder: Path) -> None:
    revision = commit(folder, {"docs/PRD.md": PRD})
    files = {"docs/adr/0001-totals-on-the-server.md": ADR, "docs/adr/INDEX.md": INDEX}
    for number, (title, status, refs, file, approach) in enumerate(DESIGNS, 1):
        files[f"docs/tdd/{number:04}-{title.lower().replace(' ', '-')}.md"] = TDD.format(
            number=f"{number:04}",
            title=title,
            status=status,
            refs=refs,
            revision=revision,
            file=file,
            approach=approach,
        )
    commit(folder, files)
    commit(folder, {"docs/PRD.md": PRD.replace("its last day.", "its last day, in the shop's time zone.")})


def commit(folder: Path, files: dict[str, str], message: str = "Write the documents") -> str:
    """Gives the commit's short name. It asks for no identity, key or hook of the person's own."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    settings = ("user.name=Demo", "user.email=demo@example.com", "commit.gpgsign=false", f"core.hooksPath={os.devnull}")
    branches.git(folder, "add", "--force", *files)
    branches.git(folder, *(part for one in settings for part in ("-c", one)), "commit", "-m", message)
    return branches.git(folder, "rev-parse", "--short", "HEAD")
