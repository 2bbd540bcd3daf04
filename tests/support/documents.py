"""Small, clean design documents that tests change one thing in."""

PRD = """# Product Requirements: notes

## Requirements

- **FR-1 Add a note.** The user can store a line. — Acceptance: `notes add milk`
  prints `1`.
- **FR-2 List notes.** Oldest first. — Acceptance: `notes list` prints `1 milk`.
- **FR-3** *Retired.*

## Non-goals

Sharing.
"""


def tdd(number=1, title="Store notes", status="draft", refs="FR-1, FR-2", header="PRD-rev: abc1234", more=""):
    return f"""# TDD {number:04}: {title}
Status: {status}
PRD refs: {refs}
{header}

## Approach

Keep the notes in one file.

## Sequencing / implementation plan

1. Store a note.
2. List them.

## Verification plan

Run `notes add milk`: stdout is `1`.

## Requirement traceability

| Requirement | Design element |
|---|---|
| {refs} | `notes.py` |

## Dependencies considered

No new dependency.

## Touched files

- `notes.py` — the command

## Expected diff size

- notes.py — 40 lines
Total expected diff: 40 lines across 1 files.
{more}"""


def adr(number=1, title="Keep one file", status="accepted", header="Scope: storage"):
    return f"""# {number:04}. {title}
Status: {status}
Date: 2026-03-02
{header}

## Context

Notes need a home.

## Decision

{title}.

## Consequences

A backup is a copy.
"""


INDEX = (
    "# ADR Index\n\n| # | Title | Status | Scope |\n|---|---|---|---|\n| 0001 | Keep one file | accepted | storage |\n"
)
TDD_PATH, ADR_PATH = "docs/tdd/0001-store-notes.md", "docs/adr/0001-keep-one-file.md"
CLEAN = {"docs/PRD.md": PRD, TDD_PATH: tdd(), ADR_PATH: adr(), "docs/adr/INDEX.md": INDEX}
