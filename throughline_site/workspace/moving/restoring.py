"""Reads our own export into a project that has no work of its own yet."""

from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from hashlib import sha256
from typing import Annotated, Any, Literal

import msgspec
from django.db import DataError, IntegrityError, transaction
from django.db import models as db
from msgspec import UNSET, Meta

from decisions_app.models import Mirror
from gates_app.builds import states
from gates_app.builds.halts import Cause, Halt
from gates_app.models import ACTIVE, Run
from packages_app.models import LogEntry, Package
from throughline_site.core import journal
from throughline_site.core.arguments import MAX_NUMBER, Name
from throughline_site.core.callers import Caller
from throughline_site.core.models import Checkout, JournalEntry, Project
from throughline_site.core.records import Record
from throughline_site.core.refusals import Conflict, Refusal
from throughline_site.workspace.models import Sweep
from throughline_site.workspace.moving import archive, writing
from throughline_site.workspace.moving.files import Files, Place, json_lines, opening
from throughline_site.workspace.moving.summary import Notes, Tally
from throughline_site.workspace.moving.writing import BATCH

_TYPES: dict[type, Any] = {
    db.BooleanField: bool,
    db.BigIntegerField: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)],
    db.IntegerField: Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)],
    db.FloatField: float,
    db.DateTimeField: Annotated[datetime, Meta(tz=True)],
    db.DateField: date,
    db.ForeignKey: int,
    db.BinaryField: bytes,
    db.TextField: str,
}
# These become names of files, or are read as lists of text.
_STRICTER = {
    **dict.fromkeys(("package.key", "package.slug", "run.key"), Name),
    **dict.fromkeys(("package.labels", "package.depends_on", "package.paths_glob", "decision.paths_glob"), list[str]),
}

Rows = dict[str, dict[int, tuple[Place, dict[str, Any]]]]  # by type, then by ref


def recognises(files: Files) -> bool:
    return opening(files).removeprefix("{").lstrip().startswith(f'"{archive.MARK}"')


def read(files: Files) -> tuple[Rows, str]:
    """The rows, and a digest of them that does not depend on how the file was saved."""
    lines = json_lines(files)
    place, head = next(lines)
    if head.get(archive.MARK) != archive.VERSION:
        raise place.refusal(f"it is not version {archive.VERSION} of the export", "upgrade Throughline")
    rows: Rows = {type: {} for type in archive.models()}
    digest, end = sha256(_encoded(head, place)), None
    for place, line in lines:
        digest.update(_encoded(line, place))
        if end is not None:
            raise place.refusal("it comes after the line that ends the export")
        end = line.get("end")
        if end is None:
            _read_row(place, line, rows)
    if end != sum(map(len, rows.values())):
        raise place.refusal("lines are missing, or the export was cut short", "export it again")
    return rows, digest.hexdigest()


def _encoded(line: dict[str, Any], place: Place) -> bytes:
    try:
        return msgspec.json.encode(line) + b"\n"
    except (UnicodeError, RecursionError):
        raise place.refusal("it is not valid Unicode, or is nested too deeply") from None


def _read_row(place: Place, line: dict[str, Any], rows: Rows) -> None:
    type, ref = line.get("type"), line.get("ref")
    if not isinstance(type, str) or type not in rows:
        raise place.refusal("its type is not one that this version knows", "upgrade Throughline")
    if not isinstance(ref, int) or ref in rows[type]:
        raise place.refusal("its ref is not a number of its own")
    try:
        checked = msgspec.structs.asdict(msgspec.convert(line.get("fields"), shape_of(type)))
    except msgspec.ValidationError as error:
        raise place.refusal(f"its fields do not fit ({error})", "mend it, or upgrade Throughline") from None
    rows[type][ref] = place, {name: value for name, value in checked.items() if value is not UNSET}


@cache
def shape_of(type: str) -> type[msgspec.Struct]:
    """A field that has a default may be absent, as it is from an export that was made before the field."""
    fields: list[Any] = []
    for field in archive.fields_of(type):
        annotation = _STRICTER.get(f"{type}.{field.name}") or _annotation(field)
        default = UNSET if field.has_default() or field.blank or field.null else msgspec.NODEFAULT
        fields.append((field.name, annotation | None if field.null else annotation, default))
    return msgspec.defstruct(type, fields, kw_only=True, forbid_unknown_fields=True)


