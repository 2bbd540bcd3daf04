"""A laptop joins a server through HTTPS, whose proxy records all that the laptop sends."""

import base64
import json
import re
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from sessions_app.sample_transcripts import Claude
from tests.end_to_end.test_real_clients import run, tool
from tests.support.programs import on_path
from tests.support.sandbox import COMMAND, CRITERIA, Refused, Sandbox, text_of, wait_for
from tests.support.scripted_model import Call, ScriptedModel, Turn, shell

MANAGE = Path(__file__).parents[2] / "manage.py"


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, folder, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.is_up, self.sent = port, True, []
        self.url, self.certificate = f"https://localhost:{self.server_address[1]}", folder / "ca.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
        names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
        subprocess.run([on_path("openssl"), *f"{request} {names}".split()], cwd=folder, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, folder / "key.pem")

    def finish_request(self, request, address):
        if not self.is_up:
            return
        with (
            suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) as laptop,
            socket.create_connection(("127.0.0.1", self.port)) as server,
        ):
            self.sent.append(record := bytearray())
            while data := (source := select.select([laptop, server], [], [])[0][0]).recv(1 << 16):
                record += data * (source is laptop)
                (server if source is laptop else laptop).sendall(data)

    def traffic(self):
        """With what was in Base64 decoded."""
        raw = b"".join(self.sent)
        packed = re.findall(rb'"(?:facts|presence|blame)": "([^"]*)"', raw)
        return raw + b"".join(map(base64.b64decode, packed))


@contextmanager
def machine(root, **options):
    root.mkdir()
    with Sandbox(root.resolve(), **options) as box:
        yield box


@pytest.fixture(scope="module")
def team(served):
    served.human = served.client("human")
    with Proxy(served.root, served.port) as served.proxy:
        threading.Thread(target=served.proxy.serve_forever, daemon=True).start()
        yield served
        served.proxy.shutdown()


@pytest.fixture
def laptop(tmp_path):
    with machine(tmp_path / "laptop", team={}) as box:
        yield box


def join(laptop, team, token, *options):
    return laptop.run("join", team.proxy.url, *options, stdin=f"{token}\r\n", SSL_CERT_FILE=str(team.proxy.certificate))


def sessions_on(team):
    return team.human.send("GET", "/api/sessions/")[1]["results"]


def test_a_real_agent_works_from_a_laptop_and_no_transcript_leaves_it(team, laptop):
    team.human.call("create_package", id="tax", title="Charge the tax", acceptance_criteria=CRITERIA)
    team.human.call("commit_package", id="tax")
    team.human.call("propose_decision", title="Cents", context="C", decision="Count in cents", paths_glob=["src/**"])
    team.human.call("ratify_decision", id=1)
    Claude(laptop.home / ".claude", "planted-id", cwd=laptop.root / "planted-folder").prompt().title("planted-title")
    with ScriptedModel() as model:
        laptop.env |= model.claude_env(laptop.home) | {"PATH": laptop.env["PATH"]}
        laptop.commit({"src/cart.py": "planted_source = 1\n"})
        done = join(laptop, team, token := team.ok("token", "--role", "agent"), "--name", "pear")
        assert done.returncode == 0, done.stderr
        read = Turn(calls=[Call("Read", {"file_path": str(laptop.repo / "src/cart.py")})])
        turns = [tool("claim_next"), read, Turn(calls=[shell("echo planted-command")]), Turn("planted-reply")]
        requests = run(laptop, model, "claude", turns, prompt="planted-prompt")

    assert "Charge the tax" in requests[0].text
    assert "Binding decisions that govern `src/cart.py`" in requests[-1].text
    (session,) = wait_for(lambda: [one for one in sessions_on(team) if one["tool_calls"] == 3])
    assert (session["machine"], session["project"], len(sessions_on(team))) == ("pear", team.repo.name, 1)
    wait_for(lambda: session["id"] in text_of(laptop.repo / ".docs/packages/tax.md"))
    browser = team.browser()
    wait_for(lambda: "release_package" in browser.send("GET", "/")[1])  # its relay has gone, so its claim is stale
    assert "on pear" in browser.send("GET", f"/sessions/{session['id']}/")[1]
    assert "planted-reply" in "".join(path.read_text() for path in laptop.home.rglob(f"{session['id']}.jsonl"))
    assert b"src/cart.py" in (traffic := team.proxy.traffic())
    assert b"POST /api/news/" in traffic
    assert re.findall(rb"planted.\w+", traffic) == []
    assert not any(token.encode() in content for content in laptop.files().values())

    laptop.ok("init", "--undo")
    assert (sessions_on(team), laptop.git("status", "--short", "--ignored")) == ([], "")
    assert not any(token.encode() in content for content in laptop.files(laptop.data).values())


