"""The scenario through every door. The bus's tools take turns with the same calls on an empty project."""

import statistics
import uuid
from collections import defaultdict
from contextlib import ExitStack

from benchmarks import scenario
from benchmarks.doors import COMMAND, FORM, MCP, REST, STDIO, Doors
from benchmarks.figures import Figure, at_most, under
from benchmarks.measure import milliseconds, new_project

ROUNDS = {MCP: 31, STDIO: 11, REST: 11, FORM: 11, COMMAND: 3}
TARGETS = {("Search", MCP): under(30)} | {(task, MCP): at_most(2) for task in scenario.THE_BUS}


def play(feature, doors, door, id, known, times):
    def made(name, /, **arguments):
        return doors.through[doors.offering(name)[0]](name, arguments)

    def timed(name, variant="", /, **arguments):
        if door in doors.offering(name):
            times[f"{name} {variant}".strip()].append(milliseconds(doors.through[door], name, arguments))
        elif feature in (scenario.write_packages, scenario.write_records) and doors.offering(name) != [COMMAND]:
            made(name, **arguments)  # the next call needs it

    feature(timed, made, id, known)


def measure(world):
    box = world.served()
    known = {"package": f"P{world.packages // 2}", "session": world.watched.id, "tdd": "TDD-0001"}
    with new_project() as empty, ExitStack() as stack:
        empty.ok("add", "The only one", "--id", known["package"])
        empty.serve()
        ours, theirs = (Doors(one, world.watched.id, stack) for one in (box, empty))
        for door, rounds in ROUNDS.items():
            for task, feature in scenario.FEATURES.items():
                world.served()
                sides = [ours, theirs] if door == MCP and task in scenario.THE_BUS else [ours]
                times = [defaultdict(list) for _ in range(2)]
                for doors in sides:
                    doors.connect()
                for _ in range(3 if feature is scenario.read_everything else rounds):
                    for doors, taken in zip(sides, times, strict=False):
                        play(feature, doors, door, uuid.uuid4().hex[:8], known, taken)
                target = under(700) if door == COMMAND else TARGETS.get((task, door))
                for member, taken in times[0].items():
                    beside = ("empty project", statistics.median(times[1][member])) if times[1] else None
                    yield Figure(task, door, statistics.median(taken), beside, target, member)
