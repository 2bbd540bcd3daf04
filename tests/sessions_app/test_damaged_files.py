import json
import os
import random
from unittest import mock

import pytest
from django.db import OperationalError
from watchdog.events import FileModifiedEvent

from sessions_app import store, watcher
from sessions_app.models import Session, Source
from sessions_app.reading import lines, session
from sessions_app.reading.tracker import Tracker
from tests.sessions_app.test_cases import CASES
from throughline_site.core import config


def test_corrupt_lines_are_counted_and_the_rest_is_right(machine):
    claude = machine.claude().run("ls")
    with claude.path.open("ab") as file:
        file.write(b'{"cut": \n\x00\x00\xff\n[1]\n' + b"[" * 100_000 + b"\n\n")
    claude.run("pwd")

    shown = machine.show(claude)

    assert (shown.tool_calls, shown.skipped_lines) == (2, 4)


def test_a_line_of_50_megabytes_counts(machine):
    claude = machine.claude().ask("Write", file_path="/a", content="x" * 50_000_000).answer().run("ls")

    assert machine.show(claude).tool_calls == 2


def test_a_line_over_the_limit_is_skipped_once_it_has_ended(machine, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 100)
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 2000)
    claude = machine.claude().run("ls")
    for piece, skipped in ((b'{"long": "' + b"x" * 5000, 0), (b'"}\n', 1)):
        with claude.path.open("ab") as file:
            file.write(piece)
        assert machine.show(claude).skipped_lines == skipped

    assert machine.show(claude.run("pwd")).tool_calls == 2


@pytest.mark.parametrize("more", [0, 1])
def test_a_rewrite_in_the_middle_is_noticed_at_the_same_size_or_with_more_appended(machine, more):
    claude = machine.claude(at=2e9).ask("Skill", skill="first").answer().run("ls")
    machine.index()
    before = claude.path.stat()
    claude.path.write_bytes(claude.path.read_bytes().replace(b"first", b"other") + b"\n" * more)
    os.utime(claude.path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert machine.show(claude).agents[0].skills == ["other"]


def test_only_what_was_appended_is_decoded(machine, monkeypatch):
    claude = machine.claude(at=2e9).run("ls").run("pwd")
    machine.index()
    reader, fed = session.PROVIDERS["claude"].reader, []
    monkeypatch.setattr(
        reader, "feed", lambda self, records, feed=reader.feed: (fed.extend(records), feed(self, records))
    )

    assert machine.show(claude.run("id")).tool_calls == 3
    assert len(fed) == 2


def test_a_file_that_cannot_be_read_is_named_and_spares_the_others(machine):
    good, broken = machine.codex(), machine.codex()
    broken.path.rename(f"{broken.path}.zst")
    os.mkfifo(good.path.with_name("rollout-pipe.jsonl"))

    assert [one.id for one in machine.listed()] == [good.id]
    assert Source.objects.exclude(problem="").get().problem == f"{broken.path}.zst: it is not valid Zstandard"


def test_threads_and_agents_that_name_each_other_as_parents_still_make_a_tree(machine):
    claude = machine.claude().prompt()
    for name, parent in (("a", "b"), ("b", "a"), ("c", "ghost")):
        child = claude.subagent(name).reply()
        child.path.with_suffix(".meta.json").write_text(json.dumps({"parentAgentId": parent}))

    parents = {agent.id: agent.parent for agent in machine.show(claude).agents}

    assert parents == {"primary": None, "a": "primary", "b": "a", "c": "primary"}


def spoil(value, chance):
    odd = [
        None,
        7,
        -1,
        10**30,
        1.5,
        True,
        "",
        "text",
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59Z",
        [],
        [1, {}],
        {},
        {"a": []},
    ]
    if chance.random() < 0.04:
        return chance.choice(odd)
    if isinstance(value, dict):
        return {name: spoil(item, chance) for name, item in value.items()}
    return [spoil(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["recorded", "codex-basics", "subagent-tree", "overlap"])
def test_fields_of_any_other_type_never_stop_a_session_from_being_read_and_shown(machine, name, seed):
    chance = random.Random(seed)
    machine.copy(next(case for case in CASES if case.name == name))
    for path in [*machine.root.rglob("*.jsonl"), *machine.root.rglob("*.json")]:
        records = (
            [json.loads(line) for line in path.read_text().splitlines()]
            if path.suffix == ".jsonl"
            else [json.loads(path.read_text())]
        )
        path.write_text("".join(json.dumps(spoil(record, chance)) + "\n" for record in records))

    listed = machine.listed()

    assert listed
    assert not Source.objects.filter(problem__contains="could not be read").exists()
    assert all(len(machine.show(one.id).timeline.bars) <= 30 for one in listed)
    assert machine.usage().total.total > 0


def test_half_a_surrogate_pair_beside_a_transcript_spoils_only_itself(machine):
    claude = machine.claude().prompt()
    claude.subagent("a").reply().path.with_suffix(".meta.json").write_text('{"description": "cut \\ud83d"}')

    assert machine.show(claude).agents[1].description == "cut ?"


def test_a_truncated_archive_keeps_its_start_and_an_orphan_is_named(machine, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 10_000)
    codex, orphan = machine.codex(), machine.claude().subagent("a").reply()
    for number in range(2000):
        codex.custom("exec", str(number), "ok")
    codex.path.with_suffix(".jsonl.zst").write_bytes(lines.zstd.compress(codex.path.read_bytes())[:-50])
    codex.path.unlink()

    assert 1000 < machine.show(codex).tool_calls < 2000
    problems = " ".join(Source.objects.values_list("problem", flat=True))
    assert "not valid Zstandard" in problems
    assert f"{orphan.path}: it is a subagent's" in problems


def test_a_new_version_reads_a_recent_session_from_its_start(machine, monkeypatch):
    claude = machine.claude(at=2e9).ask("Skill", skill="tdd").answer()
    with monkeypatch.context() as older:
        older.setattr(config, "VERSION", "0.0.1")
        older.setattr(Tracker, "skill", lambda *arguments: None)
        assert machine.show(claude).agents[0].skills == []

    assert machine.show(claude).agents[0].skills == ["tdd"]


def test_a_session_whose_saved_readers_are_damaged_is_read_afresh(machine):
    claude = machine.claude(at=2e9).run("ls")
    machine.index()
    Source.objects.update(readers=b"\xc1")

    assert machine.show(claude.run("pwd")).tool_calls == 2


def test_a_transcript_whose_name_cannot_be_stored_is_named(machine):
    machine.claude("odd\nname").prompt()

    (problem,) = machine.index()

    assert "odd\\nname.jsonl" in problem


def test_what_the_watcher_failed_to_store_is_soon_tried_again(machine, monkeypatch):
    monkeypatch.setattr(watcher, "BLIND_SWEEP_SECONDS", 0)
    monkeypatch.setattr(watcher.Watcher, "_watch_new_folders", lambda self: None)
    claude, watching = machine.claude().run("ls"), watcher.Watcher()
    watching.start(wake=lambda: None)
    watching.stop()
    watching.index_pending()
    watching.on_any_event(FileModifiedEvent(str(claude.run("pwd").path)))

    with mock.patch.object(store, "save", side_effect=OperationalError), pytest.raises(OperationalError):
        watching.index_pending()
    watching.index_pending()

    assert Session.objects.get().tool_calls == 2
