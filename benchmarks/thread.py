"""`why` beside `git blame`, and the sweep, on a generated repository of 10,000 commits."""

import random
import statistics
import subprocess
import time
from functools import partial

import psutil

from benchmarks.measure import median_ms, milliseconds, new_project, print_table, run_module
from tests.support.sandbox import CRITERIA, wait_for

COMMITS, FILES, LINES, PACKAGES, DECISIONS, RUNS = 10_000, 200, 300, 1000, 1000, 25


def path_of(number):
    return f"src/part{number % 20}/file{number}.py"


def history(chance):
    """For `git fast-import`. Each commit rewrites five lines of a file, and every other one names a package."""
    files = {number: [f"value_{number}_{at} = start({at})\n" for at in range(LINES)] for number in range(FILES)}
    began = int(time.time()) - COMMITS * 600
    for count in range(COMMITS):
        number, at = chance.randrange(FILES), chance.randrange(LINES - 5)
        files[number][at : at + 5] = [f"value_{count}_{line} = step({chance.random()})\n" for line in range(5)]
        message = f"Change {count}\n" + f"\nThroughline-Package: P{count % PACKAGES}\n" * (count % 2)
        yield f"commit refs/heads/main\ncommitter Test <test@example.com> {began + count * 600} +0000\n"
        yield f"data {len(message)}\n{message}" + "from refs/heads/main^0\n" * (not count)
        for changed in [number] if count else files:
            text = "".join(files[changed])
            yield f"M 100644 inline {path_of(changed)}\ndata {len(text)}\n{text}"


def inside():
    from decisions_app.services.decisions import propose_decision, ratify_decision
    from packages_app.services.planning import create_package
    from throughline_site.core.callers import Caller, Role
    from throughline_site.workspace.thread.sweep import sweep_project

    human = Caller(1, Role.HUMAN, "planner", "benchmark")
    for number in range(PACKAGES):
        create_package(human, f"P{number}", f"Package {number}", acceptance_criteria=CRITERIA)
    for number in range(DECISIONS):
        made = propose_decision(human, f"Decision {number}", "Why", "What", paths_glob=[path_of(number)])
        ratify_decision(human, made.id)
    print(milliseconds(lambda: sweep_project(1)))


def timed(process, action):
    """Wall time, and the CPU time of a process with its children, which a busy machine changes less."""
    before = sum(process.cpu_times()[:4])
    return milliseconds(action), (sum(process.cpu_times()[:4]) - before) * 1000


def main():
    chance = random.Random(1)
    with new_project() as box:
        stream = "".join(history(chance)).encode()
        subprocess.run(["git", "fast-import", "--quiet"], cwd=box.repo, env=box.env, input=stream, check=True)
        box.git("reset", "-q", "--hard")
        first_sweep = float(run_module(box, "benchmarks.thread"))
        box.serve()
        client, server = box.client("agent"), psutil.Process(box.pid())
        wait_for(lambda: len(list((box.repo / ".docs").rglob("*.md"))) > PACKAGES, 120)  # the server is idle again
        assert client.call("why", path=path_of(0))["packages"]

        def compare(runs, with_line, before=lambda: None):
            """In pairs, so that a busy moment slows both."""
            pairs = []
            for _ in range(runs):
                path, line = path_of(chance.randrange(FILES)), chance.randrange(1, LINES)
                options, target = ([f"-L{line},{line}"], f"{path}:{line}") if with_line else ([], path)
                before()
                ours, our_cpu = timed(server, partial(client.call, "why", path=target))
                theirs, their_cpu = timed(psutil.Process(), partial(box.git, "blame", *options, path))
                pairs.append((theirs, ours, ours - theirs, our_cpu - their_cpu))
            return [statistics.median(column) for column in zip(*pairs, strict=True)]

        rows = [["A line", *compare(RUNS, True)], ["A whole file", *compare(RUNS, False)]]
        client.call("create_package", id="mine", title="Mine", acceptance_criteria=CRITERIA)
        box.ok("package", "commit", "mine")
        client.call("claim_next")
        after_commit = compare(15, True, lambda: box.commit({"new.py": f"x = {chance.random()}\n"}))
        rows.append(["A line, straight after a commit", *after_commit])
        print_table(
            f"MCP `why` on {COMMITS:,} commits, median ms",
            ["Asked about", "`git blame`", "`why`", "Added", "Added CPU"],
            rows,
        )
        others = [
            ["The first sweep", first_sweep],
            ["`throughline why`, a line", median_ms(lambda: box.ok("why", f"{path_of(1)}:5"), 5)],
            ["Baseline: `throughline --version`", median_ms(lambda: box.ok("--version"), 5)],
        ]
        print_table("Other tasks, ms", ["Task", "Time"], others)
