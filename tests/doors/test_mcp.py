import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.sandbox import COMMAND, CRITERIA, Http, Refused, text_of, wait_for
from throughline_site.core.config import MAX_REQUEST_BYTES
from throughline_site.doors.mcp.endpoint import McpEndpoint

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture(scope="module")
def tokens(served):
    return {role: served.ok("token", "--role", role) for role in ("human", "agent")}


@pytest.fixture
def human(served, tokens):
    return Http(served.port, tokens["human"])


@pytest.fixture
def agent(served, tokens):
    return Http(served.port, tokens["agent"])


def test_an_agents_tool_list_is_small_and_annotated(agent):
    listed = agent.rpc("tools/list")

    assert len(json.dumps(listed)) < 9000
    hints = {tool["name"]: tool["annotations"] for tool in listed["tools"]}
    assert [name for name, one in hints.items() if one.get("destructiveHint") or one.get("openWorldHint")] == [
        "submit_branch"  # the only one that Codex asks about
    ]
    assert all(one.get("readOnlyHint") or {"destructiveHint", "openWorldHint"} <= {*one} for one in hints.values())


@pytest.mark.parametrize(
    ("role", "headers", "status", "message"),
    [
        (None, {}, 400, "X-Throughline-Actor"),
        (None, {"X_Throughline_Actor": "agent"}, 401, "throughline init"),
        (None, {"Authorization": "Bearer tl_0"}, 401, "unknown or revoked"),
        ("human", {"X_Throughline_Actor": "owner"}, 400, "X-Throughline-Actor"),
        ("agent", {"X_Throughline_Actor": "human"}, 403, "cannot raise"),
        ("human", {"Host": "localhost.elsewhere.example"}, 403, "Host"),
        ("human", {"Origin": "null"}, 403, "Origin"),
        ("human", {"Origin": "http://127.0.0.1:1"}, 403, "Origin"),
    ],
)
@pytest.mark.parametrize(
    "message_sent", [LIST_TOOLS, LIST_TOOLS | {"method": "tools/call", "params": {"name": "get_context"}}]
)
def test_the_guard_stands_before_both_paths(served, tokens, message_sent, role, headers, status, message):
    answer = Http(served.port, tokens.get(role), **headers).send("POST", "/mcp/", message_sent)

    assert answer[0] == status
    assert message in answer[1]["error"]


def test_the_header_lowers_a_role(served, tokens):
    lowered = Http(served.port, tokens["human"], X_Throughline_Actor="agent")

    with pytest.raises(Refused, match=r"^forbidden"):
        lowered.call("ratify_decision", id=1)


def test_a_revocation_holds_at_once(served):
    made = served.json("token")
    client = Http(served.port, made["token"])
    client.call("get_context")

    served.ok("tokens", "revoke", made["id"])

    with pytest.raises(Refused, match="401"):
        client.call("get_context")


@pytest.mark.parametrize("id", ["007", "1.10", "añadir", "a b?c#d%41"])
def test_an_id_round_trips_through_every_reader(served, human, id):
    made = human.call("create_package", id=id, title=f"Title of {id}")

    assert json.loads(human.read(f"package/{quote(id, safe='')}")) == made
    assert human.send("GET", f"/api/packages/{quote(id, safe='')}/") == (200, made)
    assert human.call("get_record", kind="package", id=id) == served.json("package", "show", id) == made
    wait_for(lambda: f"Title of {id}" in text_of(served.repo / ".docs/state.md"))


def test_a_list_resource_names_its_next_page(human):
    for title in "ab":
        human.call("propose_decision", title=title, context="C", decision="D")

    first = json.loads(human.read("decisions?limit=1"))
    second = json.loads(human.read(first["next"].removeprefix("throughline://")))

    assert [row["id"] for row in first["results"] + second["results"]] == [1, 2]


