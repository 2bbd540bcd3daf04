"""Sample transcripts, synthetic and recorded from the real clients, with model-labelled expectations."""

import json
import os
import random
import time
from pathlib import Path

import msgspec
import pytest

from sessions_app.models import Detail, Source
from sessions_app.reading import lines
from sessions_app.services import get_session_report

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("data/sessions/*/expected.json"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def expectations(case):
    expected = json.loads((case / "expected.json").read_text())
    if isinstance(expected["sessions"], list):
        shows = [entry["show"] for entry in expected["sessions"]]
        sessions = {show["id"]: show | {"agents": {agent["id"]: agent for agent in show["agents"]}} for show in shows}
        return {"session_count": len(shows), "sessions": sessions}
    return expected


def comparable(wanted, shown):
    found = {name: shown[name] for name in wanted}
    if "skills" in wanted:
        found["skills"] = wanted["skills"] if sorted(wanted["skills"]) == sorted(shown["skills"]) else shown["skills"]
    if "warnings" in wanted:
        found["warnings"] = sorted({warning["kind"] for warning in shown["warnings"]} - {"compaction", "context"})
    if "agents" in wanted:
        found["agents"] = {one["id"]: comparable(wanted["agents"].get(one["id"], {}), one) for one in shown["agents"]}
    return found


def transcripts(machine):
    return sorted(path for path in machine.root.rglob("*.jsonl*") if "home" not in path.parts[-3:-1])


@each_case
def test_a_case_gives_what_is_expected_and_keeps_nothing_private(machine, case):
    expected = expectations(case)
    machine.copy(case)
    for path in transcripts(machine):
        path.write_bytes(path.read_bytes().replace(b"<<PAD>>", b"more text " * (expected.get("pad_bytes", 0) // 10)))
        os.utime(path, (time.time() - (0 if expected.get("live") else 86_400),) * 2)

    for step in [expected, *expected.get("then", [])]:
        for name in step.get("delete", []):
            (machine.root / name).unlink()
        for action, mode in (("write", "wb"), ("append", "ab")):
            for name, source in step.get(action, {}).items():
                with (machine.root / name).open(mode) as file:
                    file.write((case / source).read_bytes())
        assert len(machine.listed()) == step["session_count"]
        kept = str([*Detail.objects.values(), *Source.objects.values()])
        for id, wanted in step["sessions"].items():
            shown = msgspec.to_builtins(machine.show(id))
            assert comparable(wanted, shown) == wanted
            kept += str(shown) + get_session_report(machine.owner, id).markdown
        assert [marker for marker in expected.get("private", []) if marker in kept] == []


@each_case
@pytest.mark.parametrize("seed", range(3))
def test_indexing_in_any_pieces_equals_indexing_whole(machine, case, seed, monkeypatch):
    def everything():
        for path in transcripts(machine):
            os.utime(path, (1e9, 1e9))
        return [machine.show(one.id) for one in machine.listed()], machine.usage("session")

    chance = random.Random(seed)
    machine.copy(case)
    whole = everything()
    unwritten = {path: path.read_bytes() for path in transcripts(machine)}
    for path in unwritten:
        path.unlink()
    assert machine.listed() == []
    monkeypatch.setattr(lines, "CHUNK_BYTES", chance.choice([1, 700, 1 << 20]))
    most = sum(map(len, unwritten.values())) // 8

    while unwritten:
        path, length = chance.choice(sorted(unwritten)), chance.randint(1, most)
        with path.open("ab") as file:
            file.write(unwritten[path][:length])
        if rest := unwritten.pop(path)[length:]:
            unwritten[path] = rest
        machine.index()

    assert everything() == whole
    assert not [
        marker for marker in expectations(case).get("private", []) if marker in str(list(Source.objects.values()))
    ]


def test_the_recordings_give_shells_plans_the_inventory_and_limits(machine):
    machine.copy(next(case for case in CASES if case.name == "recorded"))
    for path in transcripts(machine):
        os.utime(path, (1e9, 1e9))

    claude, codex = machine.show("f25da80e"), machine.show("01a2d598-ee7b")

    assert [(shell.status, shell.background) for shell in claude.shells] == [("completed", True), ("failed", False)]
    assert claude.shells[1].description == "Run the tests"
    assert [(item.subject, item.blocked_by) for item in claude.plan] == [("Add the tax", []), ("Get a review", [])]
    assert [(item.subject, item.status) for item in codex.plan] == [
        ("Add the tax", "completed"),
        ("Get a review", "in_progress"),
    ]
    assert claude.inventory.machinery_tokens == 2000 + 7600 + 14 + 4700 + 11 + 11 + 2300
    assert {group.name: group.rows[0].name for group in claude.inventory.groups}["Memory Files"] == "CLAUDE.md"
    assert (claude.agents[0].context_window, codex.agents[0].context_window) == (400_000, 258_400)
    assert [(agent.depth, agent.role) for agent in claude.agents] == [
        (0, ""),
        (1, "reviewer"),
        (1, "general-purpose"),
        (2, "general-purpose"),
    ]
    assert (claude.agents[1].description, codex.agents[1].description) == ("Review the tax change", "reviewer")
    assert (claude.approval_mode, codex.approval_mode, codex.branch) == ("default", "never", "main")
    assert [(one.automatic, one.after) for one in claude.agents[0].compactions] == [(False, 4164)]
