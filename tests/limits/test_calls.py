"""Awkward calls to a real server: every tool and route, MCP's envelopes and headers, and the relay."""

import json
import random
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.limits.fuzzing import ROUNDS, SEED, TEXTS, chances, encoded, faults_logged, fitting, fuzzed, spoiled
from tests.support.sandbox import Http
from throughline_site.core.callers import Role
from throughline_site.core.operations import all_operations
from throughline_site.doors.mcp import catalogue
from throughline_site.doors.mcp.wire import INTERNAL_ERROR, PROTOCOLS

# The short path takes only what names JSON outright.
PATHS = {"short": "application/json, text/event-stream", "sdk": "*/*"}
CLIENT = {"name": "test", "version": "1"}
REQUESTS = [
    ("initialize", {"protocolVersion": PROTOCOLS[-1], "capabilities": {"roots": {}}, "clientInfo": CLIENT}),
    *((method, {"cursor": "1"}) for method in ("ping", "tools/list", "resources/list", "prompts/list")),
    ("server/discover", {}),
    ("notifications/cancelled", {"requestId": 1}),
    ("logging/setLevel", {"level": "info"}),
    ("prompts/get", {"name": "adr-new", "arguments": {"a": "b"}}),
    ("resources/read", {"uri": "throughline://package/ready"}),
    ("resources/subscribe", {"uri": "throughline://state"}),
    (
        "tools/call",
        {"name": "get_record", "arguments": {"kind": "package", "id": "ready"}, "_meta": {"sessionId": "s"}},
    ),
    ("tools/call", {"name": "report_session_signal", "arguments": {"label": "Testing", "tone": "neutral"}}),
    *(
        ("completion/complete", {"ref": {"type": "ref/resource", "uri": uri}, "argument": {"name": "id", "value": "1"}})
        for uri in ("throughline://package/{id}", "throughline://decision/{id}")
    ),
]
HEADERS = [
    *("Accept", "Authorization", "Content-Type", "Cookie", "Host", "Origin", "Last-Event-ID", "Upgrade"),
    *("Mcp-Protocol-Version", "Mcp-Session-Id", "Mcp-Method", "X-Forwarded-For", "X-Forwarded-Proto"),
    *(f"X-Throughline-{name}" for name in ("Actor", "Session", "Worktree", "Branch")),
    "Daphne-Root-Path",
]
HEADER_VALUES = [
    *(quote(text, errors="surrogatepass")[:4000] for text in TEXTS),
    *("\xff", "Bearer \xff", "http://[", "[::1", "websocket", "2026-07-28", "application/json; charset=hex"),
    *("application/json; a*=x'y'%ff", "multipart/form-data", "application/json; indent=x", *PROTOCOLS),
]


