"""Looks up the links of commits, also of those that a rebase or a squash has rewritten. No git."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packages_app.models import Package
from throughline_site.core.globs import covers
from throughline_site.workspace.models import Link, LinkedFile
from throughline_site.workspace.thread.facts import Change, Commit, Origin
from throughline_site.workspace.thread.lines import BLANK
from throughline_site.workspace.thread.views import STATED

ENOUGH = 0.6  # the share of a package's lines in a file that a commit must bring, to be that work again
MOST_RECORDS = 400
_CLOCK_SKEW = 300  # seconds by which a forge's clock may lag


class Tie(NamedTuple):
    package: str
    how: str
    inferred: bool
    claim: int | None = None
    build: int | None = None


def pack(digests: set[int]) -> bytes:
    return struct.pack(f"<{len(digests)}I", *sorted(digests))


def _unpack(packed: bytes | memoryview) -> set[int]:
    return set(struct.unpack(f"<{len(packed) // 4}I", packed))


@dataclass
class Attempt:
    """What one package's commits, of one claim or build, left in a file."""

    tie: Tie
    lines: set[int] = field(default_factory=set)
    is_same: bool = False


class Records:
    """The recorded changes of some paths."""

    def __init__(self, project_id: int, paths: Iterable[str]) -> None:
        self._files: dict[str, list[LinkedFile]] = {}
        for path in set(paths):
            rows = LinkedFile.objects.filter(link__project=project_id, path=path).select_related("link")
            self._files[path] = list(rows.order_by("-link__at", "-pk")[:MOST_RECORDS])[::-1]

    def repeated_by(self, commit: Commit, change: Change) -> list[Attempt]:
        """Earlier work that this commit brings again. A line or two in common is not enough."""
        attempts: dict[tuple[str, int | None, int | None], Attempt] = {}
        for row in self._files[change.path]:
            link = row.link
            is_same_file = bool(change.blob) and row.blob == change.blob
            if link.commit == commit.id or link.at.timestamp() > commit.committed_at + 2 + _CLOCK_SKEW * is_same_file:
                continue
            tie = Tie(link.package, "content", True, link.claim_id, link.build_id)
            attempt = attempts.setdefault((link.package, link.claim_id, link.build_id), Attempt(tie))
            added, removed = _unpack(row.added), _unpack(row.removed) - change.added
            for other in attempts.values():  # in a stack, a later package may replace an earlier one's lines
                other.lines -= removed
            attempt.lines |= added
            is_rebased = (link.authored_at, link.subject) == (commit.authored_at, commit.subject)
            has_its_lines = len(added & change.added) >= ENOUGH * len(added) if added else not change.added
            attempt.is_same |= (is_rebased or is_same_file) and has_its_lines
        return [one for one in attempts.values() if one.is_same or _is_brought(one.lines, change)]


def _is_brought(own: set[int], change: Change) -> bool:
    shared = len(own & change.added)
    is_more_than_chance = shared > 2 or shared == len(change.added)
    return is_more_than_chance and shared >= ENOUGH * len(own) and not own.isdisjoint(change.novel)


def ties_of(project_id: int, origins: Sequence[Origin]) -> list[dict[Tie | None, int]]:
    """For each origin, how many of its lines each package has. None has those that are not known."""
    records = Records(project_id, (one.change.path for one in origins))
    own = LinkedFile.objects.filter(
        link__project=project_id,
        link__commit__in=[one.commit.id for one in origins],
        path__in=[one.change.path for one in origins],
    )
    direct = {(row.link.commit, row.path): row.link for row in own.select_related("link")}
    links = Link.objects.filter(project=project_id, commit__in=[one.commit.id for one in origins], how__in=STATED)
    stated = {link.commit: link for link in links}
    found = []
    for origin in origins:
        link = direct.get((origin.commit.id, origin.change.path))
        attempts = [] if link else records.repeated_by(origin.commit, origin.change)
        otherwise = _tie(link) if link else _named(project_id, origin, stated.get(origin.commit.id))
        counts: dict[Tie | None, int] = defaultdict(int)
        for digests in origin.lines or [[BLANK]]:
            tie = _writer(attempts, digests, is_binary=not origin.lines)
            if tie and tie.package in origin.commit.packages:
                tie = tie._replace(how="trailer", inferred=False)
            counts[tie or otherwise] += bool(origin.lines)
        found.append(counts)
    return found


def _tie(link: Link) -> Tie:
    return Tie(link.package, link.how, link.how not in STATED, link.claim_id, link.build_id)


def _writer(attempts: list[Attempt], digests: list[int], *, is_binary: bool) -> Tie | None:
    """A line that two packages both wrote, such as a brace, goes with its neighbours."""
    line, *near = digests
    writers = [one for one in attempts if line == BLANK or line in one.lines]
    scores = [len(one.lines.intersection(near)) for one in writers]
    best = [
        one.tie for one, score in zip(writers, scores, strict=True) if score == max(scores) and (score or is_binary)
    ]
    return best[-1] if len({tie.package for tie in best}) == 1 else None


def _named(project_id: int, origin: Origin, link: Link | None) -> Tie | None:
    """Of several trailers, the one whose package alone declares the file."""
    named = origin.commit.packages
    if len(named) < 2:
        return _tie(link) if link else Tie(named[0], "trailer", False) if named else None
    declared = dict(Package.of(project_id).filter(key__in=named).values_list("key", "paths_glob"))
    possible = [key for key in named if not declared.get(key) or covers(declared[key], origin.change.path)]
    return Tie(possible[0], "trailer", True) if len(possible) == 1 else None
