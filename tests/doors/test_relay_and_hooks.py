import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.sandbox import COMMAND, CRITERIA, Refused, wait_for
from throughline_site.core.running import RunningServer
from throughline_site.doors.relay import MOST_WAITING, Relay


def test_the_relay_starts_a_server_and_outlives_a_kill_a_takeover_and_a_restart(wired):
    with wired.relay() as relay:
        assert "get_context" in relay.initialize()["instructions"]
        numbers = []
        for upset in (list, wired.kill, wired.serve, lambda: wired.ok("restart"), lambda: wired.ok("stop")):
            upset()
            numbers.append(relay.call("record_discovery", kind="risk", title="T", body="B")["id"])

        assert numbers == [1, 2, 3, 4, 5]
        assert relay.rpc("tools/list") == wired.client("agent").rpc("tools/list")


def test_the_relay_answers_the_handshake_when_no_server_can_start(wired):
    with socket.create_server(("127.0.0.1", wired.port)), wired.relay() as relay:
        assert relay.initialize()["protocolVersion"] == "2025-06-18"
        assert relay.rpc("tools/list")["tools"]
        with pytest.raises(Refused, match="address already in use"):
            relay.call("get_context")


def test_outside_a_project_the_relay_offers_nothing_and_starts_nothing(wired):
    with wired.relay(cwd=wired.home) as relay:
        relay.initialize()

        assert relay.rpc("tools/list") == {"tools": []}
        with pytest.raises(Refused, match="throughline init"):
            relay.call("get_context")
        assert relay.exchange(b"not json")["error"]["code"] == -32700
    assert wired.pid() is None


def test_a_human_relay_plans_and_an_agents_claim_names_its_session(wired):
    with wired.relay("--project", str(wired.repo), "--role", "human", cwd=wired.home) as desktop:
        desktop.call("create_package", id="a", title="T", acceptance_criteria=CRITERIA)
        desktop.call("commit_package", id="a")

    with wired.relay(CLAUDE_CODE_SESSION_ID="abc-1") as agent:
        assert agent.call("claim_next")["package"]["holder"] == "session abc-1"


def test_the_hook_is_current_with_the_server_up_killed_or_stopped(wired):
    wired.env["THROUGHLINE_DEBOUNCE_MS"] = "60000"  # so that no render has the answer
    for end in (list, wired.kill, lambda: wired.ok("stop")):
        if not wired.is_healthy():
            wired.serve()
        focus = f"focus-{os.urandom(4).hex()}"
        wired.client("human").call("patch_state", section="current_focus", content=focus)
        end()

        assert focus in wired.hook(event="subagent-start")


def test_the_hook_does_not_wait_for_a_frozen_server(wired):
    wired.serve()
    wired.server.send_signal(signal.SIGSTOP)

    assert "Active context" in wired.hook()


@pytest.mark.parametrize("stdin", ["", "not json", "[]", '{"cwd": 7}'])
def test_the_hook_falls_back_to_its_own_folder(wired, stdin):
    assert "Active context" in wired.ok("hook", "session-start", stdin=stdin)


def test_the_hook_never_fails(box):
    assert box.hook() == ""
    assert box.ok("hook", "no-such-event") == box.ok("hook") == ""
    assert not box.data.exists()


@pytest.mark.parametrize("arguments", [["hook", "session-start"], ["mcp"], ["context"]])
def test_a_process_imports_only_what_it_uses(wired, arguments):
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments]
    done = subprocess.run(command, cwd=wired.repo, env=wired.env, input=json.dumps({}), capture_output=True, text=True)

    imported = {line.rpartition("| ")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "throughline_site" in imported
    assert not imported & {
        "daphne",
        "mcp",
        "genai_prices",
        "watchdog",
        "celery",
        "rest_framework",
        *["django"] * (arguments != ["context"]),
    }


def test_no_call_fails_or_repeats_while_the_server_restarts(wired):
    wired.serve()
    with wired.relay() as relay, ThreadPoolExecutor(1) as pool:
        restart, numbers = pool.submit(wired.ok, "restart"), []
        while not restart.done():
            numbers.append(relay.call("record_discovery", kind="risk", title="T", body="B")["id"])

    assert "serving" in restart.result()
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_dead_servers_record_is_not_believed_even_if_its_process_id_is_in_use(wired):
    wired.serve()
    wired.kill()
    record = wired.data / "server.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"pid": os.getpid()}))

    wired.ok("add", "Rendered here")

    assert "Rendered here" in (wired.repo / ".docs/state.md").read_text()


@pytest.mark.parametrize(("is_read", "error"), [(False, ConnectionRefusedError), (True, ConnectionResetError)])
def test_only_a_request_that_was_never_read_may_be_sent_again(is_read, error):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        place = {"host": "127.0.0.1", "port": listener.getsockname()[1]}
        server = RunningServer(**dict.fromkeys(RunningServer._fields) | place)
        answer = pool.submit(server.request, "POST", "/mcp/", {}, b"{}", 20)
        with listener.accept()[0] as accepted:
            accepted.recv(4096, 0 if is_read else socket.MSG_PEEK)

        with pytest.raises(error):
            answer.result()


def test_the_relay_stops_reading_while_it_holds_its_limit_of_calls(tmp_path, monkeypatch, capsys):
    calls = [json.dumps({"id": id, "method": "resources/read"}).encode() + b"\n" for id in range(MOST_WAITING + 9)]
    sent, server_answers, unanswered = io.BytesIO(b"".join(calls)), threading.Event(), []
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(sent))

    def forward(self, message, line):
        server_answers.wait()
        unanswered.append(sent.getvalue()[: sent.tell()].count(b"\n") - message["id"])
        return {"id": message["id"]}

    monkeypatch.setattr(Relay, "_forward", forward)
    (reading := threading.Thread(target=Relay(tmp_path, "agent").run, daemon=True)).start()
    try:
        wait_for(lambda: sent.tell() >= len(b"".join(calls[: MOST_WAITING + 1])))
    finally:
        server_answers.set()
    reading.join()

    assert max(unanswered) == MOST_WAITING + 1  # the last one read waits for its place
    assert [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()] == list(range(len(calls)))
