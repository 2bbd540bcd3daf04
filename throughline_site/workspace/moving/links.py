"""Makes a source's dependencies ones that the queue can hold: none dangling, and no cycle."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from packages_app.models import Status
from throughline_site.core.arguments import MAX_ITEMS
from throughline_site.workspace.moving.files import MAX_DEPTH
from throughline_site.workspace.moving.incoming import Incoming


class _Edge(NamedTuple):
    waiter: str
    awaited: str


def settle(packages: dict[str, Incoming], resolve: Callable[[str], str | None], *, inherit: bool) -> None:
    """Turns the source's ids into ours. `packages` is by our id.

    A ready package that loses a dependency becomes a draft, since it may not be ready at all.
    """
    for one in packages.values():
        named = {id: resolve(id) for id in one.values.get("depends_on", ())}
        one.values["depends_on"] = list(dict.fromkeys(filter(None, named.values())))
        for id in (id for id, key in named.items() if not key):
            _drop(one, "depends on", id, "is missing")
        parent = one.values.get("parent", "")
        one.values["parent"] = (parent and resolve(parent)) or ""
        if parent and not one.values["parent"]:
            _drop(one, "parent", parent, "is missing")
    to_children = [_Edge(one.values["parent"], key) for key, one in packages.items() if one.values["parent"]]
    declared = [_Edge(key, other) for key, one in packages.items() for other in one.values["depends_on"]]
    inherited = [edge for key in packages for edge in _inherited(key, packages)] if inherit else []
    closing = _closing_edges([*to_children, *declared, *inherited])
    for parent, child in closing.intersection(to_children):
        packages[child].values["parent"] = ""
        _drop(packages[child], "parent", parent, "closes a cycle")
    for waiter, awaited in (edge for edge in declared if edge in closing):
        packages[waiter].values["depends_on"].remove(awaited)
        _drop(packages[waiter], "depends on", awaited, "closes a cycle")
    for waiter, awaited in (edge for edge in inherited if edge not in closing):
        if awaited not in (depends_on := packages[waiter].values["depends_on"]) and len(depends_on) < MAX_ITEMS:
            depends_on.append(awaited)
    for key, one in packages.items():
        if one.values["status"] != Status.READY:
            continue
        if inherit and any(above.values["status"] == Status.DRAFT for above in _ancestors(key, packages)):
            one.values["status"] = Status.DRAFT
        elif any(
            packages[id].values["status"] == Status.ABANDONED for id in one.values["depends_on"] if id in packages
        ):
            one.notes.add("Waiting for an abandoned package, so never in the ready queue", one.id)


def break_rings(decisions: list[Incoming]) -> None:
    """Whoever follows `superseded_by` must come to an end."""
    edges = {one: _Edge(one.id, one.values["superseded_by"]) for one in decisions if one.values.get("superseded_by")}
    closing = _closing_edges(list(edges.values()))
    for one in (one for one, edge in edges.items() if edge in closing):
        _drop(one, "superseded by", one.values.pop("superseded_by"), "closes a cycle")


def _drop(package: Incoming, link: str, other: str, why: str) -> None:
    name = f"{link} ({why})"
    package.rest[name] = ", ".join(filter(None, (package.rest.get(name), other)))
    package.notes.add(f"A link that {why} is kept as text", f"{package.id} {link} {other}")
    if link != "parent" and package.values["status"] == Status.READY:
        package.values["status"] = Status.DRAFT
        package.notes.add("Packages that lost a dependency became drafts, for you to commit", package.id)


def _ancestors(key: str, packages: dict[str, Incoming]) -> Iterator[Incoming]:
    for _ in range(MAX_DEPTH):
        if (key := packages[key].values["parent"]) not in packages:
            return
        yield packages[key]


def _inherited(key: str, packages: dict[str, Incoming]) -> list[_Edge]:
    return [_Edge(key, other) for above in _ancestors(key, packages) for other in above.values["depends_on"]]


def _closing_edges(edges: list[_Edge]) -> set[_Edge]:
    """Those that would close a cycle if they were added in this order."""
    suspects = _leading_to_cycles(edges)
    suspects = [_Edge(*edge[::-1]) for edge in _leading_to_cycles([_Edge(*edge[::-1]) for edge in suspects])]
    onward: dict[str, list[str]] = defaultdict(list)
    awaited, closing = set[str](), set[_Edge]()
    for edge in suspects:
        reached, fresh = {edge.awaited}, [edge.awaited] * (edge.waiter in awaited)
        while fresh and edge.waiter not in reached:
            found = [key for key in onward[fresh.pop()] if key not in reached]
            reached.update(found)
            fresh += found
        if edge.waiter in reached:
            closing.add(edge)
        else:
            onward[edge.waiter].append(edge.awaited)
            awaited.add(edge.awaited)
    return closing


def _leading_to_cycles(edges: list[_Edge]) -> list[_Edge]:
    order: TopologicalSorter[str] = TopologicalSorter()
    for edge in edges:
        order.add(*edge)
    with suppress(CycleError):  # it still gives every package that leads to no cycle
        order.prepare()
    free = set[str]()
    while ready := order.get_ready():
        free.update(ready)
        order.done(*ready)
    return [edge for edge in edges if edge.awaited not in free]
