"""Indexing and usage on a generated corpus, beside a plain JSON pass, and beside ccusage and agentsview if on PATH."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.measure import median_ms, milliseconds, new_project, print_table
from sessions_app.sample_transcripts import Claude
from tests.support.sandbox import COMMAND

MEGABYTES = int(os.environ.get("BENCH_MEGABYTES", 1000))
PLAIN_PASS = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""
# Keeps agentsview from starting its daemon and from calling home.
OFFLINE = {"AGENTSVIEW_NO_DAEMON": "1", "AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}


def run(box, name, *command, **env):
    """Its time, and the most private memory that its processes held together."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command, cwd=box.repo, env=box.env | env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        try:
            assert process.wait(0.1) == 0, name
            return name, time.perf_counter() - began, peak / 1e6
        except psutil.TimeoutExpired:
            try:
                peak = max(
                    peak, sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True)))
                )
            except psutil.Error:
                continue


def commands(box, corpus):
    yield run(box, "`json.loads` of every line", sys.executable, "-c", PLAIN_PASS, corpus)
    yield run(box, "`sessions index`, first", COMMAND, "sessions", "index")
    yield run(box, "`sessions index`, nothing changed", COMMAND, "sessions", "index")
    for attempt in ("first", "again"):
        yield run(box, f"`sessions usage`, {attempt}", COMMAND, "sessions", "usage", "--json")
    yield run(box, "`sessions list`", COMMAND, "sessions", "list", "--json")
    if ccusage := shutil.which("ccusage"):
        yield run(box, "`ccusage daily --offline`", ccusage, "daily", "--offline", "--json")
    if agentsview := shutil.which("agentsview"):
        folders = {"CLAUDE_PROJECTS_DIR": f"{corpus}/claude/projects", "CODEX_SESSIONS_DIR": f"{corpus}/codex/sessions"}
        for attempt in ("first", "nothing changed"):
            yield run(box, f"`agentsview sync`, {attempt}", agentsview, "sync", **folders, **OFFLINE)


def through_the_server(box, corpus):
    box.ok("add", "Logged")
    box.ok("render")
    for file in box.data.glob("sessions.sqlite3*"):
        file.unlink()
    agent = box.client("agent")
    box.serve()

    def write():
        time.sleep(0.005)
        return milliseconds(lambda: agent.call("append_log", package_id="PKG-1", entry="On it"))

    while not (box.data / "index-progress.json").exists():
        time.sleep(0.01)
    during = []
    while (box.data / "index-progress.json").exists():
        during.append(write())
    time.sleep(3)
    yield "MCP write during a first index, median", statistics.median(during)
    yield "MCP write when idle, median", statistics.median(write() for _ in range(200))

    watched = Claude(corpus / "claude", cwd=box.repo, at=time.time() - 3000)
    for number in range(1000):
        watched.run(f"cat {number}", "text " * 600)
    calls, lags = 1000, []
    for _ in range(41):
        time.sleep(random.uniform(0.05, 0.2))
        watched.run("ls", str(calls := calls + 1))
        began = time.perf_counter()
        while agent.send("GET", f"/api/sessions/{watched.id}/")[1].get("tool_calls") != calls:
            time.sleep(0.005)
        lags.append((time.perf_counter() - began) * 1000)
    yield "An appended record shows over REST, p95", statistics.quantiles(lags[1:], n=20)[-1]
    for name, path in (("one session", f"sessions/{watched.id}/"), ("sessions", "sessions/"), ("usage", "usage/")):
        yield f"REST: {name}", median_ms(lambda path=path: agent.send("GET", f"/api/{path}"))
    yield "`look_at_sessions`", median_ms(lambda: agent.call("look_at_sessions"))
    server = psutil.Process(box.server.pid)
    before = sum(server.cpu_times()[:2])
    time.sleep(20)
    yield "Idle CPU, %", (sum(server.cpu_times()[:2]) - before) * 5
    yield "Server memory, MB", server.memory_info().rss / 1e6


def main():
    with new_project() as box:
        corpus = box.root / "corpus"
        options = [f"--megabytes={MEGABYTES}", f"--seed={random.randrange(1000)}"]
        subprocess.run(
            [sys.executable, "-m", "benchmarks.make_transcripts", corpus, *options], check=True, capture_output=True
        )
        os.sync()
        box.env |= {"CLAUDE_CONFIG_DIR": str(corpus / "claude"), "CODEX_HOME": str(corpus / "codex")}
        print_table(f"{MEGABYTES:,} MB of transcripts", ("Command", "Seconds", "Peak MB"), list(commands(box, corpus)))
        print_table("With that history in the server, ms", ("Path", "Figure"), list(through_the_server(box, corpus)))
