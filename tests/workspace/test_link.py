"""A laptop's link and the server's operations, in one process, with JSON in place of the network."""

import json
import random
import socket
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest
from django.utils import timezone

from packages_app.claims import stale_claims
from packages_app.services.lifecycle import release_package, set_package_status
from packages_app.services.log import append_log
from sessions_app import services, sharing, store
from sessions_app.indexer import Indexer
from sessions_app.models import Session, Source
from sessions_app.sample_transcripts import Claude
from throughline_site.core.local import LocalState
from throughline_site.core.models import Bulletin, Checkout
from throughline_site.core.operations import all_operations
from throughline_site.core.refusals import Conflict, Forbidden, Invalid, NotFound, WrongState
from throughline_site.core.remote import Remote, Unreachable, checked_url
from throughline_site.workspace.link import Link
from throughline_site.workspace.services import laptops
from throughline_site.workspace.services.laptops import SentSession, remove_laptop, report_laptop, run_command

pytestmark = pytest.mark.django_db(databases="__all__")

CASES = sorted(
    path for path in (Path(__file__).parents[1] / "data/sessions").rglob("*") if path.name in ("claude", "codex")
)
OURS, THEIRS = "a" * 64, "b" * 64


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name, folder in (("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex"), ("THROUGHLINE_HOME", "home")):
        monkeypatch.setenv(name, str(tmp_path / folder))


@pytest.fixture
def link(tmp_path, monkeypatch, agent):
    (root := tmp_path / "shop").mkdir()
    (local := LocalState(root)).create()
    joined = {"url": "https://team.invalid", "ca_file": "", "secret": OURS, "name": "pear", "folder": str(root)}
    local.joined_path.write_text(json.dumps(joined))
    link = Link(local)
    link.exchanges = []

    def post(remote, token, route, arguments, **origin):
        operation = next(one for one in all_operations().values() if one.route == f"POST {route}")
        answer = json.loads(msgspec.json.encode(operation.run(agent, json.loads(json.dumps(arguments)))))
        link.exchanges.append((arguments, answer))
        return answer

    monkeypatch.setattr(Remote, "post", post)
    return link


def packed_here():
    """This machine's sessions as a laptop sends them. They leave the index, which here is also the server's."""
    Indexer().index_all()
    sent = [SentSession(f"{one.provider}:{one.id}", "0" * 16, sharing.pack(one)) for one in Session.here()]
    store.clear()
    return sent


@pytest.fixture
def sent(tmp_path):
    transcript = Claude(tmp_path / "claude", "s").prompt().title("Ours").run("ls").run("ls").run("ls")
    transcript.ask("Write", file_path="/a", content="").answer().subagent("x").prompt().reply()
    return packed_here()[0]


def report(caller, secret=OURS, **arguments):
    return report_laptop.run(
        caller, msgspec.to_builtins({"secret": secret, "name": "pear", "folder": "/shop"} | arguments)
    )


def test_every_recorded_case_shows_on_the_server_as_on_its_laptop(agent, monkeypatch):
    assert len(CASES) > 10
    for case in CASES:
        with monkeypatch.context() as patch:
            patch.setenv("CLAUDE_CONFIG_DIR" if case.name == "claude" else "CODEX_HOME", str(case))
            Indexer().index_all()
            columns = [name for name in store._columns(Session) if name not in ("machine", "repository")]
            there = list(Session.objects.order_by("pk").values(*columns))
            receipt = report(agent, sessions=packed_here(), in_full=True)

        assert (receipt.problems, list(Session.objects.order_by("pk").values(*columns))) == ([], there), case
        store.clear()


@pytest.mark.parametrize("who", ["another laptop", "another project"])
def test_a_token_cannot_replace_or_remove_what_is_not_its_own(agent, stranger, sent, who):
    machine = report(agent, sessions=[sent]).machine
    caller, secret = (agent, THEIRS) if who == "another laptop" else (stranger, OURS)
    forged = msgspec.structs.replace(sent, facts=sent.facts.replace(b"Ours", b"Mine"))

    report(caller, secret, sessions=[forged])
    report(caller, secret, gone=[sent.key])
    remove_laptop(caller, secret)

    assert list(Session.objects.values_list("machine", "title")) == [(machine, "Ours")]
    assert Source.objects.get().machine == machine
    assert (services.get_session(agent, "s").machine, services.list_sessions(stranger).results) == ("pear", [])


