"""What the runner adds to a package: whole runs in which the agents and the gates take no time."""

import subprocess
import sys
from unittest import mock

from benchmarks.figures import Figure, under
from benchmarks.measure import milliseconds, run_module, scratch
from tests.support.builds import new_shop, writes

STACK = 3
# A gate's real process, with all its imports, that observes nothing.
INSTANT_GATE = """
from gates_app import gate_process as gate
gate._observe = lambda order: gate.GateResult(order.gate, "pass")
gate.main()
"""


def measure(world):
    files = world.scaled(1000)
    with scratch() as root, new_shop(root) as shop:
        shop.commit({f"lib/part{number // 50}/file{number}.py": f"VALUE = {number}\n" * 100 for number in range(files)})
        shop.git("push", "-q", "origin", "main")
        for number in range(STACK):
            shop.add(f"p{number}")
        shop.ok("run", "approve", "--yes")
        took = milliseconds(run_module, shop, __name__)
        assert len(shop.pull_requests()) == STACK
    yield Figure("The runner's own time, for each package", "Build", took / STACK, target=under(2000))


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