def test_an_id_is_completed(human):
    human.call("create_package", id="complete-me", title="T")
    template = {"type": "ref/resource", "uri": "throughline://package/{id}"}

    answer = human.rpc("completion/complete", ref=template, argument={"name": "id", "value": "compl"})

    assert answer["completion"]["values"] == ["complete-me"]


@pytest.mark.parametrize("name", ["package/ghost", "decision/one", "nothing", "packages?colour=red"])
def test_a_missing_resource_is_an_error_with_a_code(human, name):
    with pytest.raises(Refused, match=r"-32602.*(not_found|invalid): "):
        human.read(name)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"[" * 100_000, b'{"jsonrpc":"2.0","id":1}', b"\xff"], ids=len)
def test_what_is_not_a_request_gets_400(human, body):
    assert human.send("POST", "/mcp/", body)[0] == 400


def test_half_a_surrogate_pair_and_a_huge_body_are_invalid(human):
    with pytest.raises(Refused, match=r"^invalid"):
        human.call("create_package", id="half", title="\ud83d")

    status, answer = human.send("POST", "/mcp/", b" " * (MAX_REQUEST_BYTES + 1))
    assert (status, answer["error"][:7]) == (413, "invalid")


def test_one_of_sixteen_racing_claims_wins(served, tokens, human):
    human.call("create_package", id="race", title="T", acceptance_criteria=CRITERIA)
    human.call("commit_package", id="race")
    start = threading.Barrier(16)

    def claim(number):
        client = Http(served.port, tokens["agent"], X_Throughline_Session=f"s{number}")
        start.wait()
        # Half go through REST, which runs on other threads and connections.
        return client.send("POST", "/api/ready/claim/")[1] if number % 2 else client.call("claim_next")

    with ThreadPoolExecutor(16) as pool:
        winners = [(n, claim["package"]) for n, claim in enumerate(pool.map(claim, range(16))) if claim["package"]]

    ((number, package),) = winners
    assert package["holder"] == f"session s{number}"


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_official_client_works(served, tokens, transport):
    async def use():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {tokens['agent']}"}, trust_env=False)
        server = streamable_http_client(f"http://127.0.0.1:{served.port}/mcp/", http_client=http)
        if transport == "stdio":
            server = StdioServerParameters(command=COMMAND, args=["mcp"], cwd=served.repo, env=served.env)
        async with http, Client(server) as client:
            return (
                await client.list_tools(),
                await client.call_tool("record_discovery", {"kind": "risk", "title": "T", "body": "B"}),
                await client.call_tool("append_log", {"package_id": "ghost", "entry": "E"}),
                await client.read_resource("throughline://active-context"),
            )

    tools, made, refused, context = asyncio.run(use())

    assert "claim_next" in [tool.name for tool in tools.tools]
    assert made.structured_content == json.loads(made.content[0].text)
    assert (refused.is_error, refused.content[0].text[:10]) == (True, "not_found:")
    assert context.contents[0].mime_type == "text/markdown"


def test_a_trusted_actor_header_opens_only_the_basic_tools_and_only_to_this_machine(wired):
    wired.serve("--trust-actor-header")
    agent = Http(wired.port, X_Throughline_Actor="agent")

    assert agent.call("record_discovery", kind="risk", title="T", body="B")["id"] == 1
    with pytest.raises(Refused, match=r"^forbidden"):
        agent.call("claim_next")
    assert agent.send("POST", "/mcp/", LIST_TOOLS, X_Forwarded_For="elsewhere")[0] == 401
    assert agent.send("GET", "/api/packages/")[0] == 401


def test_the_sdk_is_loaded_again_after_a_failure(monkeypatch):
    async def load_twice(endpoint):
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "throughline_site.doors.mcp.sdk", None)
            with pytest.raises(ImportError):
                await endpoint._bus
        return await endpoint._bus

    assert type(asyncio.run(load_twice(McpEndpoint()))).__name__ == "Bus"
