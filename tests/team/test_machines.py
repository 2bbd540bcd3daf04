"""Homes of one team, as real processes on a real PostgreSQL and Redis."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from redis import Redis

from tests.support.sandbox import COMMAND, CRITERIA, Http, Sandbox, text_of, wait_for
from tests.support.services import Team


@pytest.fixture(scope="module")
def team():
    with Team() as services:
        yield services


@pytest.fixture
def machine(team, tmp_path):
    addresses = team.new_environment()
    with ExitStack() as stack:

        def add(name, *, worker=()):
            (tmp_path / name).mkdir()
            box = stack.enter_context(Sandbox(tmp_path / name, addresses))
            box.ok("init", "--project", "shop")
            if worker:
                log = stack.enter_context((box.root / "worker.log").open("wb"))
                box.worker = stack.enter_context(subprocess.Popen(worker, env=box.env, stdout=log, stderr=log))
                stack.callback(box.worker.kill)
            return box

        yield add


def state_of(box):
    return text_of(box.repo / ".docs/state.md")


def test_each_worker_renders_a_write_that_came_through_another_machine(machine):
    web = machine("web")
    ours = machine("ours", worker=[COMMAND, "worker"])
    plain = machine("plain", worker=[Path(COMMAND).with_name("celery"), "-A", "throughline_site", "worker"])
    idle = machine("idle")
    web.serve()

    web.client("human").call("create_package", id="a", title="Count the quinces")

    wait_for(lambda: all("Count the quinces" in state_of(box) for box in (web, ours, plain)))
    assert "Count the quinces" not in state_of(idle)
    ours.worker.terminate()
    assert ours.worker.wait(20) == 0


def test_a_browser_stays_logged_in_on_every_web_process(machine):
    one, other = machine("one"), machine("other")
    one.serve()
    other.serve()

    cookie = one.browser().headers["Cookie"]

    assert Http(other.port, Cookie=cookie).send("GET", "/")[0] == 200


def test_two_web_processes_never_give_out_one_number_or_package_twice(machine):
    boxes = [machine("one"), machine("other")]
    token = boxes[0].ok("token", "--role", "human")
    for box in boxes:
        box.serve()

    def work(number):
        port = boxes[number % 2].port
        human, agent = Http(port, token), Http(port, token, X_Throughline_Actor="agent")
        human.call("create_package", id=f"p{number}", title="T", acceptance_criteria=CRITERIA)
        human.call("commit_package", id=f"p{number}")
        return agent.call("record_discovery", kind="risk", title="T", body="B")["id"], agent.call("claim_next")

    with ThreadPoolExecutor(8) as pool:
        numbers, claims = zip(*pool.map(work, range(40)), strict=True)

    assert sorted(numbers) == list(range(1, 41))
    assert len({claim["package"]["id"] for claim in claims}) == 40


def test_calls_and_files_go_on_without_redis_and_after_the_database_restarts(team, machine):
    box = machine("one")
    box.serve()
    human = box.client("human")

    team.redis.stop()
    try:
        human.call("create_package", id="a", title="Without Redis")
        wait_for(lambda: "Without Redis" in state_of(box))
    finally:
        team.redis.start()
    team.postgres.stop()
    try:
        status, answer = human.send("POST", "/mcp/", {"jsonrpc": "2.0", "id": 1, "method": "ping"})
        assert (status, "database" in answer["error"]) == (503, True)
    finally:
        team.postgres.start()

    human.call("create_package", id="b", title="After a restart")
    wait_for(lambda: "After a restart" in state_of(box))


def test_a_worker_outlives_an_error_that_redis_answers_with(team, machine):
    box = machine("one", worker=[COMMAND, "worker"])
    with Redis.from_url(team.redis.url) as client:

        def waiting():
            return {one["id"] for one in client.client_list() if one["cmd"] == "brpop"}

        wait_for(waiting)
        (first,) = waiting()
        wait_for(lambda: client.client_unblock(first, error=True))  # as a failover does

        wait_for(lambda: waiting() - {first} or box.worker.poll() is not None)
    assert box.worker.poll() is None


def test_the_home_keeps_the_addresses_and_no_client_setting_does(team, machine):
    box = machine("one")
    box.ok("add", "Count the quinces")

    assert "quinces" in box.ok("package", "list", THROUGHLINE_DATABASE_URL="", THROUGHLINE_REDIS_URL="")
    assert not any(team.postgres.password.encode() in content for content in box.files().values())
    assert (box.data / "team.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("database", "redis", "cause"),
    [
        ("postgresql://u:hunter2@127.0.0.1:PORT/d", "", "THROUGHLINE_REDIS_URL is not set"),
        ("mysql://u:hunter2@127.0.0.1:PORT/d", "redis://127.0.0.1:PORT", "is not an address of that kind"),
        ("postgresql://u:hunter2%zz@127.0.0.1:PORT/d", "redis://127.0.0.1:PORT", "cannot be read"),
        ("postgresql://u:hunter2@127.0.0.1:PORT", "redis://127.0.0.1:PORT", "names no database"),
        ("postgresql://u:hunter2@127.0.0.1:PORT/d", "redis://127.0.0.1:PORT", "Connection refused"),
    ],
)
def test_a_wrong_address_is_refused_without_its_password(tmp_path, database, redis, cause):
    box = Sandbox(tmp_path, team={})
    urls = {"THROUGHLINE_DATABASE_URL": database, "THROUGHLINE_REDIS_URL": redis}

    done = box.run("init", **{name: url.replace("PORT", str(box.port)) for name, url in urls.items()})

    assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (2, True, False), done.stderr
    assert not (box.data / "team.json").exists()


def test_a_worker_needs_a_team(tmp_path):
    done = Sandbox(tmp_path, team={}).run("worker")

    assert (done.returncode, "A worker is for a team" in done.stderr) == (2, True)
