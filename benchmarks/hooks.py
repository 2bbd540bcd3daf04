"""Each hook, in turns with a bare start of Python."""

import json
import uuid
from functools import partial

from benchmarks.figures import Figure, adds_under
from benchmarks.measure import in_turns, start_python
from benchmarks.repository import path_of

EDIT = {"tool_name": "Edit", "tool_input": {"file_path": path_of(1)}}
# The hook, its event, and what its answer must hold. An event with no session comes from a new one each time.
CASES = {
    "session-start": ("session-start", {}, "In progress"),
    "a first edit": ("after-tool", EDIT, "Binding decisions"),
    "a later edit": ("after-tool", EDIT | {"session_id": "same"}, ""),
    "a shell command": ("after-tool", {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}}, ""),
    "prompt": ("prompt", {}, ""),
    "status-line": ("status-line", {}, ""),
}


def measure(world):
    for door, prepare in (("Hook", world.served), ("Hook, no server", world.stopped)):
        box = prepare()
        for name, case in CASES.items():
            ours, bare = in_turns(partial(run_hook, box, *case), partial(start_python, box), runs=21)
            yield Figure("Guide an agent", door, ours, ("bare Python", bare), adds_under(60), name)


def run_hook(box, hook, event, expected):
    answer = box.ok("hook", hook, stdin=json.dumps({"cwd": str(box.repo), "session_id": uuid.uuid4().hex} | event))
    assert expected in answer, answer
