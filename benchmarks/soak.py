"""A team's server under 200 connected agents and 50 tabs, at 100 calls a second, for BENCH_MINUTES (10).

Each call is timed from when it was due, so a stall counts against every call that it held up.
"""

import itertools
import os
import random
import statistics
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.measure import print_table, run_module
from tests.support.sandbox import CRITERIA, Http, Sandbox
from tests.support.services import Team
from tests.support.tabs import Tab

AGENTS, TABS = int(os.environ.get("BENCH_AGENTS", 200)), 50
RATE, MINUTES = float(os.environ.get("BENCH_RATE", 100)), float(os.environ.get("BENCH_MINUTES", 10))
PACKAGES = 2000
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


def work(number, port, token, began, timings, errors):
    client, chance, due = Http(port, token, X_Throughline_Session=f"agent{number}"), random.Random(number), began
    client.rpc("ping")
    for actor, tool, arguments in calls_of(number):
        if (due := due + chance.expovariate(RATE / AGENTS)) > began + MINUTES * 60:
            return
        time.sleep(max(0, due - time.monotonic()))
        client.headers["X-Throughline-Actor"] = actor
        try:
            client.call(tool, **arguments)
        except Exception as error:
            errors.append(error)
        timings.append((time.monotonic() - due) * 1000)


def main():
    with (
        tempfile.TemporaryDirectory(prefix="throughline-bench-") as root,
        Team(durable=True) as team,
        Sandbox(Path(root).resolve(), team.new_environment()) as box,
    ):
        box.ok("init")
        run_module(box, "benchmarks.populate", PACKAGES)
        box.serve()
        token, cookie = box.ok("token", "--role", "human"), box.browser().headers["Cookie"]
        paths = [*PAGES * (TABS // 10), *(f"/p/1/packages/P{number + 1}/" for number in range(TABS // 2))]
        tabs, server = [Tab(box.port, cookie, path) for path in paths], psutil.Process(box.server.pid)
        timings, errors, began = [], [], time.monotonic() + 10
        agents = [
            threading.Thread(target=work, args=(n, box.port, token, began, timings, errors)) for n in range(AGENTS)
        ]
        for agent in agents:
            agent.start()
        time.sleep(began - time.monotonic())
        rows, seen = [], 0
        server.cpu_percent()
        for fifth in range(1, 6):
            time.sleep(began + MINUTES * 12 * fifth - time.monotonic())
            recent, seen = timings[seen:], len(timings)
            memory = server.memory_info().rss / 1e6
            rows.append((f"{MINUTES * fifth / 5:g}", len(recent), *spread(recent), server.cpu_percent(), memory))
        for agent in agents:
            agent.join()
        rows.append(("All", len(timings), *spread(timings), "", ""))
        print_table(
            f"{AGENTS} agents and {TABS} tabs at {RATE:g} calls a second: {len(errors)} errors {errors[:1] or ''}, "
            f"{sum(tab.pushes for tab in tabs):,} pushes, {sum(tab.drops for tab in tabs)} dropped sockets",
            ("To minute", "Calls", "Median, ms", "p99, ms", "Server's CPU, %", "Its memory, MB"),
            rows,
        )


def spread(timings):
    return statistics.median(timings), statistics.quantiles(timings, n=100)[-1]
