"""Every tool and every other door, on an empty project and on a large one, in turns."""

import collections
import itertools
import json
import os
import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.measure import median_ms, milliseconds, new_project, print_table, run_module
from tests.support.sandbox import CRITERIA

PACKAGES = int(os.environ.get("BENCH_PACKAGES", 10_000))
ROUNDS = 40
QUERIES = ("order", "order invoice ledger", "invo", "nothing matches this")


def timer(times):
    def timed(client, tool, label="", /, **arguments):
        answers = []
        times[f"`{tool}` {label}".strip()].append(milliseconds(lambda: answers.append(client.call(tool, **arguments))))
        return answers[0]

    return timed


def read_overviews(human, agent, id, timed):
    """These go first, while the empty project still is."""
    agent.call("patch_state", section="latest_activity", content=id)
    timed(agent, "get_context", "after a write")
    timed(agent, "get_context", "again")
    for kind in ("package", "ready", "decision", "discovery"):
        timed(agent, "list_records", kind, kind=kind)
    timed(agent, "list_records", "by label", kind="package", label="order")


def use_every_tool(human, agent, id, timed):
    """One package's life, so that each call is a legal one."""
    timed(human, "create_package", id=id, title="A package", priority=0, labels=["bench"])
    timed(
        human,
        "create_plan",
        packages=[{"id": f"{id}b", "title": "B", "depends_on": [id], "acceptance_criteria": CRITERIA}],
    )
    timed(human, "update_package", id=id, acceptance_criteria=CRITERIA)
    timed(human, "commit_package", id=id)
    timed(human, "redraft_package", id=id)
    timed(human, "commit_plan", ids=[id, f"{id}b"])
    timed(human, "triage_package", id=id, labels=["bench", "more"])
    assert timed(agent, "claim_next")["package"]["id"] == id
    timed(agent, "append_log", package_id=id, entry="Began")
    timed(agent, "update_package_field", id=id, field="verification", value="pytest")
    timed(agent, "patch_state", section="latest_activity", content=id)
    timed(agent, "report_session_signal", label="Working")
    timed(agent, "get_record", kind="package", id=id)
    timed(human, "get_history", kind="package", id=id)
    found = [timed(agent, "record_discovery", kind="risk", title="T", body="B", package_id=id)["id"] for _ in "ab"]
    timed(agent, "resolve_discovery", id=found[0], resolution="Gone")
    timed(human, "absorb_discovery", discovery_id=found[1], into_kind="package", into_id=id)
    old, new, other = (timed(agent, "propose_decision", title="T", context="C", decision="D")["id"] for _ in "abc")
    timed(human, "update_decision", id=new, title="New")
    timed(human, "ratify_decision", id=new)
    timed(human, "reject_decision", id=other)
    timed(human, "supersede_decision", old_id=old, new_id=new)
    timed(agent, "release_package", id=id)
    for status in ("in-progress", "done"):
        timed(agent, "set_package_status", id=id, new_status=status)
    timed(human, "reopen_package", id=id)
    for closed in (id, f"{id}b"):
        timed(human, "abandon_package", id=closed, reason="Measured")


def inside():
    from packages_app.services.log import append_log
    from throughline_site.core.callers import Caller, Role
    from throughline_site.core.models import Checkout
    from throughline_site.workspace.render import render_checkout

    checkout = Checkout.objects.get()
    caller = Caller(checkout.project_id, Role.AGENT, "benchmark", "benchmark")
    render_checkout(checkout.pk)
    print(median_ms(lambda: (append_log(caller, "r0", "Changed"), render_checkout(checkout.pk))))


def other_doors(box):
    agent, browser = box.client("agent"), box.browser()

    def fetch(client, method, path, body=None):
        assert client.send(method, path, body)[0] in (200, 201)

    times = {
        f"`search` {query!r}": median_ms(lambda query=query: agent.call("search", query=query)) for query in QUERIES
    }
    with box.relay() as relay:
        times["Relay: start and handshake"] = milliseconds(relay.initialize)
        times["Relay: `append_log`"] = median_ms(lambda: relay.call("append_log", package_id="r0", entry="E"), 100)
    times["REST: one package"] = median_ms(lambda: fetch(agent, "GET", "/api/packages/r0/"), 100)
    times["REST: 50 packages"] = median_ms(lambda: fetch(agent, "GET", "/api/packages/"))
    times["REST: add a log line"] = median_ms(
        lambda: fetch(agent, "POST", "/api/packages/r0/log/", {"entry": "E"}), 100
    )
    times["Admin: packages"] = median_ms(lambda: fetch(browser, "GET", "/admin/packages_app/package/"))
    times["Admin: one package"] = median_ms(lambda: fetch(browser, "GET", "/admin/packages_app/package/1/change/"))
    bare = median_ms(lambda: subprocess.run([sys.executable, "-c", "pass"], env=box.env))
    times["Hook, over bare Python"] = median_ms(box.hook) - bare
    times["`throughline package list`"] = median_ms(lambda: box.ok("package", "list"), 5)
    box.ok("stop")
    times["Hook, over bare Python, server down"] = median_ms(box.hook) - bare
    times["`throughline add`, server down"] = median_ms(lambda: box.ok("add", "T"), 5)
    times["Render after one change"] = json.loads(run_module(box, "benchmarks.scale"))
    times["`serve` until healthy"] = milliseconds(box.serve)
    return times


def idling(box, seconds=20):
    server = psutil.Process(box.server.pid)
    time.sleep(3)
    before = sum(server.cpu_times()[:2])
    time.sleep(seconds)
    return {
        "Idle CPU, %": (sum(server.cpu_times()[:2]) - before) / seconds * 100,
        "Idle memory, MB": server.memory_info().rss / 1e6,
    }


def main():
    with new_project() as empty, new_project() as large:
        run_module(large, "benchmarks.populate", PACKAGES)
        boxes, tools = (empty, large), [collections.defaultdict(list) for _ in "ab"]
        for box in boxes:
            box.serve()
        clients = [(box.client("human"), box.client("agent")) for box in boxes]
        for steps, number in itertools.product((read_overviews, use_every_tool), range(ROUNDS)):
            for pair, times in zip(clients, tools, strict=True):
                steps(*pair, f"r{number}", timer(times))
        medians = {name: [statistics.median(times[name]) for times in tools] for name in tools[0]}
        rows = sorted(((name, few, many, many / few) for name, (few, many) in medians.items()), key=lambda row: -row[3])
        heading = ("Empty", f"{PACKAGES:,} packages")
        print_table("MCP tools over HTTP, ms", ("Tool", *heading, "Ratio"), rows)
        few, many = (other_doors(box) | idling(box) for box in boxes)
        print_table("Other paths, ms", ("Path", *heading), [(name, few[name], many[name]) for name in few])
