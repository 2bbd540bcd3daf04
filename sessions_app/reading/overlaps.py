"""An overlap is two agents of one session trying to change the same part of a file at the same time."""

from collections import defaultdict

from sessions_app.facts import Edit, Overlap
from sessions_app.reading.tracker import Tracker

WITHIN_SECONDS = 30


def find_overlaps(trackers: list[Tracker]) -> list[Overlap]:
    by_path: dict[str, list[tuple[str, Edit]]] = defaultdict(list)
    for tracker in trackers:
        for made in tracker.edits.values():
            for edit in made:
                by_path[edit.path].append((tracker.agent.id, edit))
    found = (_overlap(path, edits) for path, edits in by_path.items() if edits[0][0] != edits[-1][0])
    return sorted(filter(None, found), key=lambda overlap: (overlap.at, overlap.path))


def _overlap(path: str, edits: list[tuple[str, Edit]]) -> Overlap | None:
    edits.sort(key=lambda item: item[1].at)
    agents: set[str] = set()
    at = 0.0
    for place, (agent, edit) in enumerate(edits):
        for earlier in range(place - 1, -1, -1):
            other_agent, other = edits[earlier]
            if edit.at - other.at > WITHIN_SECONDS:
                break
            if other_agent != agent and _meet(edit, other):
                agents, at = agents | {agent, other_agent}, edit.at
    return Overlap(path, sorted(agents), at) if agents else None


def _meet(one: Edit, other: Edit) -> bool:
    return one.anchors is None or other.anchors is None or not set(one.anchors).isdisjoint(other.anchors)
