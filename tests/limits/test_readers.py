"""Spoiled transcripts, uploads and documents, each followed as far as the pages that show it."""

import base64
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from django.db import transaction
from hypothesis import given
from hypothesis import strategies as st

from decisions_app.models import Document
from sessions_app import services, sharing, store
from sessions_app.facts import Present, Running
from sessions_app.indexer import Indexer
from sessions_app.limits import readings_here
from sessions_app.models import Session, Source
from sessions_app.publishing import present_among
from sessions_app.sample_transcripts import Codex
from tests.limits.fuzzing import NUMBERS, ODD, TEXTS, chances, fuzzed, spoiled
from tests.support.documents import CLEAN, PRD, adr, tdd
from tests.support.people import owners_browser
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.context import context_to_save
from throughline_site.workspace.services.design import sync_documents
from throughline_site.workspace.services.laptops import explain_blame, report_laptop
from throughline_site.workspace.thread.facts import Blame, Change, Commit, Origin, Passed

pytestmark = pytest.mark.django_db(databases="__all__")

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "data/sessions").glob("*/expected.json"))
OWNER = Caller(EVERY_PROJECT, Role.OWNER, "owner", "command")
PACKABLE = [
    *(number for number in NUMBERS if -(2**63) <= number < 2**64),
    *(text for text in TEXTS if not re.search("[\ud800-\udfff]", text)),
    *(None, True, 1.5, 9.9e9, float("nan"), float("inf"), b"", b"\xff" * 8, [], {}),
]
DOCUMENTS = CLEAN | {
    "docs/tdd/0002-more.md": tdd(2, status="ready", header="PRD-rev: abc1234\nSupersedes: 0001\nADR constraints: 0001"),
    "docs/adr/0002-more.md": adr(2, header="Supersedes: 0001\nRevisit: 2026-01-01\nPaths: src/**"),
    "docs/tdd/BLOCKERS.md": "# Blockers\n\n- [ ] **0001-store-notes** (2026-01-01): it cannot be built\n",
    "docs/tdd/LEARNINGS.md": "# Learnings\n\n## L-001: a-class\n- Pattern class: a\n- Summary: one\n",
    "specs/001-notes/spec.md": PRD,
    "specs/001-notes/plan.md": "# Plan\n\n## Summary\n\nNotes.\n",
    "specs/001-notes/tasks.md": "# Tasks\n\n- [x] T001 Store\n",
}
MARKUP = ["```", "## ", "- ", "|", "<!--", "---\n", "**", "`", "FR-", "superseded by ", "0001", "\r", " — ", "\n\n"]


