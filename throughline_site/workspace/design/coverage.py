"""Which designs cover each requirement, and whether it has changed since."""

from collections import defaultdict

import msgspec

from decisions_app.models import Document, Requirement
from packages_app.models import Package
from throughline_site.workspace.design.snapshot import digest


class Cover(msgspec.Struct):
    document: int
    path: str
    title: str
    status: str  # the document's
    package: str
    package_status: str
    verified: bool
    changed: bool  # the requirement, since this was designed


class Covered(msgspec.Struct):
    id: str
    title: str
    status: str  # live: uncovered, designed or implemented; otherwise retired or removed
    changed: bool  # since every design that stands
    designs: list[Cover]


class Coverage:
    def __init__(self, project_id: int) -> None:
        documents = Document.of(project_id).filter(kind__in=("tdd", "plan"), removed=False).defer("text", "reading")
        packages = Package.of(project_id).filter(key__in=documents.values("record"))
        self._packages = {row[0]: row[1:] for row in packages.values_list("key", "status", "verified")}
        self._citing: dict[str, list[Document]] = defaultdict(list)
        for document in documents.order_by("path"):
            for id in document.designed:
                self._citing[id].append(document)

    def of(self, requirement: Requirement) -> Covered:
        now = digest(requirement.title, requirement.text, requirement.acceptance)
        designs = []
        for one in self._citing[requirement.key]:
            status, verified = self._packages.get(one.record, ("", False))
            changed = one.designed[requirement.key] not in ("", now)
            designs.append(Cover(one.number, one.path, one.title, one.status, one.record, status, verified, changed))
        standing = [one for one in designs if one.status != "superseded"]
        is_built = all(one.status == "implemented" for one in standing)
        is_live = requirement.status == Requirement.Status.LIVE
        status = (
            requirement.status
            if not is_live
            else "uncovered"
            if not standing
            else "implemented"
            if is_built
            else "designed"
        )
        changed = is_live and bool(standing) and all(one.changed for one in standing)
        return Covered(requirement.key, requirement.title, status, changed, designs)