def test_whatever_is_kept_of_a_damaged_session_can_be_shown(agent, sent):
    def places(value):
        for step in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
            yield value, step
            yield from places(value[step])

    chance, kept = random.Random(1), 0
    odd = [0, -1, 2**31 - 1, 2**63, 9e9, 1e300, float("nan"), "", "primary", "x" * 5000, "../\0", None, [], {}]
    for _ in range(300):
        shared = msgspec.msgpack.decode(sent.facts)
        holder, step = chance.choice(list(places(shared)))
        holder[step] = chance.choice(odd)
        facts = msgspec.msgpack.encode(shared)
        if not report(agent, sessions=[msgspec.structs.replace(sent, facts=facts)], in_full=True).problems:
            kept += 1
            assert services.get_session_report(agent, "s").markdown
            assert services.get_usage(agent).by == "day"
    assert 20 < kept < 280


def test_what_a_project_takes_from_laptops_is_bounded(agent, sent, monkeypatch):
    monkeypatch.setattr(laptops, "MOST_LAPTOPS", 1)
    monkeypatch.setattr(laptops, "MOST_SESSIONS", 1)
    monkeypatch.setattr(laptops, "MOST_STORED_BYTES", 10)

    assert "are used" in report(agent, sessions=[sent], in_full=True).problems[0]
    with pytest.raises(Invalid, match="can have 1 sessions"):
        report(agent, sessions=[msgspec.structs.replace(sent, key="claude:t")])
    with pytest.raises(Conflict, match="folders have joined"):
        report(agent, THEIRS)
    with pytest.raises(Invalid, match="PROVIDER:ID"):
        report(agent, gone=["claude:../x"])


def test_an_export_that_is_too_large_to_send_is_refused(human, monkeypatch):
    monkeypatch.setattr(laptops, "MOST_EXPORT_BYTES", 1)

    with pytest.raises(Invalid, match="run it on the server"):
        laptops.get_packed_export(human)


def test_a_laptop_that_is_silent_for_a_month_is_forgotten(agent, sent):
    report(agent, sessions=[sent])
    laptops.forget_silent_laptops()
    assert Session.objects.exists()

    Bulletin.objects.update(seen_at=timezone.now() - timedelta(days=31))
    laptops.forget_silent_laptops()

    assert (Session.objects.count(), Checkout.objects.count()) == (0, 0)


def test_a_laptop_speaks_only_of_its_own_projects_claims(agent, stranger, make_package):
    make_package("in-progress")

    report(stranger, relays={"s1": False})
    assert stale_claims() == []
    report(agent, relays={"s1": False})
    assert len(stale_claims()) == 1


@pytest.mark.parametrize("settings", ["require_gates = true", "require_gates = "])
def test_a_project_that_is_only_on_laptops_still_requires_the_gates(box, link, agent, make_package, settings):
    def merge(text):
        box.commit({"throughline.toml": text})
        link.push()

    box.repo, package = link.local.identity, make_package("in-progress")
    box.git("init", "-q", "-b", "main")
    merge(settings)
    report(agent, THEIRS)  # whose clone is behind
    with pytest.raises(WrongState, match="requires the gates"):
        set_package_status(agent, package.key, "done")

    merge("require_gates = false")
    assert set_package_status(agent, package.key, "done").status == "done"


def test_a_laptop_does_not_overrule_the_servers_own_clone(box, agent, make_package):
    Checkout.objects.create(project_id=agent.project_id, identity=box.repo, path=box.repo)
    report(agent, requires_gates=True)

    assert make_package("done").status == "done"


def test_the_same_path_on_another_laptop_is_another_worktree(link, agent, make_package):
    package, worktrees = make_package("ready"), []
    for machine in ("laptop-a", "laptop-b"):
        link.local.joined["machine"] = machine
        worktrees.append(link.local.known_as("/shop"))
    set_package_status(agent._replace(worktree=worktrees[0]), package.key, "in-progress")

    with pytest.raises(Forbidden, match="is held by"):
        release_package(agent._replace(session="s2", worktree=worktrees[1]), package.key)


