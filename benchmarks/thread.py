"""`why`, in turns with `git blame` of the same line or file."""

import random
import statistics

from benchmarks.figures import Figure, adds_under
from benchmarks.measure import milliseconds
from benchmarks.repository import FILES, LINES, path_of

RUNS = 15


def measure(world):
    box = world.served()
    agent, browser = box.client("agent"), box.browser()
    assert any(agent.call("why", path=path_of(number))["packages"] for number in range(FILES))

    def by_tool(path):
        agent.call("why", path=path)

    def on_its_page(path):
        assert browser.send("GET", f"/p/1/why/?path={path}")[0] == 200

    def compare(task, door, ask, *, of_a_line=True, after_a_commit=False):
        pairs = []
        for _ in range(RUNS):
            path, line = path_of(random.randrange(FILES)), random.randrange(1, LINES)
            options, asked = ([f"-L{line},{line}"], f"{path}:{line}") if of_a_line else ([], path)
            if after_a_commit:
                box.commit({"new.py": f"x = {random.random()}\n"})
            pairs.append((milliseconds(ask, asked), milliseconds(box.git, "blame", *options, path)))
        ours, theirs = (statistics.median(column) for column in zip(*pairs, strict=True))
        return Figure(task, door, ours, ("`git blame`", theirs), adds_under(100))

    yield compare("`why` of a line", "Page", on_its_page)
    yield compare("`why` of a line", "MCP", by_tool)
    yield compare("`why` of a file", "MCP", by_tool, of_a_line=False)
    yield compare("`why` straight after a commit", "MCP", by_tool, after_a_commit=True)
