"""Lays dependencies out from left to right: each package stands one column after the last that it waits for."""

from collections import defaultdict
from graphlib import TopologicalSorter
from statistics import fmean
from typing import Any, NamedTuple

WIDTH, HEIGHT, COLUMN, ROW, MARGIN = 208, 54, 264, 70, 4


class Node(NamedTuple):
    package: Any
    x: int
    y: int


class Layout(NamedTuple):
    nodes: list[Node]
    edges: list[tuple[str, bool]]  # a path, and whether it runs from a child to its parent
    width: int
    height: int


def lay_out(packages: dict[int, Any], waits: list[tuple[int, int, bool]]) -> Layout:
    """`waits` holds (waiter, awaited, for_child), by the keys of `packages`."""
    before: dict[int, list[int]] = {key: [] for key in sorted(packages)}
    for waiter, awaited, _ in waits:
        before[waiter].append(awaited)
    depth: dict[int, int] = {}
    columns: dict[int, list[int]] = defaultdict(list)
    for key in TopologicalSorter(before).static_order():
        depth[key] = max((depth[other] + 1 for other in before[key]), default=0)
        columns[depth[key]].append(key)
    row: dict[int, int] = {}
    for column in sorted(columns):
        # Level with what it waits for, as far as there is room, which keeps most edges short and uncrossed.
        wanted = sorted((fmean([row[other] for other in before[key]] or [0]), key) for key in columns[column])
        free = 0
        for level, key in wanted:
            row[key] = max(int(level), free)
            free = row[key] + 1
    nodes = {key: Node(packages[key], MARGIN + depth[key] * COLUMN, MARGIN + row[key] * ROW) for key in before}
    edges = [(_curve(nodes[awaited], nodes[waiter]), for_child) for waiter, awaited, for_child in waits]
    right, bottom = (max((getattr(node, side) for node in nodes.values()), default=0) for side in "xy")
    return Layout(list(nodes.values()), edges, right + WIDTH + MARGIN, bottom + HEIGHT + MARGIN)


def _curve(start: Node, end: Node) -> str:
    x1, y1, x2, y2 = start.x + WIDTH, start.y + HEIGHT // 2, end.x - 2, end.y + HEIGHT // 2
    return f"M{x1} {y1}C{x1 + 32} {y1} {x2 - 36} {y2} {x2} {y2}"
