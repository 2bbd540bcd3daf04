"""The limits of an import and of a laptop's reports, tried on processes that may use only so much memory and time."""

import json
from itertools import count

import msgspec
import pytest

from sessions_app import sharing
from sessions_app.facts import PRIMARY
from tests.limits.caps import needs_caps, run_capped
from throughline_site.workspace.moving.files import MAX_BYTES, MAX_LINES, MAX_RECORDS
from throughline_site.workspace.moving.incoming import MAX_VALUE
from throughline_site.workspace.services import laptops

pytestmark = needs_caps

ROOT = {"id": PRIMARY}
_laptops = count()


def issues(number, description=""):
    return "".join(f'{{"id": "a-{one}", "title": "A", "description": "{description}"}}\n' for one in range(number))


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (lambda file: file.truncate(MAX_BYTES + 1), "over the limit of 256 MiB"),
        (lambda file: file.write("{}\n" * (MAX_LINES + 1)), "over the limit of 1,000,000 lines"),
        (lambda file: file.write(issues(MAX_RECORDS + 1)), "over the limit of 200,000 records"),
        (lambda file: file.write(issues(1, "x" * (MAX_VALUE + 1))), "over the limit of 1,000,000 characters"),
        (lambda file: file.write(f"[{'[],' * 20_000_000}1]"), "not enough memory"),
    ],
    ids=["bytes", "lines", "records", "text", "memory"],
)
def test_an_import_past_a_limit_is_refused(alone, write, said):
    with (source := alone.root / "issues.jsonl").open("w") as file:
        write(file)

    done = run_capped(alone, "import", source)

    assert (done.returncode, said in done.stderr.decode()) == (2, True), done.stderr
    assert alone.query("SELECT 1 FROM packages_app_package") == []


def test_an_import_of_the_longest_texts_works_and_an_endless_one_is_refused(alone):
    done = run_capped(alone, "import", "-", "--json", stdin=issues(20, "x" * MAX_VALUE).encode())

    assert json.loads(done.stdout)["records"]["package"]["added"] == 20
    assert b"over the limit of 256 MiB" in run_capped(alone, "import", "/dev/zero").stderr


class Laptop:
    def __init__(self, client):
        self.client, self.secret = client, f"{next(_laptops):064x}"

    def report(self, **sessions):
        sent = [{"key": f"claude:{id}", "signature": "0" * 16, "facts": facts} for id, facts in sessions.items()]
        body = {"secret": self.secret, "name": "pear", "folder": "/shop", "sessions": sent, "in_full": True}
        answer = self.client.send("POST", "/api/laptop/report/", msgspec.json.encode(body))[1]
        return answer.get("error") or " ".join(answer["problems"])

    def leave(self):
        self.client.send("POST", "/api/laptop/leave/", {"secret": self.secret})


@pytest.fixture
def laptop(client):
    yield (made := Laptop(client))
    made.leave()


def facts(id="s", **snapshot):
    rest = {"tool_calls": 0, "edits": [], "messages": [], "message_ids": b"", "last_write": 0}
    return msgspec.msgpack.encode({"snapshot": {"id": id, "agents": [ROOT]} | snapshot, **rest})


def agents(number):
    return [ROOT, *({"id": f"a{one}", "parent": PRIMARY} for one in range(1, number))]


def filling(piece):
    return [piece] * ((sharing.MOST_BYTES - 200) // len(msgspec.msgpack.encode(piece)))


@pytest.mark.parametrize(
    ("snapshot", "said"),
    [
        (lambda: {"title": "x" * 4096, "agents": agents(5000)}, ""),
        (lambda: {"agents": [ROOT | {"points": filling([1, 1, 1, 1, 1])}]}, ""),
        (lambda: {"title": "x" * 4097}, "over 4,096 characters"),
        (lambda: {"agents": agents(5001)}, "1 to 5,000 agents"),
        (lambda: {"agents": filling({"id": ""})}, "1 to 5,000 agents"),
        (lambda: {"title": "x" * sharing.MOST_BYTES}, "over the limit of 4,194,304"),
    ],
    ids=["most agents", "most values", "text", "agents", "nothing but agents", "bytes"],
)
def test_a_session_is_kept_up_to_its_limits_and_left_out_past_them(laptop, snapshot, said):
    problem = laptop.report(s=facts(**snapshot()))

    assert (said in problem, bool(problem)) == (True, bool(said)), problem
    assert laptop.client.send("GET", "/api/sessions/s/")[0] == (404 if said else 200)


def test_a_length_that_is_only_declared_is_left_out(laptop):
    declared = facts(plan=[]).replace(b"plan\x90", b"plan\xdd\xff\xff\xff\xff")

    assert "in this server's format" in laptop.report(s=declared)


def test_a_laptop_fills_its_room_and_no_more(laptop):
    plan = filling({"id": "1", "subject": "x" * 4096, "status": "pending"})
    ids = [f"s{one}" for one in range(laptops.MOST_STORED_BYTES // sharing.MOST_BYTES)]

    assert {laptop.report(**{id: facts(id, plan=plan)}) for id in ids} == {""}
    assert "256 MiB are used" in laptop.report(s=facts(plan=plan))


def test_only_so_many_folders_join_a_project(client):
    *joined, last = (Laptop(client) for _ in range(laptops.MOST_LAPTOPS + 1))

    assert {one.report() for one in joined} == {""}
    assert "200 folders have joined" in last.report()
    for one in joined:
        one.leave()
