"""What the hook after a tool call adds to a bare Python start, with 1,000 decisions that govern paths."""

import json
import resource
import statistics
import subprocess
import sys
import uuid

from benchmarks.measure import milliseconds, new_project, print_table, run_module
from tests.support.sandbox import COMMAND

DECISIONS, IN_PROGRESS, RUNS = 1000, 50, 21


def main():
    with new_project() as box:
        box.commit({"src/part7/a.py": ""})
        run_module(box, "benchmarks.hooks")
        edit = {"tool_name": "Edit", "tool_input": {"file_path": "src/part7/a.py"}}
        cases = {
            "A first edit, told its decisions": (lambda: edit | {"session_id": uuid.uuid4().hex}, True),
            "A later edit": (lambda: edit | {"session_id": "same"}, False),
            "A shell command that names no file": (lambda: {"tool_input": {"command": "pytest -q"}}, False),
        }
        down = [added(box, *case) for case in cases.values()]
        box.serve()
        up = [added(box, *case) for case in cases.values()]
    title = f"The hook after a tool call, over bare Python, with {DECISIONS:,} decisions and {IN_PROGRESS} claims"
    heading = ["Milliseconds", "Server up", "of processor time", "Server down", "of processor time"]
    print_table(title, heading, [(name, *one, *other) for name, one, other in zip(cases, up, down, strict=True)])


def added(box, event, is_told):
    """The median difference from a bare start that is made just before each run."""

    def start(*command, sent=""):
        return subprocess.run(command, cwd=box.repo, env=box.env, input=sent, text=True, capture_output=True).stdout

    def hook():
        answers.append(start(COMMAND, "hook", "after-tool", sent=json.dumps(event())))

    answers, differences = [], []
    for _ in range(RUNS):
        bare = timed(lambda: start(sys.executable, "-c", "pass"))
        differences.append([ours - theirs for ours, theirs in zip(timed(hook), bare, strict=True)])
    assert ("Binding decisions" in answers[-1]) == is_told
    return [statistics.median(column) for column in zip(*differences, strict=True)]


def timed(action):
    """By the clock, and in the processor time of the processes that it ran."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    took = milliseconds(action)
    return took, (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000


def inside():
    from django.db import transaction

    from benchmarks.populate import prose
    from decisions_app.services.decisions import propose_decision, ratify_decision
    from packages_app.services import lifecycle, planning
    from throughline_site.core.callers import Caller, Role
    from throughline_site.core.models import Checkout
    from throughline_site.workspace.render import render_checkout

    checkout = Checkout.objects.get()
    human = Caller(checkout.project_id, Role.HUMAN, "benchmark", "benchmark")
    with transaction.atomic():
        for number in range(DECISIONS):
            paths = [f"src/part{number}/**", f"*.kind{number}", f"{{lib,web}}/part{number}/*.py"]
            ratify_decision(human, propose_decision(human, prose(6), prose(40), prose(40), paths_glob=paths).id)
        for number in range(IN_PROGRESS):
            texts = {"acceptance_criteria": prose(20), "paths_glob": [f"src/part{number}"]}
            lifecycle.commit_package(human, planning.create_package(human, f"P{number}", prose(6), **texts).id)
            lifecycle.claim_next(human._replace(session=f"s{number}", worktree=f"/trees/{number}"))
    render_checkout(checkout.pk)