def test_a_laptop_works_beside_its_own_projects_and_catches_up_after_being_offline(team, laptop):
    laptop.ok("init", cwd=(own := laptop.new_repository(laptop.root / "own")))
    assert join(laptop, team, team.ok("token", "--role", "human")).returncode == 0
    laptop.commit({"jam.py": "sugar = 1\n"})
    laptop.ok("add", "Make jam", "--id", "jam", "--acceptance-criteria", CRITERIA)
    laptop.git("commit", "--amend", "-m", "Sweeten\n\nThroughline-Package: jam")

    assert "Make jam" in text_of(laptop.repo / ".docs/state.md")
    assert "Make jam" not in laptop.ok("state", cwd=own)
    assert "needs the human role" in laptop.run("commit", "jam", CLAUDE_CODE_SESSION_ID="s").stderr
    laptop.ok("commit", "jam")
    assert "has joined" in laptop.run("token").stderr
    assert laptop.json("digest")["groups"] == team.json("digest")["groups"]
    assert [one for one in laptop.json("doctor")["checks"] if one["status"] == "fail"] == []
    with laptop.relay() as relay:
        assert relay.call("why", path="jam.py:1")["packages"][0]["title"] == "Make jam"
        with pytest.raises(Refused, match="not a tool of the agent role"):
            relay.call("abandon_package", id="jam", reason="No")

        team.proxy.is_up = False
        team.human.call("patch_state", section="current_focus", content="Quinces first")
        transcript = Claude(laptop.home / ".claude", cwd=laptop.repo).prompt()
        with pytest.raises(Refused, match=r"cannot be reached .* nothing was done"):
            relay.call("get_context")
        assert ("Make jam" in (context := laptop.hook()), "Quinces" in context) == (True, False)

        team.proxy.is_up = True
        assert "Quinces first" in json.dumps(relay.call("get_context"))
    wait_for(lambda: "Quinces first" in text_of(laptop.repo / ".docs/active-context.md"))
    wait_for(lambda: [(one["id"], one["live"]) for one in sessions_on(team)] == [(transcript.id, True)])
    transcript.path.unlink()
    wait_for(lambda: sessions_on(team) == [])


def test_a_laptop_imports_and_exports_with_a_humans_role(team, laptop):
    assert join(laptop, team, team.ok("token", "--role", "human")).returncode == 0
    (source := laptop.root / "issues.jsonl").write_text('{"id": "pear-1", "title": "Poach the pears"}\n')

    assert laptop.json("import", source)["records"]["package"]["added"] == 1
    assert "Poach the pears" in (exported := laptop.ok("export"))
    assert exported == team.ok("export")

    assert "needs the owner role" in laptop.run("import", "-", stdin=exported).stderr
    assert "needs the human role" in laptop.run("export", CLAUDE_CODE_SESSION_ID="s").stderr
    assert "can send 10 MiB" in laptop.run("import", "-", stdin=" " * (10 << 20)).stderr


def test_a_laptop_follows_a_run_to_its_end(team, laptop):
    assert join(laptop, team, team.ok("token", "--role", "agent")).returncode == 0
    queue = "from gates_app.models import Project, Run; Run.objects.create(project=Project.objects.get(), key='1')"
    subprocess.run([sys.executable, MANAGE, "shell", "-c", queue], env=team.env, check=True, capture_output=True)
    options = {"cwd": laptop.repo, "env": laptop.env, "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen([COMMAND, "status", "--follow", "--max-seconds", "60"], **options) as following:
        assert "queued" in following.stdout.readline()
        team.ok("run", "cancel")
        assert ("cancelled" in following.stdout.read(), following.wait()) == (True, 1)


def test_a_join_that_is_refused_changes_nothing(team, laptop):
    token, before = team.ok("token", "--role", "agent"), laptop.files()

    assert "is not trusted" in laptop.run("join", team.proxy.url, token).stderr
    assert "does not accept the token" in join(laptop, team, "tl_wrong").stderr
    assert "need a human's token" in join(laptop, team, token, "--planner").stderr

    assert (laptop.files(), list(laptop.data.glob("checkouts/*"))) == (before, [])
