"""What a benchmark yields, and the one table that they all end in."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

SIZES = {"small": 0.01, "large": 1, "tenfold": 10}


class Target(NamedTuple):
    text: str
    holds: Callable[[float, float], bool]  # of the figure, and of the one beside it

    def __repr__(self):
        return repr(self.text)


def under(most):
    return Target(f"under {most:,}", lambda ours, _: ours < most)


def adds_under(most):
    return Target(f"adds under {most}", lambda ours, theirs: ours - theirs < most)


def at_most(times):
    return Target(f"at most {times:g} of it", lambda ours, theirs: ours <= times * theirs)


def at_least(times):
    return Target(f"at least {times:g} of it", lambda ours, theirs: ours >= times * theirs)


NONE = Target("none", lambda ours, _: ours == 0)


class Figure(NamedTuple):
    """Figures with the same task and door share a row. `member` tells them apart."""

    task: str
    door: str
    value: float
    beside: tuple[str, float] | None = None
    target: Target | None = None
    member: str = ""

    @property
    def misses(self):
        return bool(self.target) and not self.target.holds(self.value, self.beside[1] if self.beside else 0)


def table(by_size, *, each=False):
    """Targets are stated for the large size, and judged there."""
    rows = defaultdict(lambda: {size: [] for size in by_size})
    for size, figures in by_size.items():
        for one in figures:
            rows[f"{one.task}: `{one.member}`" if each and one.member else one.task, one.door][size].append(one)
    heading = ["Task", "Through", *(size.capitalize() for size in by_size), "Beside it", "Target"]
    tasks = list(dict.fromkeys(task for task, _ in rows))
    lines = [heading, ["---"] * len(heading)]
    for (task, door), cells in sorted(rows.items(), key=lambda row: tasks.index(row[0][0])):
        ours = [_spread([one.value for one in cell]) for cell in cells.values()]
        lines.append([task, door, *ours, _beside(cells), _target(cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _number(value):
    return f"{value:,.{0 if value >= 10 or value == int(value) else 1}f}"


def _spread(values):
    if len(values) < 2:
        return "".join(map(_number, values))
    return f"{_number(statistics.median(values))} ({_number(max(values))})"


def _beside(cells):
    theirs = [[one.beside for one in cell if one.beside] for cell in cells.values()]
    medians = [_number(statistics.median(value for _, value in cell)) if cell else "-" for cell in theirs]
    return next((f"{cell[0][0]}: {' / '.join(medians)}" for cell in theirs if cell), "")


def _target(cells):
    text = next((one.target.text for cell in cells.values() for one in cell if one.target), "")
    missed = [f"`{one.member}`" if one.member else "" for one in cells.get("large", ()) if one.misses]
    return f"{text}; **missed** {', '.join(missed)}".strip() if missed else text
