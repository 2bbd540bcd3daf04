"""Everyday commands beside Backlog.md's, on the same tasks, if `backlog` is on the PATH."""

import shutil
from functools import partial

from benchmarks.figures import Figure, at_most
from benchmarks.measure import in_turns, new_project, outside
from tests.support import trackers

COMMANDS = {
    "list": (("package", "list", "--limit", "1000"), ("task", "list", "--plain")),
    "show": (("package", "show", "TASK-2"), ("task", "view", "TASK-2", "--plain")),
    "search": (("search", "appends"), ("search", "appends", "--plain")),
    "add": (("add", "A title"), ("task", "create", "A title")),
}


def measure(world):
    if not (backlog := shutil.which("backlog")):
        return
    with new_project() as box:
        outside(box, backlog, "init", "Measured", "--defaults", "--integration-mode", "none")
        (box.repo / "backlog/tasks").rmdir()
        box.ok("import", trackers.backlog(box.repo, world.scaled(1000)))
        for name, (ours, theirs) in COMMANDS.items():
            took, peer = in_turns(partial(box.ok, *ours), partial(outside, box, backlog, *theirs), runs=3)
            yield Figure("List, show, search and add", "Command", took, ("Backlog.md", peer), at_most(0.5), name)
