import json
import shutil
import threading
import time
from datetime import date, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sessions_app import claude_usage, marks, usage
from sessions_app.sample_transcripts import START
from sessions_app.services import get_plan_limits


def totals(report):
    return {row.name: row.total for row in report.usage}


def test_a_message_counts_once_at_its_last_usage_with_its_advisor_apart(machine):
    advisor = {"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 7}
    claude = machine.claude().reply(id="m", input_tokens=10, output_tokens=1)
    claude.reply(id="m", input_tokens=10, output_tokens=5, iterations=[advisor])

    assert totals(machine.usage("model")) == {"claude-haiku-4-5": 15, "claude-opus-4-7": 7}


@pytest.mark.parametrize("ids_in_memory", [0, 1000])
def test_a_copied_message_counts_for_the_older_session_and_for_the_copy_once_that_is_gone(
    machine, monkeypatch, ids_in_memory
):
    monkeypatch.setattr(usage, "_IDS_IN_MEMORY", ids_in_memory)
    first, fork = machine.claude("first").reply(input_tokens=100), machine.claude("a-fork").wait(50)
    shutil.copy(first.path, fork.path)
    fork.reply(input_tokens=1)
    assert totals(machine.usage("session")) == {"first": 100, "a-fork": 1}

    fork.reply(input_tokens=2)
    assert totals(machine.usage("session")) == {"first": 100, "a-fork": 3}

    first.path.unlink()
    assert totals(machine.usage("session")) == {"a-fork": 103}


def test_codex_spend_skips_a_count_that_did_not_move_and_splits_cached_input(machine):
    machine.codex().tokens(1000, cached=600, output=50).tokens(1000, cached=600, output=50, moves=False)

    total = machine.usage().total

    assert (total.messages, total.input, total.cache_read, total.output) == (1, 400, 600, 50)


def test_cost_follows_cache_lifetimes_and_each_requests_size(machine):
    hour = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 40_000}}
    machine.claude("cached").reply(**hour)
    machine.claude("small").reply(model="claude-sonnet-4-5", input_tokens=150_000).reply(
        model="claude-sonnet-4-5", input_tokens=150_000
    )
    machine.claude("large").reply(model="claude-sonnet-4-5", input_tokens=300_000)
    machine.claude("local").reply(model="my-own-model", input_tokens=5)

    report = machine.usage("session")

    costs = {row.name: row.cost_usd for row in report.usage}
    assert costs == {"cached": 0.155, "small": 0.9, "large": 1.8, "local": None}
    assert report.total.unpriced_tokens == 5


def test_days_are_filtered_at_both_ends(machine):
    machine.claude().reply(input_tokens=1).wait(86_400).reply(input_tokens=2).wait(86_400).reply(input_tokens=4)
    second = date.fromtimestamp(START) + timedelta(1)

    assert totals(machine.usage(since=second, until=second)) == {str(second): 2}
    assert machine.usage(since=date.min, until=date.max).total.total == 7


def test_limits_come_from_the_status_line_and_from_codex_with_their_age(machine):
    soon = int(time.time()) + 600
    for id, used in (("idle", 80), ("busy", 42), ("idle", 80)):  # the last is old news, repeated
        limits = {"five_hour": {"used_percentage": used, "resets_at": soon}}
        marks.note_status_line({"session_id": id, "rate_limits": limits})
    for used, at in ((17, time.time() - 100), (5, START)):
        machine.codex(at=at).tokens(
            10, rate_limits={"secondary": {"used_percent": used, "window_minutes": 10_080, "resets_at": START}}
        )
    machine.index()

    claude, codex = get_plan_limits(machine.owner).limits

    assert (claude.window, claude.used_percent, claude.has_reset, claude.resets_at.timestamp()) == (
        "five_hour",
        42,
        False,
        soon,
    )
    assert (codex.window, codex.used_percent, codex.has_reset, codex.age_seconds >= 90) == ("seven_day", 17, True, True)


@pytest.fixture
def endpoint(machine, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.headers["Authorization"])
            scoped = {
                "kind": "weekly_scoped",
                "percent": 61,
                "resets_at": "2027-01-09T00:00:00Z",
                "scope": {"model": {"display_name": "Opus"}},
            }
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps({"five_hour": None, "limits": [scoped]}).encode())

    (machine.root / "claude").mkdir()
    (machine.root / "claude/.credentials.json").write_text('{"claudeAiOauth": {"accessToken": "quince"}}')
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status = [], 200
        monkeypatch.setattr(claude_usage, "connect", lambda: HTTPConnection(*server.server_address))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_usage_endpoint_is_asked_only_on_request_and_once_a_minute(machine, endpoint, monkeypatch):
    assert get_plan_limits(machine.owner).limits == []
    monkeypatch.setenv("THROUGHLINE_CLAUDE_USAGE", "1")
    machine.index()
    assert endpoint.asked == []

    limits = [get_plan_limits(machine.owner).limits for _ in range(3)][-1]

    assert endpoint.asked == ["Bearer quince"]
    assert [(one.window, one.used_percent) for one in limits] == [("seven_day_opus", 61)]
    assert not [
        path for path in (machine.root / "home").rglob("*") if path.is_file() and b"quince" in path.read_bytes()
    ]


def test_the_credential_follows_no_redirect_and_is_not_logged(machine, endpoint, monkeypatch, caplog):
    monkeypatch.setenv("THROUGHLINE_CLAUDE_USAGE", "1")
    endpoint.status = 302

    assert get_plan_limits(machine.owner).limits == []
    assert (len(endpoint.asked), "302" in caplog.text, "quince" in caplog.text) == (1, True, False)