def message(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def is_our_fault(status, answer):
    """The SDK reports an exception as a tool's error, or with a code that JSON-RPC does not have."""
    code = answer["error"].get("code") if isinstance(answer, dict) and isinstance(answer.get("error"), dict) else None
    result = answer.get("result") or {} if isinstance(answer, dict) else {}
    said = result["content"][0]["text"] if result.get("isError") else "invalid:"
    refusals = ("invalid", "forbidden", "not_found", "wrong_state", "conflict")
    return status >= 500 or code in (0, INTERNAL_ERROR) or said.partition(":")[0] not in refusals


def arguments_for(operation, chance):
    return spoiled(fitting(operation.schema, chance), chance, 0.02)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("role", ["agent", "human"])
def test_every_tool_answers_or_refuses(stocked, role, path):
    client, chance = Http(stocked.port, stocked.tokens[role], Accept=PATHS[path]), random.Random(f"{SEED}{path}")
    faults, answered = {}, set()
    for name, operation in [*catalogue.tools(Role(role)).items()] * 5 * ROUNDS:
        arguments = arguments_for(operation, chance)
        status, answer = client.send("POST", "/mcp/", message("tools/call", {"name": name, "arguments": arguments}))
        if is_our_fault(status, answer):
            faults[name] = ascii(answer)[:200], ascii(arguments)[:400]
        elif "structuredContent" in answer.get("result", ()):
            answered.add(name)

    assert not faults
    assert len(answered) > len(catalogue.tools(Role(role))) / 2


def test_every_route_answers_or_refuses_what_no_schema_would_suggest(stocked):
    client, chance, faults = Http(stocked.port, stocked.tokens["human"]), random.Random(SEED), {}
    for operation in [one for one in all_operations().values() if one.route] * 5 * ROUNDS:
        method, template = operation.route.split()
        arguments = fitting(operation.schema, chance)
        in_path = {name: arguments.pop(name) for name in list(arguments) if f"{{{name}}}" in template}
        path = template.format(**{k: quote(str(v)[:600], errors="surrogatepass") for k, v in in_path.items()})
        query = urlencode({k: str(v)[:600] for k, v in arguments.items()}, errors="surrogatepass") * operation.reads
        body = None if operation.reads else encoded(spoiled(arguments, chance, 0.02))
        if len(path + query) < 15_000 and client.send(method, f"/api/{path}/?{query}", body)[0] >= 500:
            faults[operation.name] = path[:200], query[:400], ascii(body)[:400]

    assert not faults


@fuzzed(300)
@given(st.sampled_from(REQUESTS), st.sampled_from(list(PATHS.values())), chances)
def test_any_envelope_is_answered_or_refused(stocked, request_sent, accept, chance):
    sent = spoiled(message(*request_sent), chance, 0.1)

    answer = Http(stocked.port, stocked.tokens["agent"], Accept=accept).send("POST", "/mcp/", encoded(sent))

    assert not is_our_fault(*answer), ascii(sent)[:500]


@fuzzed(150)
@given(
    st.sampled_from([*catalogue.RESOURCES, "package/", "decision/", "packages?cursor=", "packages?label=", "state?"]),
    st.sampled_from(TEXTS) | st.text(),
    st.sampled_from(list(PATHS.values())),
)
def test_any_resource_is_read_or_refused(stocked, start, rest, accept):
    client = Http(stocked.port, stocked.tokens["agent"], Accept=accept)

    assert not is_our_fault(
        *client.send("POST", "/mcp/", message("resources/read", {"uri": f"throughline://{start}{rest}"}))
    )


@fuzzed(300)
@given(
    st.dictionaries(st.sampled_from(HEADERS), st.sampled_from(HEADER_VALUES), min_size=1, max_size=2),
    st.sampled_from(["/mcp/", "/api/ready/claim/", "/api/schema/x"]),
    st.sampled_from(["POST"] * 5 + ["DELETE", "PUT", "OPTIONS"]),
)
def test_any_header_is_taken_or_refused(stocked, headers, path, method):
    body = message("tools/call", {"name": "claim_next"}) if path == "/mcp/" else {}

    assert not is_our_fault(*Http(stocked.port, stocked.tokens["agent"]).send(method, path, body, **headers))


def test_the_relay_outlives_any_line_and_writes_only_json(stocked):
    chance = random.Random(SEED)
    lines = [encoded(spoiled(message(*one), chance, 0.12)) for one in REQUESTS * 8 * ROUNDS]
    lines += [b"\xff", b'{"id": NaN, "method": "ping"}', b'{"id": 1e999, "method": "ping"}', b"[" * 100_000]
    lines += [b'{"method": "ping", "id": %s}' % (b"[" * depth + b"]" * depth) for depth in range(970, 1000)]
    last = message("tools/call", {"name": "get_context"}) | {"id": "last"}

    done = stocked.run("mcp", stdin=b"\n".join([*lines, encoded(last), b""]).decode("latin-1"))

    answers = [json.loads(line, parse_constant=pytest.fail) for line in done.stdout.splitlines()]
    assert (done.returncode, done.stderr) == (0, "")
    assert (answers[-1]["id"], answers[-1]["result"]["isError"]) == ("last", False)
    assert not [one for one in answers if "did not answer" in json.dumps(one) or "answered 5" in json.dumps(one)]


def test_the_server_logged_no_error_meanwhile(stocked):
    assert not faults_logged(stocked)