def _annotation(field: "db.Field[Any, Any]") -> Any:
    if field.choices:
        return Literal[tuple(value for value, _ in field.flatchoices) + ("",) * field.blank]
    if isinstance(field, db.JSONField):
        return field.default if field.default in (list, dict) else Any
    if isinstance(field, db.CharField):
        return Annotated[str, Meta(max_length=field.max_length)]
    return next(_TYPES[kind] for kind in type(field).__mro__ if kind in _TYPES)


def restore(caller: Caller, rows: Rows, digest: str, notes: Notes) -> dict[str, Tally]:
    history = JournalEntry.objects.filter(project=caller.project_id)
    has_work = history.exclude(kind__in=archive.HISTORY_LEFT_OUT).exclude(operation="sync_documents").exists()
    is_repeat = history.filter(kind=archive.RESTORED, subject=digest).exists()
    if is_repeat or (has_work and _digest_of(archive.lines(caller.project_id)) == digest):
        return {type: Tally(unchanged=len(of_type)) for type, of_type in rows.items() if of_type}
    if has_work:
        raise Conflict(
            "This project has work of its own, and an export is a whole project; "
            "run `throughline init` in another repository or with another THROUGHLINE_HOME, and import it there."
        )
    _forget_the_mirror(caller.project_id)
    made: dict[Any, dict[int, Any]] = {}
    for type, model in archive.models().items():
        made[model] = _create(caller, type, rows[type], made)
        if issubclass(model, Record | LogEntry):
            writing.index(made[model].values())
    try:
        writing.index_packages(caller, made[Package].values())
    except Refusal as refusal:
        first, _ = next(iter(rows["package"].values()))
        raise Place(first.file, "its packages").refusal(str(refusal).partition(";")[0].rstrip(".")) from None
    _settle_runs(caller, made[Run].values(), notes)
    journal.record(caller, Project(pk=caller.project_id), archive.RESTORED, digest, {})
    return {type: Tally(added=len(of_type)) for type, of_type in rows.items() if of_type}


def _digest_of(lines: Iterable[bytes]) -> str:
    digest = sha256()
    for line in lines:
        digest.update(line)
    return digest.hexdigest()


def _forget_the_mirror(project_id: int) -> None:
    """A server may have mirrored the documents since `init`. The next sync brings the export's copies up to date."""
    Mirror.objects.filter(project=project_id).delete()
    Sweep.objects.filter(checkout__project=project_id).delete()
    for model in reversed(archive.models().values()):
        rows = archive.rows_of(model, project_id)
        for row in rows.all() if issubclass(model, Record | LogEntry) else ():
            vars(row).update(dict.fromkeys(getattr(row, "SEARCHED", ["entry"]), ""))
            writing.index([row])  # with no words left, it is never found
        rows.delete()


def _create(caller: Caller, type: str, rows: Any, made: dict[Any, dict[int, Any]]) -> dict[int, Any]:
    model, objects = archive.models()[type], {}
    links = [field for field in archive.fields_of(type) if field.related_model]
    own = {field.attname: caller.project_id for field in model._meta.fields if field.related_model is Project}
    for ref, (place, values) in rows.items():
        for field in (field for field in links if values.get(field.name) is not None):
            if values[field.name] not in made[field.related_model]:
                raise place.refusal(f"its {field.name} is the ref of no {archive.type_of(field.related_model)}")
            values[field.name] = made[field.related_model][values[field.name]]
        objects[ref] = model(**values, **own)
    try:
        with transaction.atomic():
            model._default_manager.bulk_create(objects.values(), BATCH)
    except (IntegrityError, DataError):
        for ref, row in objects.items():  # one at a time, to find the line
            try:
                row.pk = None
                with transaction.atomic():
                    model._default_manager.bulk_create([row])
            except (IntegrityError, DataError) as error:
                raise rows[ref][0].refusal(f"it clashes with another line, or is out of range ({error})") from None
    return objects


def _settle_runs(caller: Caller, runs: Iterable[Run], notes: Notes) -> None:
    """An import starts no command, so a run that was under way comes in halted."""
    if checkout := Checkout.in_use().filter(project=caller.project_id).order_by("pk").first():
        Run.of(caller.project_id).update(root=checkout.path)
    for run in runs:
        if run.state in ACTIVE:
            states.halt(caller, run, Halt(Cause.RUNNER, "It was under way when its project was exported."))
            notes.add("Runs that were under way are halted", run.key)
