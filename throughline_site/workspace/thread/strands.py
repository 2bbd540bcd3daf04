"""What a package leads to: its requirements, the decisions that its design cites, and its verdicts."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

import msgspec
from django.db.models import F, Q, QuerySet

from decisions_app.documents import layout
from decisions_app.documents.requirements import ids_in
from decisions_app.models import Decision, Document
from gates_app.models import Build, Verdict
from packages_app.designs.reading import Reading
from packages_app.models import Package
from throughline_site.core.markdown import clip
from throughline_site.workspace.thread.views import DecisionLink, Evidence, PackageLink

PROSE_FIELDS = ("title", "goal", "acceptance_criteria")
_LONGEST_DECISION = 400


class Designs:
    """The designs of some packages."""

    def __init__(self, project_id: int, keys: Collection[str]) -> None:
        self.project_id = project_id
        rows = Document.of(project_id).filter(kind__in=("tdd", "plan"), record__in=keys).defer("text")
        self._documents = {one.record: one for one in rows.order_by("-removed")}

    def requirements_of(self, package: Package) -> tuple[list[str], bool]:
        """Their ids, and whether that is inferred: a package with no design can only mention them."""
        if document := self._documents.get(package.key):
            return list(document.designed), False
        return mentioned_by(package), True

    def cited_by(self, key: str) -> list[int]:
        document = self._documents.get(key)
        if not (document and document.reading):
            return []
        design = msgspec.msgpack.decode(document.reading, type=Reading).design
        return [self._adrs[number] for number in design.adrs if number in self._adrs] if design else []

    @cached_property
    def _adrs(self) -> dict[int | None, int]:
        rows = Document.of(self.project_id).filter(kind="adr").exclude(record="")
        listed = rows.values_list("removed", "path", "record")
        ours_last = sorted(listed, key=lambda row: (not row[0], layout.folder_of(row[1]).lower() == layout.ADR_FOLDER))
        return {layout.number_of(path): int(record) for _, path, record in ours_last}


def mentioned_by(package: Package) -> list[str]:
    return ids_in("\n".join(getattr(package, name) for name in PROSE_FIELDS))


def package_link(package: Package, *, inferred: bool = False) -> PackageLink:
    return PackageLink(package.key, package.title, package.status, package.verified, package.source or None, inferred)


def decision_links(project_id: int, reasons: dict[int, str]) -> list[DecisionLink]:
    return links_among(decisions_from(project_id, set(reasons)), reasons)


def decisions_from(project_id: int, numbers: set[int]) -> dict[int, Decision]:
    """With whatever has since replaced them."""
    known: dict[int, Decision] = {}
    while numbers:
        rows = {one.number: one for one in Decision.of(project_id).filter(number__in=numbers)}
        known |= rows
        numbers = {one.superseded_by for one in rows.values() if one.superseded_by} - known.keys()
    return known


def links_among(known: dict[int, Decision], reasons: dict[int, str]) -> list[DecisionLink]:
    found: dict[int, DecisionLink] = {}
    while reasons:
        rows = [known[number] for number in sorted(reasons.keys() & known)]
        for one in rows:
            text = clip(one.decision, _LONGEST_DECISION)
            found[one.number] = DecisionLink(
                one.number, one.title, one.status, text, reasons[one.number], one.superseded_by
            )
        reasons = {
            one.superseded_by: f"replaces decision {one.number}"
            for one in rows
            if one.superseded_by and one.superseded_by not in found
        }
    return list(found.values())


def evidence_of(builds: QuerySet[Build] | Iterable[int]) -> dict[int, list[Evidence]]:
    """Each build's last verdict of each gate: on the commit that passed, or else on its head."""
    final = Q(commit=F("build__verified_commit")) | Q(build__verified_commit="", commit=F("build__head"))
    rows = Verdict.objects.filter(final, build__in=builds, step=0)
    columns = ("build", "build__package__key", "gate", "verdict", "commit", "build__run__key", "created_at")
    found: dict[int, dict[str, Evidence]] = defaultdict(dict)
    for build, *values in rows.values_list(*columns):
        evidence = Evidence(*values)
        found[build][evidence.gate] = evidence
    return {build: list(gates.values()) for build, gates in found.items()}
