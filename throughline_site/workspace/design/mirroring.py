"""Makes requirements, packages and decisions say what their files say. A malformed file changes none."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from typing import Any, TypeVar

from django.db import transaction
from django.utils import timezone

from decisions_app.documents import layout
from decisions_app.documents.adrs import Adr
from decisions_app.documents.findings import Finding
from decisions_app.models import Decision, DecisionStatus, Document, Requirement
from decisions_app.revisiting import Rule, read_date, read_rule
from packages_app import graph
from packages_app.designs.tdds import UNBUILT, Design, awaited_by, in_a_cycle, last_of
from packages_app.models import OPEN, Package, Status
from packages_app.services.lifecycle import move
from packages_app.services.planning import free_slug
from throughline_site.core.arguments import CONTROL, MAX_ITEMS, MAX_NAME, MAX_TEXT, MAX_TITLE
from throughline_site.core.callers import Caller
from throughline_site.core.markdown import clip
from throughline_site.core.records import MirroredRecord
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.design.snapshot import Snapshot

M = TypeVar("M", bound=MirroredRecord)

_PACKAGE_STATUS = {"implemented": Status.DONE, "superseded": Status.ABANDONED} | dict.fromkeys(UNBUILT, Status.READY)
_DECISION_STATUS = {
    "proposed": DecisionStatus.PROPOSED,
    "accepted": DecisionStatus.RATIFIED,
    "rejected": DecisionStatus.REJECTED,
    "superseded": DecisionStatus.SUPERSEDED,
    "deprecated": DecisionStatus.SUPERSEDED,
}


def mirror_records(
    caller: Caller, snapshot: Snapshot, documents: Mapping[str, Document], gone: list[Document]
) -> list[Finding]:
    """Gives the faults that only show against the bus."""
    for document in gone:
        _close(caller, document)
    _requirements(caller, snapshot)
    _decisions(caller, snapshot, documents)
    return list(_link(caller, snapshot, _packages(caller, snapshot, documents)))


def _close(caller: Caller, document: Document) -> None:
    """With no file to own it, the record is a plain one, which a person can reopen."""
    why = f"{document.path} was removed"
    if document.kind == "adr":
        if decision := Decision.lookup(caller.project_id, document.record):
            stands = decision.status in (DecisionStatus.PROPOSED, DecisionStatus.RATIFIED)
            closed = {"status": DecisionStatus.REJECTED, "rejection": f"{why}."} if stands else {}
            decision.change(caller, source="", **closed)
    elif package := Package.lookup(caller.project_id, document.record):
        package.change(caller, source="")
        if package.status in OPEN:
            move(caller, package, Status.ABANDONED, OPEN, "Abandoned", why)


def _requirements(caller: Caller, snapshot: Snapshot) -> None:
    stored = {one.key: one for one in Requirement.of(caller.project_id)}
    unsound = {path.lower() for path, reading in snapshot.readings.items() if not reading.is_sound}
    for one in snapshot.library.requirements:
        row = stored.pop(one.id, None)
        status = Requirement.Status.RETIRED if one.retired else Requirement.Status.LIVE
        values = {"title": one.title[:MAX_TITLE], "text": one.text, "acceptance": one.acceptance, "source": one.path}
        if row is None:
            Requirement.add(caller, key=one.id, status=status, **values)
        elif one.path.lower() not in unsound:
            row.change(caller, status=status, **values)
    for row in stored.values():
        if row.source.lower() not in unsound:
            row.change(caller, status=Requirement.Status.REMOVED)


def _record_of(model: type[M], caller: Caller, document: Document, origin: str) -> M | None:
    """The record that it already is, or the plain one that it was promoted from."""
    if document.record:
        return model.lookup(caller.project_id, document.record)
    named = re.fullmatch(rf"{model.KIND} (.+), created .+", origin)
    plain = named and model.lookup(caller.project_id, named[1])
    return plain if plain and not plain.source and plain.origin == origin else None


def _decisions(caller: Caller, snapshot: Snapshot, documents: Mapping[str, Document]) -> None:
    sound = (one for one in snapshot.library.decisions if snapshot.is_sound(one.path))
    adrs = [one for one in sound if one.status in _DECISION_STATUS or documents[one.path].record]
    made: dict[tuple[str, int | None], Decision] = {}
    successors = []
    for adr in adrs:
        texts = {name: clip(getattr(adr, name), MAX_TEXT) for name in ("context", "decision", "consequences")}
        texts |= {"alternatives": clip(adr.alternatives, MAX_TEXT), "title": adr.title[:MAX_TITLE], "rejection": ""}
        decision = _record_of(Decision, caller, documents[adr.path], adr.origin)
        ratified_at = (decision and decision.ratified_at) or (timezone.now() if adr.status == "accepted" else None)
        status = _DECISION_STATUS.get(adr.status, DecisionStatus.PROPOSED)
        values: dict[str, Any] = {**texts, "source": adr.path, "status": status, "ratified_at": ratified_at}
        values["paths_glob"] = [path for path in adr.paths if len(path) <= MAX_TITLE][:MAX_ITEMS]
        values |= _revisiting(adr, decision, ratified_at)
        decision = decision or Decision.add(caller, **values)
        decision.change(caller, **values)
        documents[adr.path].change(caller, record=str(decision.number))
        made.setdefault((layout.folder_of(adr.path), adr.number), decision)
        successors.append((decision, (layout.folder_of(adr.path), adr.superseded_by)))
    onward = {decision.number: made[place].number for decision, place in successors if place in made}
    for decision, _ in successors:
        is_circle = last_of(onward, decision.number) is None
        decision.change(caller, superseded_by=None if is_circle else onward.get(decision.number))


def _revisiting(adr: Adr, decision: Decision | None, ratified_at: datetime | None) -> dict[str, Any]:
    """While the file's rule stays the same, so does the date that a person's reaffirming gave."""
    rule, reaffirmed_at = Rule(), decision and decision.reaffirmed_at
    with suppress(ValueError):  # lint reports it
        rule = read_rule(adr.revisit)
    if decision and reaffirmed_at and decision.revisit_rule == str(rule):
        return {}
    since = reaffirmed_at or ratified_at
    start = timezone.localdate(since) if since else None
    with suppress(ValueError):
        start = start if reaffirmed_at else read_date(adr.dated)
    return {"revisit_rule": str(rule), "revisit_on": rule.due(start)}


def _packages(caller: Caller, snapshot: Snapshot, documents: Mapping[str, Document]) -> dict[str, Package]:
    criteria = {one.id: one.acceptance or one.text for one in snapshot.library.requirements}
    packages, held = {}, _held_back(snapshot)
    for path, design in snapshot.designs.items():
        package = _record_of(Package, caller, documents[path], design.origin)
        if package:
            packages[path] = package
        is_settled = package and package.status not in OPEN and design.is_history and path not in snapshot.fresh
        if is_settled or not snapshot.is_sound(path):
            continue
        met = "\n".join(f"- {id}: {criteria[id]}" for id in design.requirements if id in criteria)
        values = {
            "source": path,
            "title": design.title[:MAX_TITLE],
            "goal": clip(design.approach, MAX_TEXT),
            "acceptance_criteria": clip(f"{met}\n\n{design.verification_plan}".strip(), MAX_TEXT),
            "paths_glob": design.touched_files,
        }
        if package is None:
            key = _free_key(caller, design)
            package = packages[path] = Package.add(caller, key=key, slug=free_slug(caller.project_id, key), **values)
        elif not all(reading.is_sound for reading in snapshot.library.of_kind("prd")):
            del values["acceptance_criteria"]
        package.change(caller, **values)
        documents[path].change(caller, record=package.key)
        to = Status.DRAFT if path in held else _PACKAGE_STATUS[design.status]
        if package.status != to and not (package.status == Status.IN_PROGRESS and to in OPEN):
            afresh = {"verified": False, "holder": "", "claimed_at": None} if to in OPEN else {}
            event = "Held back by its Depends on" if path in held else f"Merged as {design.status}"
            move(caller, package, to, list(Status), event, path, **afresh)
    return packages


def _held_back(snapshot: Snapshot) -> set[str]:
    """Designs that must not be claimed, because what they wait for is missing, malformed or circular."""
    designs = snapshot.library.designs
    usable = {one.number for one in designs if snapshot.is_sound(one.path)} - in_a_cycle(designs) - {None}
    awaited = awaited_by(designs)
    return {one.path for one in designs if not one.is_history and not usable.issuperset(awaited[one.path])}


def _free_key(caller: Caller, design: Design) -> str:
    wanted = design.path.split("/")[-2] if design.number is None else f"TDD-{design.number:04}"
    wanted = re.sub(rf"[{CONTROL}\\\s]+", "-", wanted)[: MAX_NAME - 10]
    keys = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(key for key in keys if not Package.lookup(caller.project_id, key))


def _link(caller: Caller, snapshot: Snapshot, packages: Mapping[str, Package]) -> Iterator[Finding]:
    numbered = [one for one in reversed(snapshot.designs.values()) if one.number is not None and one.path in packages]
    keys = {one.number: packages[one.path].key for one in numbered}
    awaited, held = awaited_by(snapshot.library.designs), _held_back(snapshot)
    mirrored = set(Document.of(caller.project_id).filter(kind="tdd").values_list("record", flat=True))
    for design in reversed(numbered):
        package = packages[design.path]
        # A promoted package keeps waiting for the plain packages that it had.
        wanted = [key for key in package.depends_on if key not in mirrored]
        wanted += [keys[number] for number in awaited[design.path] if number in keys and design.path not in held]
        if snapshot.is_sound(design.path) and set(wanted) != set(package.depends_on):
            try:
                with transaction.atomic():
                    package.change(caller, depends_on=list(dict.fromkeys(wanted)))
                    graph.relink(caller, [package])
            except Invalid as refusal:
                line = design.lines.get("depends on", 1)
                yield Finding(design.path, line, "dependency.cycle", "Its dependencies were not taken.", str(refusal))