@pytest.fixture
def providers(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name, folder in (("CLAUDE_CONFIG_DIR", "in/claude"), ("CODEX_HOME", "in/codex"), ("THROUGHLINE_HOME", "home")):
        monkeypatch.setenv(name, str(tmp_path / folder))
    return tmp_path / "in"


def put(case, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(case, folder, copy_function=shutil.copyfile)
    for machine, key in Source.objects.values_list("machine", "key"):
        store.forget([key], machine)


def spoiled_line(line, chance):
    try:
        return json.dumps(spoiled(json.loads(line), chance, chance.choice([0, 0.02, 0.08]), ODD)).encode()
    except ValueError:
        return line


def show_every_session(browser):
    for session in services.list_all_sessions(OWNER).sessions:
        msgspec.json.encode(services.get_session(OWNER, session.id))
        services.get_session_report(OWNER, session.id)
        assert browser.get(f"/sessions/{session.id}/").status_code == 200
    for by in ("day", "model", "project"):
        msgspec.json.encode(services.get_usage(OWNER, by))
    for page in ("/", "/history/", "/usage/"):
        assert browser.get(page).status_code == 200


@fuzzed(12)
@given(st.sampled_from(CASES), chances)
def test_a_spoiled_transcript_is_read_stored_and_shown(providers, case, chance):
    put(case, providers)
    rest = {}
    for path in sorted(providers.glob("*/**/*.json*")):
        if path.suffix in (".json", ".jsonl"):
            lines = [spoiled_line(line, chance) for line in path.read_bytes().splitlines()]
            lines.insert(chance.randint(0, len(lines)), chance.choice(lines or [b""]))
            whole = b"\n".join(lines) + b"\n"
            cut = chance.randint(0, len(whole))
            path.write_bytes(whole[:cut])
            rest[path] = whole

    Indexer().index_all()
    for path, whole in rest.items():
        path.write_bytes(whole)
    Indexer().index_all()

    assert not list(Source.objects.filter(problem__contains="could not be").values_list("problem"))
    show_every_session(owners_browser())
    assert all(sharing.pack(one) for one in Session.here())
    msgspec.msgpack.encode(present_among(Session.here()))


@pytest.mark.parametrize("id", ["../..", "a\0b", "x" * 121, "--help", "a; b"])
def test_a_thread_whose_id_cannot_be_one_goes_by_its_file(providers, id):
    codex = Codex(providers / "codex").custom("exec", "ls", "ok")
    codex.path.write_text(codex.path.read_text().replace(json.dumps(codex.id), json.dumps(id)))

    Indexer().index_all()

    assert services.get_session(OWNER, codex.id).tool_calls == 1


def sent(value, chance, rate):
    plain = msgspec.msgpack.decode(value if isinstance(value, bytes) else msgspec.msgpack.encode(value))
    return base64.b64encode(msgspec.msgpack.encode(of_the_same_types(plain, chance, rate))).decode()


def of_the_same_types(value, chance, rate):
    """One value of another type refuses a whole upload, so few are."""
    if isinstance(value, dict):
        return {name: of_the_same_types(one, chance, rate) for name, one in value.items()}
    if isinstance(value, list):
        return [of_the_same_types(one, chance, rate) for one in value] * (1 if chance.random() > rate / 4 else 0)
    alike = [one for one in PACKABLE if type(one) is type(value) or chance.random() < 0.002]
    return chance.choice(alike) if alike and chance.random() < rate else value


@fuzzed(12)
@given(st.sampled_from(CASES), st.sampled_from([0.005, 0.02, 0.05]), chances)
def test_a_spoiled_upload_is_left_out_or_shown(providers, agent, case, rate, chance):
    put(case, providers)
    Indexer().index_all()
    sessions = [
        {"key": f"{one.provider}:{one.id}", "signature": "0" * 16, "facts": sent(sharing.pack(one), chance, rate)}
        for one in Session.here()
    ]
    presence = Present({one.id: Running("waiting", "a tool", 1) for one in Session.here()}, readings_here())
    put(case, providers)
    report = {"secret": "a" * 64, "name": "pear", "folder": "/home/dev/shop", "in_full": True}

    receipt = report_laptop.run(agent, report | {"sessions": sessions})
    with suppress(Invalid):
        report_laptop.run(agent, report | {"presence": sent(presence, chance, 0.2)})

    assert receipt.count == len(sessions)
    show_every_session(owners_browser())


@fuzzed(100)
@given(chances)
def test_a_spoiled_blame_is_explained_or_refused(agent, make_package, chance):
    commit = Commit("a" * 40, "Add", "Test", 1_700_000_000, 1.7e9, ["p1"], {"a.py": ("", "b" * 40)}, True, "/a", "b", 1)
    origin = Origin(commit, Change("a.py", "b" * 40, {1, 2}, {3}, {1}), [[1, 2]])
    blame = Blame("a.py", 1, [origin], [Passed("c" * 40, "Move", "moved")], ["A note"])
    with transaction.atomic():
        make_package(id="p1")
        with suppress(Invalid):
            msgspec.json.encode(explain_blame.run(agent, {"blame": sent(blame, chance, 0.08)}))
        transaction.set_rollback(True)


def spoiled_text(text, chance):
    words = re.split(r"(\W)", text)
    for _ in range(chance.randrange(4)):
        numbers = [at for at, word in enumerate(words) if word.isdecimal()]
        at = chance.choice(numbers) if numbers and chance.random() < 0.3 else chance.randrange(len(words))
        words[at] = chance.choice(["", words[at]]) + chance.choice(chance.choice([TEXTS, MARKUP]))
    return "".join(words).encode(errors="surrogatepass")


@fuzzed(10)
@given(chances)
def test_spoiled_documents_are_linted_mirrored_and_shown(box, project, human, chance):
    Checkout.objects.get_or_create(project=project, identity=str(box.repo), path=str(box.repo))
    box.commit({path: spoiled_text(text, chance) for path, text in DOCUMENTS.items()})

    msgspec.json.encode(sync_documents(human))

    assert context_to_save(project.pk)["text"]
    browser, numbers = owners_browser(), Document.objects.values_list("number", flat=True)
    for page in ("requirements", "documents", "findings", "decisions", f"documents/{chance.choice(numbers)}"):
        assert browser.get(f"/p/{project.pk}/{page}/").status_code == 200
