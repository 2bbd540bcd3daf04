"""Our own export. Each model is either here or left out for a reason; its fields are read from the model."""

from collections.abc import Generator
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

import msgspec
from django.apps import apps
from django.db.models import Field, Model, QuerySet

from throughline_site.core.databases import one_moment
from throughline_site.core.models import JournalEntry, Project
from throughline_site.workspace.moving.writing import BATCH

NAME, MARK, VERSION = "Throughline export", "throughline_export", 1
RESTORED = "import"  # the kind of the journal entry that says which export a project came from

EXPORTED = {
    "package": "packages_app.Package",
    "log": "packages_app.LogEntry",
    "claim": "packages_app.Claim",
    "discovery": "packages_app.Discovery",
    "section": "packages_app.Section",
    "decision": "decisions_app.Decision",
    "requirement": "decisions_app.Requirement",
    "document": "decisions_app.Document",
    "draft": "decisions_app.Draft",
    "run": "gates_app.Run",
    "build": "gates_app.Build",
    "verdict": "gates_app.Verdict",
    "learning": "gates_app.Learning",
    "link": "workspace.Link",
    "linked_file": "workspace.LinkedFile",
    "work": "workspace.Work",
    "imported": "workspace.Imported",
    "history": "core.JournalEntry",
}
LEFT_OUT = {
    "secrets and consent": ("core.Token", "core.LoginLink", "core.Device", "gates_app.Approval"),
    "people": ("core.Membership", "core.Invitation", "core.PasswordTry"),
    "this home's own": ("core.Project", "core.Checkout", "core.Job", "workspace.Dismissal", "workspace.Notice"),
    "this team's own": ("core.Machine", "core.Bulletin", "core.Period", "core.Errand"),
    "rebuilt": (
        "packages_app.Wait",
        "packages_app.PackageLabel",
        "decisions_app.Mirror",
        "workspace.Sweep",
        "sessions_app",
    ),
}
FIELDS_LEFT_OUT = {
    "package": ("waiting",),
    "claim": ("machine",),
    "document": ("reading",),
    "run": ("machine", "root", "pid", "processes", "heartbeat_at"),
    "build": ("log_tail", "session_at_work"),
}
HISTORY_LEFT_OUT = ("token", "member", "invitation", "approval", RESTORED)


@cache
def models() -> dict[str, type[Model]]:
    """By the type that the export calls them, each after those that it points to."""
    by_type = {type: apps.get_model(label) for type, label in EXPORTED.items()}
    types = {model: type for type, model in by_type.items()}
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(by_type, ()))
    for type in by_type:
        order.add(type, *(types[field.related_model] for field in fields_of(type) if field.related_model))
    return {type: by_type[type] for type in order.static_order()}


def type_of(model: Any) -> str:
    return next(type for type, one in models().items() if one is model)


def fields_of(type: str) -> list["Field[Any, Any]"]:
    return [
        field
        for field in apps.get_model(EXPORTED[type])._meta.fields
        if not field.auto_created
        and field.related_model is not Project
        and field.name not in FIELDS_LEFT_OUT.get(type, ())
    ]


def _path_to_project(model: Any) -> str:
    links = {field.related_model: field.name for field in model._meta.fields if field.related_model and not field.null}
    return str(links.get(Project) or next(f"{name}__{_path_to_project(other)}" for other, name in links.items()))


def rows_of(model: type[Model], project_id: int) -> QuerySet[Any]:
    rows = model._default_manager.filter(**{_path_to_project(model): project_id}).order_by("pk")
    return rows.exclude(kind__in=HISTORY_LEFT_OUT) if model is JournalEntry else rows


def lines(project_id: int) -> Generator[bytes, None, None]:
    """Rows are numbered from 1 in each type, so nothing depends on the database's own keys."""
    encode = msgspec.json.Encoder().encode
    yield encode({MARK: VERSION}) + b"\n"
    refs: dict[Any, dict[int, int]] = {}
    with one_moment():
        for type, model in models().items():
            fields, own = fields_of(type), refs.setdefault(model, {})
            names = [field.name for field in fields]
            links = {field.name: refs[field.related_model] for field in fields if field.related_model}
            for ref, (pk, *row) in enumerate(rows_of(model, project_id).values_list("pk", *names).iterator(BATCH), 1):
                own[pk] = ref
                values = dict(zip(names, row, strict=True))
                values |= {name: targets.get(values[name]) for name, targets in links.items()}
                yield encode({"type": type, "ref": ref, "fields": values}) + b"\n"
    yield encode({"end": sum(map(len, refs.values()))}) + b"\n"
