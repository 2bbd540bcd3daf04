"""Small design documents that pass lint, and a scripted reviewer's answers to them."""

import json
import os
from pathlib import Path

from tests.support.programs import from_npm
from tests.support.scripted_model import Call, Turn

CRITIQUE = "Critique this design before anyone builds it."
TDD_PATH, ADR_PATH = "docs/tdd/0001-greeting.md", "docs/adr/0001-plain-text.md"

PRD = """\
# Product Requirements: Greeter

## Problem & context
People are not greeted.

## Requirements
- **FR-1 Greeting.** It greets by name. — Acceptance: `greet Ada` prints `Hello, Ada`.
- **FR-2 Farewell.** It takes its leave. — Acceptance: `leave Ada` prints `Bye, Ada`.
"""

TDD = """\
# TDD 0001: Greeting
Status: draft
PRD refs: FR-1
PRD-rev: 5dbf968

## Approach
One function formats the greeting.

## Verification plan
Run `greet Ada`; stdout is `Hello, Ada` and the exit code is 0.

## Requirement traceability
- FR-1: `greet` in `greeter.py`

## Dependencies considered
None are new.

## Touched files
- `greeter.py` — the command

## Expected diff size
- greeter.py — 20 lines

Total expected diff: 20 lines across 1 files.
"""

ADR = """\
# 0001. Plain text
Status: accepted
Date: 2026-06-03
Scope: output

## Context
FR-1 is read by scripts.

## Decision
Print plain text.

## Consequences
No colours.
"""


def write(box, files):
    for name, text in files.items():
        (box.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (box.repo / name).write_text(text)


def judgement(verdict="pass", summary="Sound.", blocking=None):
    finding = {"path": TDD_PATH, "blocking": blocking, "problem": "greet has no signature.", "fix": "Give one."}
    return {"verdict": verdict, "summary": summary, "findings": [] if blocking is None else [finding]}


def answer(client, content):
    return Turn(calls=[Call("StructuredOutput", content)]) if client == "claude" else Turn(json.dumps(content))


def install_clients(box, model):
    """Puts the real clients on the product's PATH, with the scripted model as their only service."""
    path = os.pathsep.join([str(Path(from_npm("claude")).parent), box.env["PATH"]])
    box.env |= model.claude_env(box.home) | model.codex_env(box.home) | {"PATH": path}


def name_the_user(box):
    (box.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