def test_a_command_needs_its_own_role_and_a_way_in_over_rest(agent, owner, make_package):
    with pytest.raises(Forbidden, match="needs the human role"):
        run_command(agent, "commit_package", {"id": make_package().key})
    for name in ("create_token", "list_all_sessions", "run_command", "nothing"):
        with pytest.raises(NotFound, match="runs no command"):
            run_command(owner, name, {})


def test_only_changed_sessions_of_the_joined_folder_are_sent(link, tmp_path):
    def keys_sent():
        Indexer().index_all()
        link.exchanges.clear()
        link.push()
        return [one["key"] for arguments, _ in link.exchanges for one in arguments.get("sessions", ())]

    LocalState(inner := link.local.identity / "own").create()
    ours = Claude(tmp_path / "claude", "ours", cwd=link.local.identity / "src").prompt()
    Claude(tmp_path / "claude", "inner", cwd=inner).prompt()
    Claude(tmp_path / "claude", "beside", cwd=f"{link.local.identity}-2").prompt()

    assert (keys_sent(), keys_sent()) == (["claude:ours"], [])
    ours.reply()
    assert keys_sent() == ["claude:ours"]
    Source.objects.exclude(machine=Session.objects.get(pk="ours").machine).delete()  # the server's index is rebuilt
    link._said = None, 0
    assert keys_sent() + keys_sent() == ["claude:ours"]


def test_files_come_in_parts_then_only_when_they_change_and_heal(link, agent, make_package, monkeypatch):
    def pulled():
        link.exchanges.clear()
        link.pull()
        return sorted(path for _, answer in link.exchanges for path in answer["pages"])

    monkeypatch.setattr(laptops, "MOST_PAGES", 3)
    everything = ["active-context.md", *(f"packages/{make_package('ready').key}.md" for _ in range(5)), "state.md"]
    assert (pulled(), len(link.exchanges), pulled()) == (everything, 3, [])

    append_log(agent, "p2", "Peeled")
    assert pulled() == ["active-context.md", "packages/p2.md", "state.md"]
    (page := link.local.identity / ".docs/packages/p2.md").unlink()
    pulled()
    assert "Peeled" in page.read_text()


@pytest.mark.parametrize(
    "path", ["../a.md", "TMP/a.md", "packages/../../a.md", "packages/..\\a.md", "a.md", "state.md\n"]
)
def test_a_path_from_the_server_is_not_trusted(link, tmp_path, monkeypatch, path):
    answer = {"stamp": "1", "pages": {path.replace("TMP", str(tmp_path)): "text"}}
    monkeypatch.setattr(Remote, "post", lambda *arguments: answer)

    with pytest.raises(WrongState, match="no generated file"):
        link.pull()

    assert list(tmp_path.rglob("*.md*")) == []


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("Team.invalid", "https://team.invalid"),
        ("https://team.invalid:8443/", "https://team.invalid:8443"),
        ("http://[::1]:8765", "http://[::1]:8765"),
        *((bad, None) for bad in ("http://team.invalid", "http://localhost.invalid", "ftp://a", "https://u:p@a", "")),
        *((bad, None) for bad in ("https://a/b", "https://a:x", "https://[", "https://a..b")),
    ],
)
def test_an_address_is_https_or_loopback(typed, url):
    if url:
        assert checked_url(typed, allow_http=False) == url
    else:
        with pytest.raises(Invalid):
            checked_url(typed, allow_http=False)


def test_a_server_that_says_nothing_is_told_from_one_that_is_down_and_hooks_then_skip_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        remote = Remote(f"http://127.0.0.1:{mute.getsockname()[1]}", offline_path=tmp_path / "offline")
        assert not remote.seems_offline()
        with pytest.raises(ConnectionResetError):
            remote.request("GET", "/", {}, b"", 0.3)
    with pytest.raises(Unreachable):
        remote.request("GET", "/", {}, b"", 1)

    assert remote.seems_offline()
