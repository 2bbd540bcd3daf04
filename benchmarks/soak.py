"""A team's server under connected agents and 50 tabs, at 100 calls a second.

Each call is timed from when it was due, so a stall counts against every call that it held up.
"""

import itertools
import os
import random
import statistics
import threading
import time
from functools import partial

import psutil

from benchmarks.figures import NONE, Figure, at_most, under
from benchmarks.measure import milliseconds, new_project, p95, run_module
from tests.support.sandbox import CRITERIA, Http
from tests.support.services import Team
from tests.support.tabs import Tab

TABS, PACKAGES, RATE = 50, 2000, float(os.environ.get("BENCH_RATE", 100))
IDLE_SECONDS = 50  # the server closes a connection after a minute without a request
AGENTS_AND_MINUTES = {0.01: (20, 0.5), 1: (200, 10), 10: (2000, 1)}
PAGES = ("/", "/p/1/board/", "/p/1/discoveries/", "/p/1/decisions/", "/p/1/builds/")


def calls_of(number):
    """Half of them write: an agent drafts, claims and finishes package after package, reading as it goes."""
    for turn in itertools.count():
        id = f"agent{number}-{turn}"
        yield "human", "create_package", {"id": id, "title": "Charge tax on an order", "acceptance_criteria": CRITERIA}
        yield "human", "commit_package", {"id": id}
        yield "agent", "set_package_status", {"id": id, "new_status": "in-progress"}
        for _ in range(4):
            yield "agent", "get_context", {}
            yield "agent", "append_log", {"package_id": id, "entry": "Moved the rounding into one function."}
            yield "agent", "get_record", {"kind": "package", "id": id}
        yield "agent", "search", {"query": "rounding"}
        yield "agent", "list_records", {"kind": "ready"}
        yield "agent", "set_package_status", {"id": id, "new_status": "done"}


def work(number, port, token, schedule, timings, errors):
    client, (due, end, rate) = Http(port, token, X_Throughline_Session=f"agent{number}"), schedule
    client.rpc("ping")
    for actor, tool, arguments in calls_of(number):
        if (due := due + random.expovariate(rate)) > end:
            return
        if due - time.monotonic() > IDLE_SECONDS:
            client.connection.close()  # the next call opens another
        time.sleep(max(0, due - time.monotonic()))
        client.headers["X-Throughline-Actor"] = actor
        try:
            client.call(tool, **arguments)
        except Exception as error:
            errors.append(error)
        timings.append((time.monotonic() - due) * 1000)


def measure(world):
    agents, minutes = AGENTS_AND_MINUTES[world.scale]
    with Team(durable=True) as team, new_project(team.new_environment()) as box:
        run_module(box, "benchmarks.populate", PACKAGES)
        box.ok("render")
        box.serve()
        token, cookie = box.ok("token", "--role", "human"), box.browser().headers["Cookie"]
        paths = [*PAGES * (TABS // 10), *(f"/p/1/packages/P{number + 1}/" for number in range(TABS // 2))]
        tabs, server = [Tab(box.port, cookie, path) for path in paths], psutil.Process(box.server.pid)
        timings, errors, began = [], [], time.monotonic() + 10
        schedule = began, began + minutes * 60, RATE / agents
        threads = [
            threading.Thread(target=work, args=(number, box.port, token, schedule, timings, errors))
            for number in range(agents)
        ]
        for thread in threads:
            thread.start()
        time.sleep(began + minutes * 12 - time.monotonic())
        early = server.memory_info().rss / 1e6
        for thread in threads:
            thread.join()
        late, failed = server.memory_info().rss / 1e6, len(errors) + sum(tab.drops for tab in tabs)
        agent = Http(box.port, token)
        write = partial(agent.call, "append_log", package_id="P1999", entry="On it")
        with_redis = p95([milliseconds(write) for _ in range(300)])
        team.redis.stop()
        without_redis = p95([milliseconds(write) for _ in range(300)])
        team.redis.start()
    yield Figure("A team's write with Redis down, p95", "MCP", without_redis, ("with Redis", with_redis), at_most(2))
    spread = ("the median", statistics.median(timings))
    yield Figure("A team's server: p99", "MCP", statistics.quantiles(timings, n=100)[-1], spread, under(250))
    yield Figure("A team's server: errors and dropped sockets", "", failed, ("calls", len(timings)), NONE)
    yield Figure("A team's server: MB at the end", "", late, ("a fifth of the way", early), at_most(1.1))
