"""Operations that write what a package is."""

import re
import unicodedata
from collections import Counter
from itertools import count
from typing import Annotated, Any, TypedDict, Unpack

import msgspec
from msgspec import Meta

from packages_app import graph
from packages_app.models import Package, PackageLabel, PackageView, Status
from packages_app.services.lifecycle import CRITERIA_OVER, commit, commit_package, lacks_criteria
from throughline_site.core.arguments import Globs, Labels, Name, NameOrBlank, Names, Number, Text, Title, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import BOTH, HUMANS, operation
from throughline_site.core.prepared import Prepared, Slot
from throughline_site.core.refusals import Conflict, Invalid

MAX_PLAN = 1000
_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.|$)")  # names that no file can have on Windows
_SLUG_LENGTH = 50  # at four bytes a character, still within every file system's 255

_SLUG_TAKEN = Prepared(lambda: Package.of(Slot("project")).filter(slug=Slot("slug")).values_list("id"))

Priority = Annotated[int, Meta(ge=0, le=4, description="0 is first; default 2")]


class Fields(TypedDict, total=False):
    goal: Text | None
    acceptance_criteria: Text | None
    out_of_scope: Text | None
    decisions_made: Text | None
    verification: Text | None
    paths_glob: Globs | None
    depends_on: Names | None
    parent: NameOrBlank | None
    priority: Priority | None
    labels: Labels | None


PlannedPackage: Any = msgspec.defstruct(
    "PlannedPackage",
    [
        ("id", Name),
        ("title", Title),
        *((name, annotation, None) for name, annotation in Fields.__annotations__.items()),
    ],
    forbid_unknown_fields=True,
)


class Planned(msgspec.Struct):
    id: str
    status: Status
    title: str


class Plan(msgspec.Struct):
    results: list[Planned]


@operation(by=Role.AGENT, tool_for=BOTH, route="POST packages", command="package create")
def create_package(caller: Caller, id: Name, title: Title, **fields: Unpack[Fields]) -> PackageView:
    """Draft a package of work. It can be claimed once a human commits it."""
    package = _draft(caller, id, title, fields)
    if package.depends_on or package.parent:
        graph.relink(caller, [package])
    return package.view()


@operation(by=Role.AGENT, command="add", form=True)
def add_package(caller: Caller, title: Title, id: Name | None = None, **fields: Unpack[Fields]) -> PackageView:
    """Draft a package from just a title. Without --id it is numbered."""
    numbered = (f"PKG-{number}" for number in count(Package.next_number(caller.project_id)))
    free = id or next(key for key in numbered if not Package.lookup(caller.project_id, key))
    return create_package(caller, free, title, **fields)


# Not an option of `add`: clients let agents run that unasked, and ask the person about this.
@operation(by=Role.HUMAN, command="queue")
def queue_package(caller: Caller, title: Title, id: Name | None = None, **fields: Unpack[Fields]) -> PackageView:
    """Add a package and commit it, so that an agent can claim it at once."""
    if lacks_criteria(fields.get("acceptance_criteria")):
        raise Invalid(
            f"A ready package needs more than {CRITERIA_OVER} characters of acceptance criteria; "
            "give --acceptance-criteria, or draft it with `throughline add`."
        )
    return commit_package(caller, add_package(caller, title, id, **fields).id)


@operation(by=Role.AGENT, tool_for=HUMANS, route="POST plans", command="plan")
def create_plan(
    caller: Caller, packages: Annotated[list[PlannedPackage], Meta(min_length=1, max_length=MAX_PLAN)]
) -> Plan:
    """Draft a whole plan, all or nothing. Its packages may depend on each other in any order."""
    for id, times in Counter(planned.id for planned in packages).most_common(1):
        if times > 1:
            raise Invalid(f"The id {id} is in this plan {times} times; give each package its own.")
    made = []
    for planned in packages:
        fields: Any = msgspec.structs.asdict(planned)
        made.append(_draft(caller, fields.pop("id"), fields.pop("title"), fields))
    graph.relink(caller, made)
    return _as_plan(made)


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST plans/commit", command="commit")
def commit_plan(caller: Caller, ids: Annotated[list[Name], Meta(min_length=1, max_length=MAX_PLAN)]) -> Plan:
    """Commit several drafts, all or nothing."""
    packages = [Package.find(caller, id) for id in dict.fromkeys(ids)]
    for package in packages:
        commit(caller, package)
    return _as_plan(packages)


@operation(by=Role.HUMAN, tool_for=HUMANS, route="PATCH packages/{id}", command="package edit", form=True)
def update_package(
    caller: Caller,
    id: Name,
    title: Title | None = None,
    expected_version: Number | None = None,
    **fields: Unpack[Fields],
) -> PackageView:
    """Edit a draft. An absent field stays as it is; "" or [] clears it."""
    package = Package.editable(caller, id, expected_version)
    package.require([Status.DRAFT], "to be edited", "A ready package can be returned to draft first.")
    _edit(caller, package, _stored(title=title, **fields))
    return package.view()


@operation(by=Role.HUMAN, tool_for=HUMANS, route="POST packages/{id}/triage", command="package triage", form=True)
def triage_package(
    caller: Caller,
    id: Name,
    priority: Priority | None = None,
    labels: Labels | None = None,
    expected_version: Number | None = None,
) -> PackageView:
    """Set the priority or the labels of a package in any status."""
    package = Package.find(caller, id, expected_version)
    _edit(caller, package, _stored(priority=priority, labels=labels))
    return package.view()


def _stored(**fields: Any) -> dict[str, Any]:
    return {
        name: list(dict.fromkeys(value)) if isinstance(value, list) else value
        for name, value in given(**fields).items()
    }


def _draft(caller: Caller, id: str, title: str, fields: Fields) -> Package:
    if Package.lookup(caller.project_id, id):
        raise Conflict(f"There is already a package {id}; choose another id, or edit that one.")
    package = Package.add(caller, key=id, slug=free_slug(caller.project_id, id), title=title, **_stored(**fields))
    _index_labels(package)
    return package


def _edit(caller: Caller, package: Package, values: dict[str, Any]) -> None:
    package.change(caller, **values)
    if "labels" in values:
        package.label_index.all().delete()
        _index_labels(package)
    if "depends_on" in values or "parent" in values:
        graph.relink(caller, [package])


def _index_labels(package: Package) -> None:
    PackageLabel.objects.bulk_create(PackageLabel(package=package, name=name) for name in package.labels)


def free_slug(project_id: int, id: str) -> str:
    """A file name that no other package has, even where the file system ignores case and accents' encoding."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", id).casefold())
    slug = re.sub(r"[^\w.-]+", "-", folded)[:_SLUG_LENGTH].strip(".-")
    if slug and not _DEVICE.match(slug) and not _SLUG_TAKEN.rows(project=project_id, slug=slug):
        return slug
    return f"{Package.next_number(project_id)}~{slug}"


def _as_plan(packages: list[Package]) -> Plan:
    return Plan([Planned(package.key, Status(package.status), package.title) for package in packages])
