"""Freezes what the agents of a run are told, so that nothing written during the run can change it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from decisions_app.documents import layout
from decisions_app.documents.outline import Outline, Unreadable, decode, read_outline
from decisions_app.models import Decision, DecisionStatus
from packages_app.designs.notes import read_learnings
from packages_app.designs.tdd_rules import SEQUENCING
from packages_app.models import Package, Status
from throughline_site.core import branches
from throughline_site.core.globs import Index, meet
from throughline_site.core.markdown import clip
from throughline_site.core.models import JournalEntry
from throughline_site.core.refusals import Invalid

DECISION_LENGTH = 1500
WHOLE = "Build the whole package."


def brief(root: Path, integration: branches.Integration, packages: Sequence[Package]) -> list[dict[str, Any]]:
    """The fields of a `Briefing` for each package."""
    texts = _texts(root, integration, packages)
    learnings = list(read_learnings(read_outline(texts[layout.LEARNINGS])))
    binding = list(Decision.of(packages[0].project_id).filter(status=DecisionStatus.RATIFIED).order_by("number"))
    governed = Index([one.paths_glob for one in binding])
    briefings = []
    for package in packages:
        design, files = texts.get(package.source, ""), package.paths_glob
        outline = read_outline(design)
        notes = {"Out of scope": package.out_of_scope, "Decisions made": as_committed(package, "decisions_made")}
        briefings.append(
            {
                "package_id": package.key,
                "title": package.title,
                "goal": package.goal,
                "criteria": package.acceptance_criteria,
                "design_text": design or "\n\n".join(f"{name}:\n{text}" for name, text in notes.items() if text),
                "verification_plan": _verification_plan(package, design),
                "steps": steps_in(outline) or [WHOLE],
                "files": files,
                "decisions": [
                    clip(f"{one.source or f'Decision {one.number}'}: {one.title}. {one.decision}", DECISION_LENGTH)
                    for one in (binding[number] for number in governed.meeting(files))
                ],
                "learnings": [f"{one.id}: {one.summary}" for one in learnings if meet(one.files, files)],
                "norms": "\n".join(f"- {norm}" for norm in integration.settings.norms),
            }
        )
    return briefings


def verification_plans(root: Path, integration: branches.Integration, packages: Sequence[Package]) -> dict[str, str]:
    texts = _texts(root, integration, packages)
    return {one.key: _verification_plan(one, texts.get(one.source, "")) for one in packages}


def _verification_plan(package: Package, design: str) -> str:
    return read_outline(design).text_of("Verification plan") if design else as_committed(package, "verification")


def steps_in(outline: Outline) -> list[str]:
    section = outline.section(*SEQUENCING)
    if section is None:
        return []
    starts = {number for number, text in section.prose if re.match(r"[0-9]+\.\s", text)}
    steps: list[str] = []
    for number, text in section.lines:
        if number in starts:
            steps.append(text.split(maxsplit=1)[-1])
        elif steps:
            steps[-1] += f"\n{text}"
    return [step.strip() for step in steps]


def as_committed(package: Package, field: str) -> str:
    """An agent may edit it afterwards, but a plan's commands run only as a human committed them."""
    changes = JournalEntry.objects.filter(project=package.project_id, kind=Package.KIND, subject=package.key)
    value = getattr(package, field)
    for replaced in changes.order_by("-id").values_list("replaced", flat=True):
        if replaced.get("status") == Status.DRAFT:
            break
        value = replaced.get(field, value)
    return str(value)


def _texts(root: Path, integration: branches.Integration, packages: Sequence[Package]) -> dict[str, str]:
    """The learnings and each package's design, by path."""
    designs = [package.source for package in packages if package.source]
    paths = [layout.LEARNINGS, *designs]
    blobs = branches.read_blobs(root, (f"{integration.commit}:{path}" for path in paths))
    texts = {path: _text(path, blob) for path, blob in zip(paths, blobs, strict=True)}
    if absent := next((path for path in designs if not texts[path]), None):
        raise Invalid(f"{absent} is not on {integration.branch}; run `throughline sync`.")
    return texts


def _text(path: str, content: bytes | None) -> str:
    try:
        return decode(content or b"")
    except Unreadable as fault:
        if path == layout.LEARNINGS:  # they advise, and never block
            return ""
        raise Invalid(f"{path} cannot be read, since {fault}; mend it and merge that.") from None
