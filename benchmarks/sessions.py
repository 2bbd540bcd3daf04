"""Indexing and usage, beside a plain JSON pass, and beside ccusage and agentsview if they are on the PATH."""

import random
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.figures import Figure, adds_under, at_most, under
from benchmarks.measure import PATIENCE_SECONDS, in_turns, median_ms, milliseconds, outside, p95
from tests.support.sandbox import COMMAND, wait_for

PLAIN_PASS = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""
# Keeps agentsview from starting its daemon and from calling home.
OFFLINE = {"AGENTSVIEW_NO_DAEMON": "1", "AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}


def measure(world):
    yield from by_command(world, world.stopped())
    yield from through_the_server(world, world.box)


def forget(box):
    for file in box.data.glob("sessions.sqlite3*"):
        file.unlink()


def by_command(world, box):
    corpus = box.root / "corpus"
    forget(box)
    yield Figure("A first index, peak MB", "Command", peak_megabytes(box, "sessions", "index"), target=under(300))
    first, plain = in_turns(
        lambda: (forget(box), box.ok("sessions", "index")),
        lambda: outside(box, sys.executable, "-c", PLAIN_PASS, corpus),
        runs=5 if world.scale <= 1 else 1,
    )
    yield Figure("A first index", "Command", first, ("`json.loads` of each line", plain), at_most(0.5))
    again, start = (median_ms(box.ok, *command, runs=5) for command in (("sessions", "index"), ("devices", "list")))
    yield Figure("An index with nothing new", "Command", again, ("any command", start), adds_under(300))
    task, usage = "A usage report, with no server", partial(box.json, "sessions", "usage")
    if ccusage := shutil.which("ccusage"):
        ours, peer = in_turns(usage, partial(outside, box, ccusage, "daily", "--offline", "--json"), runs=5)
        yield Figure(task, "Command", ours, ("ccusage", peer), at_most(0.5))
    else:
        yield Figure(task, "Command", median_ms(usage, runs=5))
    if (agentsview := shutil.which("agentsview")) and world.scale <= 1:  # ten gigabytes would take it 17 minutes
        folders = {"CLAUDE_PROJECTS_DIR": f"{corpus}/claude/projects", "CODEX_SESSIONS_DIR": f"{corpus}/codex/sessions"}
        peer = milliseconds(lambda: outside(box, agentsview, "sync", **folders, **OFFLINE))
        yield Figure("A first index, beside a peer", "Command", first, ("agentsview", peer), at_most(0.5))


def peak_megabytes(box, *arguments):
    """The most private memory that a command's processes held together."""
    process, peak = psutil.Popen([COMMAND, *arguments], cwd=box.repo, env=box.env, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    assert process.returncode == 0
    return peak / 1e6


def through_the_server(world, box):
    agent = box.client("agent")

    def write():
        time.sleep(0.005)
        return milliseconds(lambda: agent.call("append_log", package_id="P3", entry="On it"))

    def lag():
        time.sleep(random.uniform(0.05, 0.2))
        world.append_a_call(f"call {world.calls_watched}")
        began = time.perf_counter()
        while agent.send("GET", f"/api/sessions/{world.watched.id}/")[1]["tool_calls"] != world.calls_watched:
            time.sleep(0.005)
        return (time.perf_counter() - began) * 1000

    forget(box)
    box.serve()
    progress, during = box.data / "index-progress.json", []
    if world.scale >= 1:  # a small history is read before a write could meet it
        wait_for(progress.exists, PATIENCE_SECONDS)
    while progress.exists():
        during.append(write())
    world.served()
    agent = box.client("agent")
    idle = statistics.median(write() for _ in range(200))
    if during:
        yield Figure("A write during a first index", "MCP", statistics.median(during), ("when idle", idle), at_most(2))
    yield Figure("A transcript line shows, p95", "REST", p95([lag() for _ in range(40)]), target=under(100))
