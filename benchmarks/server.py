"""Starting and idling, the generated files, and the commands that look after a home."""

import json

import psutil

from benchmarks.figures import Figure, under
from benchmarks.measure import median_ms, milliseconds, run_module

IDLE_SECONDS = 30


def inside():
    from packages_app.services.log import append_log
    from throughline_site.core.callers import Caller, Role
    from throughline_site.core.models import Checkout
    from throughline_site.workspace.render import render_checkout

    checkout = Checkout.objects.get()
    caller = Caller(checkout.project_id, Role.AGENT, "benchmark", "benchmark")
    render_checkout(checkout.pk)
    print(median_ms(lambda: (append_log(caller, "P2", "Changed"), render_checkout(checkout.pk))))


def measure(world):
    box = world.stopped()
    yield Figure("Rewrite `.docs` after one change", "", json.loads(run_module(box, __name__)), target=under(100))
    for command in (("ready",), ("context",), ("add", "A title")):
        took = median_ms(box.ok, *command, runs=5)
        yield Figure("Read or write with no server", "Command", took, target=under(700), member=command[0])
    for command in (("render",), ("backup", box.root / "backup")):
        yield Figure("Check every file, or back up", "Command", milliseconds(box.ok, *command), member=command[0])
    starts = []
    for _ in range(3):
        world.stopped()
        starts.append(milliseconds(box.serve))
    yield Figure("`serve`, until healthy", "Command", sorted(starts)[1], target=under(3000))
    server = psutil.Process(world.served().server.pid)
    yield Figure("Idle, % of a core", "", server.cpu_percent(IDLE_SECONDS), target=under(1))
    yield Figure("Idle, MB", "", server.memory_info().rss / 1e6, target=under(170))
    box.client("agent").rpc("ping")
    yield Figure("Idle with the MCP SDK loaded, MB", "", server.memory_info().rss / 1e6, target=under(170))
    yield Figure("Start and shake hands", "MCP, stdio", median_ms(shake_hands, box, runs=5))
    for command in ("init", "login", "doctor"):
        yield Figure("Set up and diagnose", "Command", milliseconds(box.ok, command), member=command)


def shake_hands(box):
    with box.relay() as relay:
        relay.initialize()
