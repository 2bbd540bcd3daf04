"""What packages, decisions, discoveries and sections share: a project, a version and journalled changes."""

from collections.abc import Collection
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.utils import timezone
from msgspec import Struct

from throughline_site.core import journal
from throughline_site.core.callers import Caller
from throughline_site.core.models import Project
from throughline_site.core.prepared import Prepared, Slot
from throughline_site.core.refusals import Conflict, NotFound, WrongState

V = TypeVar("V", bound=Struct)


class Record(models.Model):
    KIND: ClassVar[str]
    ID_FIELD: ClassVar[str] = "number"  # what callers know it by
    SEARCHED: ClassVar[tuple[str, ...]]  # the heading, then the fields of the body

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    number = models.PositiveIntegerField(editable=False)
    version = models.PositiveIntegerField(default=1, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="%(class)s_number_in_project")]

    def __str__(self) -> str:
        return f"{self.KIND} {self.public_id}"

    @property
    def public_id(self) -> Any:
        return getattr(self, self.ID_FIELD)

    @classmethod
    def of(cls, project_id: int | Slot) -> models.QuerySet[Self]:
        return cls._default_manager.filter(project=project_id)

    @classmethod
    def lookup(cls, project_id: int, id: str | int) -> Self | None:
        if cls.ID_FIELD == "number" and not (str(id).isdecimal() and len(str(id)) <= 10):
            return None
        found = _by_id(cls).objects(project=project_id, id=int(id) if cls.ID_FIELD == "number" else id)
        return found[0] if found else None

    @classmethod
    def find(cls, caller: Caller, id: str | int, expected_version: int | None = None) -> Self:
        """Sees only the caller's project, so that no operation can forget that filter."""
        if found := cls.lookup(caller.project_id, id):
            found.expect_version(expected_version)
            return found
        raise NotFound(f"There is no {cls.KIND} {id} in this project; list or search to find the right id.")

    @classmethod
    def next_number(cls, project_id: int) -> int:
        last = _last_number(cls).rows(project=project_id)
        return int(last[0][0]) + 1 if last else 1

    @classmethod
    def add(cls, caller: Caller, **values: Any) -> Self:
        now = timezone.now()
        number = cls.next_number(caller.project_id)
        made = cls._default_manager.create(
            project_id=caller.project_id, number=number, created_at=now, updated_at=now, **values
        )
        journal.record(caller, made, cls.KIND, made.public_id, {})
        return made

    def view_as(self, view: type[V], **overrides: Any) -> V:
        """The public form: the columns of the same names, with the id that callers know."""
        values = vars(self) | {"id": self.public_id} | overrides
        return view(*[values[name] for name in view.__struct_fields__])

    def expect_version(self, expected: int | None) -> None:
        if expected not in (None, self.version):
            raise Conflict(
                f"The {self} is at version {self.version}, not {expected}; read it again, then repeat your change."
            )

    def change(self, caller: Caller, **values: Any) -> None:
        """The database picks the winner of a race: the check and the write are one statement."""
        changed = {name: value for name, value in values.items() if getattr(self, name) != value}
        if not changed:
            return
        replaced = {name: getattr(self, name) for name in changed}
        changed |= {"version": self.version + 1, "updated_at": timezone.now()}
        if not type(self)._default_manager.filter(pk=self.pk, version=self.version).update(**changed):
            raise Conflict(f"Someone else has just changed the {self}; read it again, then repeat your change.")
        for name, value in changed.items():
            setattr(self, name, value)
        journal.record(caller, self, self.KIND, self.public_id, replaced)


class StatusRecord(Record):
    status: Any

    class Meta(Record.Meta):
        abstract = True

    def require(self, allowed: Collection[str], purpose: str, way_out: str = "") -> None:
        if self.status not in allowed:
            needed = " or ".join(allowed)
            raise WrongState(f"The {self} is {self.status}; it must be {needed} {purpose}. {way_out}".strip())

    def move(self, caller: Caller, to: str, *, allowed_from: Collection[str], **values: Any) -> None:
        self.require(allowed_from, f"to become {to}")
        self.change(caller, status=to, **values)


class MirroredRecord(StatusRecord):
    """With a `source`, a file on the integration branch owns its text and its status."""

    source = models.TextField(blank=True, default="", editable=False)

    class Meta(StatusRecord.Meta):
        abstract = True

    @classmethod
    def editable(cls, caller: Caller, id: str | int, expected_version: int | None = None) -> Self:
        found = cls.find(caller, id, expected_version)
        found.refuse_if_mirrored()
        return found

    @property
    def origin(self) -> str:
        """How a file names the record that it came from. On another machine the id alone means another record."""
        return f"{self}, created {self.created_at:%Y-%m-%d %H:%M:%S}"

    def refuse_if_mirrored(self) -> None:
        if self.source:
            raise WrongState(f"The {self} mirrors {self.source}; change its text or its status there, and merge that.")


@cache
def _by_id(model: type[Record]) -> Prepared:
    return Prepared(lambda: model.of(Slot("project")).filter(**{model.ID_FIELD: Slot("id")}))


@cache
def _last_number(model: type[Record]) -> Prepared:
    return Prepared(lambda: model.of(Slot("project")).order_by("-number").values_list("number")[:1])
