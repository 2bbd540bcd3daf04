"""What stands before every HTTP door, in this process."""

import asyncio
import json
from contextlib import ExitStack

import pytest

from throughline_site.core.config import MAX_REQUEST_BYTES
from throughline_site.doors import backlog
from throughline_site.doors.http import front_door
from throughline_site.doors.http_refusals import Busy

WHOLE = {"type": "http.request", "body": b"{}"}


def answer(path, *messages, host="localhost"):
    unread, sent = list(messages), []

    async def receive():
        return unread.pop(0)

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": path, "headers": [(b"host", host.encode())]}
    asyncio.run(front_door()(scope, receive, send))
    return sent[0]["status"], json.loads(sent[1]["body"])["code"], dict(sent[0]["headers"]).get(b"retry-after")


@pytest.mark.parametrize("path", ["/mcp/", "/api/packages/"])
def test_a_refusal_at_the_front_has_a_code_like_any_other(monkeypatch, path):
    assert answer(path, WHOLE, host="elsewhere.example") == (403, "forbidden", None)
    assert answer(path, WHOLE | {"body": b" " * (MAX_REQUEST_BYTES + 1)}) == (413, "invalid", None)
    monkeypatch.setattr(backlog, "MOST_CALLS", 0)
    assert answer(path, WHOLE) == (429, "busy", b"2")


def test_half_a_request_is_not_carried_out():
    half = {"type": "http.request", "body": b"name=A&password=ha", "more_body": True}

    assert answer("/sign-in/", half, {"type": "http.disconnect"}) == (400, "invalid", None)


def test_places_run_out_for_one_and_for_all_and_are_given_back():
    places = backlog.Places("pages open", 3, 2)
    for _ in range(2):
        with ExitStack() as held:
            for holder in "aab":
                held.enter_context(places.one_for(holder))
            with pytest.raises(Busy, match="This client has 2 pages open"):
                held.enter_context(places.one_for("a"))
            with pytest.raises(Busy, match="The server has 3 pages open"):
                held.enter_context(places.one_for("c"))
