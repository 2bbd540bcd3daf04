"""Each limit of docs/limits.md that guards a process, tried on one that may use only so much memory and time."""

import http.client
import json
import resource
import select
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress
from functools import partial

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from decisions_app.documents import outline
from sessions_app.reading import lines
from sessions_app.sample_transcripts import Claude, Codex
from tests.limits.caps import COMMAND_CAPS, cap, needs_caps, run_capped
from tests.limits.fuzzing import encoded
from tests.support.documents import CLEAN, TDD_PATH, tdd
from tests.support.sandbox import COMMAND, Http, Refused, Sandbox, wait_for
from throughline_site.core.arguments import MAX_ITEMS, MAX_NAME, MAX_TEXT, MAX_TITLE
from throughline_site.core.config import MAX_REQUEST_BYTES
from throughline_site.core.json_input import MAX_DEPTH, MAX_VALUES
from throughline_site.doors.backlog import MOST_AHEAD, MOST_CALLS, MOST_CALLS_OF_ONE
from throughline_site.doors.http import MOST_SOCKETS_OF_ONE

pytestmark = needs_caps

MEBIBYTE = b" " * (1 << 20)
DOORS = ["/mcp/", "/api/packages/"]


@pytest.fixture
def begin(capped):
    """Opens a connection and sends the start of a request."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 2 * MOST_CALLS), before[1]))
    with ExitStack() as connections:

        def begin(*headers, body=b""):
            connection = connections.enter_context(socket.create_connection(("127.0.0.1", capped.port), 30))
            head = "\r\n".join(["POST /mcp/ HTTP/1.1", "Host: localhost", *headers, "", ""])
            with suppress(ConnectionError):
                connection.sendall(head.encode() + body)
            return connection

        yield begin
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def answer_on(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.getheader("Retry-After"), json.loads(response.read() or "null")


def answered(connections):
    poll = select.poll()
    for one in connections:
        poll.register(one, select.POLLIN)
    ready = dict(poll.poll(0))
    return [one for one in connections if one.fileno() in ready]


@pytest.mark.parametrize("more", [(), ("Expect: 100-continue",)])
def test_a_declared_size_is_refused_before_the_body_comes(begin, more):
    status, _, answer = answer_on(begin(f"Content-Length: {1 << 40}", *more))

    assert (status, answer["error"]) == (413, "invalid: The request is over the limit of 16 MiB; send less at once.")


def test_an_endless_body_is_refused_and_then_cut_off(begin):
    connection, chunk = begin("Transfer-Encoding: chunked"), b"100000\r\n%s\r\n" % MEBIBYTE
    connection.sendall(chunk * 17)

    assert answer_on(connection)[0] == 413
    with pytest.raises(ConnectionError):
        wait_for(lambda: connection.sendall(chunk))


def test_a_body_of_the_largest_size_is_taken(client):
    body = encoded({"id": "large", "title": "Padded"}).ljust(MAX_REQUEST_BYTES)

    assert client.send("POST", "/api/packages/", body)[0] == 201


def test_large_bodies_share_a_room_that_small_ones_need_not_enter(begin, client):
    senders = [begin(f"Content-Length: {MAX_REQUEST_BYTES}", body=MEBIBYTE * 15) for _ in range(12)]

    refused = wait_for(lambda: len(found := answered(senders)) >= 4 and found)

    assert [answer_on(one)[:2] for one in refused] == [(429, "2")] * 4
    assert client.call("get_context")
    for one in senders:
        one.close()
    wait_for(lambda: Http(client.connection.port).send("POST", "/health", MEBIBYTE * 16)[0] == 200)


def test_an_endless_line_is_refused_in_words(begin):
    status, _, answer = answer_on(begin("X-Padding: " + "x" * 1_000_000))

    assert (status, "16 KiB" in answer["error"]) == (400, True)


def test_endless_headers_are_refused(begin):
    assert answer_on(begin(*["X-Padding: " + "x" * 1000] * 17))[0] == 400


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (lambda: b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), "64 levels"),
        (lambda: b'["\\\\", "]\\"]", ' + b'{"a":' * 5000, "64 levels"),
        (lambda: b"[" * MAX_REQUEST_BYTES, "250,000 values"),
        (lambda: b"[" + b"{}," * (MAX_REQUEST_BYTES // 3 - 1) + b"0]", "250,000 values"),
        (lambda: b"[" + b'"",' * MAX_VALUES + b"0]", "250,000 values"),
        (lambda: b'"' * MAX_REQUEST_BYTES, "250,000 values"),
        (lambda: "[]".encode("utf-16"), "UTF-8"),
    ],
)
def test_json_of_a_costly_shape_is_refused_unparsed(client, door, body, limit):
    status, answer = client.send("POST", door, body())

    assert status == 400
    assert limit in answer["error"]


def test_brackets_and_commas_in_a_text_count_for_nothing(client):
    text = ('[{,"\\' * MAX_TEXT)[:MAX_TEXT]

    made = client.call("create_package", id="marks", title="Marks", goal=text, verification=text, out_of_scope=text)

    assert client.call("get_record", kind="package", id=made["id"])["goal"] == text


@pytest.mark.parametrize(
    ("tool", "arguments", "limit"),
    [
        ("get_record", {"kind": "package", "id": "x" * (MAX_NAME + 1)}, "120 characters"),
        ("update_package", {"id": "p", "title": "x" * (MAX_TITLE + 1)}, "500 characters"),
        ("update_package", {"id": "p", "goal": "x" * (MAX_TEXT + 1)}, "100,000 characters"),
        ("update_package", {"id": "p", "labels": ["x"] * (MAX_ITEMS + 1)}, "200 items"),
        ("create_plan", {"packages": [{"id": "q", "title": "x"}] * 1001}, "1,000 items"),
    ],
)
def test_an_argument_over_its_limit_is_told_the_limit(client, tool, arguments, limit):
    with pytest.raises(Refused, match=f"over the limit of {limit}"):
        client.call(tool, **arguments)


def test_a_flood_is_cut_short_and_lets_others_go_first(capped, begin, client):
    def call(token, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        body = encoded({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        kinds = "Content-Type: application/json", "Accept: application/json"
        return begin(f"Authorization: Bearer {token}", f"Content-Length: {len(body)}", *kinds, body=body)

    def log(token, entry):
        return call(token, "append_log", package_id="p", entry=entry)

    runaway, other, *more = capped.tokens
    with closing(sqlite3.connect(capped.data / "throughline.sqlite3")) as database:
        database.execute("BEGIN IMMEDIATE")  # so that every call waits
        flood = [log(runaway, "flood") for _ in range(MOST_CALLS_OF_ONE + 10)]
        refused = wait_for(lambda: len(found := answered(flood)) >= 10 and found)
        flood.append(log(other, "the other's"))
        rest = [call(more[n % 2], "none") for n in range(MOST_CALLS - MOST_CALLS_OF_ONE + 4)]
        refused += wait_for(lambda: len(found := answered(rest)) >= 5 and found)
        assert capped.is_healthy()

    assert [answer_on(one)[:2] for one in refused] == [(429, "2")] * 15
    assert {answer_on(one)[0] for one in {*flood, *rest} - {*refused}} == {200}
    first = client.send("GET", f"/api/packages/p/log/?limit={MOST_AHEAD + 1}")[1]
    assert "the other's" in json.dumps(first)


def test_open_event_streams_take_no_turn_from_calls(capped, client):
    listeners = [Http(capped.port, capped.tokens[0]) for _ in range(MOST_AHEAD + 1)]
    for one in listeners:
        one.connection.request("GET", "/mcp/", headers=one.headers)

    assert client.call("get_context")
    for one in listeners:
        one.connection.close()


@pytest.fixture
def open_page(capped):
    address, cookie = f"127.0.0.1:{capped.port}", capped.browser().headers["Cookie"]
    options = {"origin": f"http://{address}", "additional_headers": {"Cookie": cookie}, "proxy": None}
    with ExitStack() as pages:
        yield lambda: pages.enter_context(connect(f"ws://{address}/live/usage/", **options))


def test_a_browser_has_only_so_many_sockets(open_page):
    for _ in range(MOST_SOCKETS_OF_ONE):
        open_page()

    with pytest.raises(InvalidStatus, match="403"):
        open_page()


@pytest.mark.parametrize("frames", [b"\x81\xfe\x04\x01\0\0\0\0" + b"x" * 1025, b"\x81\x81\0\0\0\0x" * 5000], ids=len)
def test_a_long_message_or_a_flood_of_them_closes_the_socket(open_page, frames):
    page = open_page()

    page.socket.sendall(frames)

    with pytest.raises(ConnectionClosed):
        wait_for(lambda: not page.recv(20))


def test_the_relay_refuses_a_line_longer_than_its_memory_and_goes_on(capped):
    ping = encoded({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    options = {"cwd": capped.repo, "env": capped.env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "mcp"], preexec_fn=partial(cap, COMMAND_CAPS), **options) as relay:
        relay.stdin.writelines([MEBIBYTE] * 600)
        too_long, too_deep, pong = map(json.loads, relay.communicate(b"\n%s\n%s\n" % (b"[" * 65, ping))[0].splitlines())

    assert "16 MiB" in too_long["error"]["message"]
    assert "64 levels" in too_deep["error"]["message"]
    assert pong["result"] == {}


@pytest.mark.parametrize("packed", [False, True])
def test_a_transcript_line_longer_than_the_memory_is_skipped(tmp_path, packed):
    with Sandbox(tmp_path.resolve(), team={}) as box:
        kind, folder = (Codex, ".codex") if packed else (Claude, ".claude")
        transcript = kind(box.home / folder)
        (transcript.custom("exec", "ls", "ok") if packed else transcript.run("ls"))
        start = transcript.path.read_bytes()
        if packed:
            transcript.path.unlink()
            pieces = [lines.zstd.compress(start), lines.zstd.compress(MEBIBYTE) * 600, lines.zstd.compress(b"x\n")]
            transcript.path.with_suffix(".jsonl.zst").write_bytes(b"".join(pieces))
        else:
            with transcript.path.open("r+b") as file:
                file.seek(600 << 20)
                file.write(b"\n")

        shown = json.loads(run_capped(box, "sessions", "show", transcript.id, "--json").stdout)

    assert (shown["tool_calls"], shown["skipped_lines"]) == (1, 1)


def test_a_document_larger_than_the_memory_is_a_finding(box):
    box.commit(CLEAN)
    with (box.repo / TDD_PATH).open("r+b") as file:
        file.truncate(600 << 20)

    done = run_capped(box, "lint")

    assert b"over the limit of 2 MB" in done.stdout


@pytest.mark.parametrize(
    "piece", ["\n", "-\n", "> ", "[", "`", " " + "x" * 110 + "\n", "- " * 10 + "x\n\n#\n"], ids=len
)
def test_the_largest_document_is_read_or_refused_whatever_it_repeats(box, piece):
    times = (outline.MAX_BYTES - 2000) // len(piece)
    if len(piece) > 2:
        times = min(times, (outline.MAX_LINES - 100) // piece.count("\n"))
    box.commit(CLEAN | {TDD_PATH: tdd(header=f"PRD-rev: abc1234\nDepends on: 1\n{piece * times}")})

    done = run_capped(box, "lint")

    assert (done.returncode, done.stderr) in ((0, b""), (1, b""))
    assert (b"over the limit of 20,000 lines" in done.stdout) == (piece in ("\n", "-\n"))
