"""What the runner adds to a package: whole runs in which the agents and the four gates take no time."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.measure import milliseconds, print_table, run_module
from tests.support.builds import new_shop, writes

FILES = 1000
# A gate's real process, with all its imports, that observes nothing.
INSTANT_GATE = """
from gates_app import gate_process as gate
gate._observe = lambda order: gate.GateResult(order.gate, "pass")
gate.main()
"""


def main():
    print_table(
        f"The runner's own time, in a repository of {FILES:,} files, with its start, pushes and pull requests",
        ["Packages in the stack", "Whole run, ms", "Each package, ms", "Its CPU time, ms"],
        [measure(count) for count in (1, 3, 10)],
    )


def measure(count):
    with tempfile.TemporaryDirectory(prefix="throughline-bench-") as root, new_shop(Path(root)) as shop:
        shop.commit({f"lib/part{number // 50}/file{number}.py": f"VALUE = {number}\n" * 100 for number in range(FILES)})
        shop.git("push", "-q", "origin", "main")
        for number in range(count):
            shop.add(f"p{number}")
        shop.ok("run", "approve", "--yes")
        before = cpu_ms()
        took = milliseconds(lambda: run_module(shop, "benchmarks.builds"))
        assert len(shop.pull_requests()) == count
        return count, took, took / count, (cpu_ms() - before) / count


def cpu_ms():
    """Of every process that has ended. A busy machine moves it far less than the clock."""
    return (os.times().children_user + os.times().children_system) * 1000


def inside():
    from gates_app import gate_process
    from gates_app.authors import Authored
    from gates_app.builds import supervisor, workshop
    from gates_app.models import Run
    from gates_app.services.starting import start_build
    from throughline_site.core.callers import Caller, Role
    from throughline_site.core.models import Project

    def author(agent, folder, briefing, task, **options):
        subprocess.run(["sh", "-c", writes(briefing.package_id)], cwd=folder, check=True)
        return Authored("ok")

    start_build(Caller(Project.objects.get().pk, Role.OWNER, "owner", "benchmark"))
    with (
        mock.patch.object(workshop, "author", author),
        mock.patch.object(gate_process, "COMMAND", [sys.executable, "-P", "-c", INSTANT_GATE]),
    ):
        supervisor.supervise(Run.objects.get().pk)
