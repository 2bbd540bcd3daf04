"""Which operation each form of the bus calls."""

from typing import Any

from django import forms

from decisions_app.models import DecisionStatus
from decisions_app.services.decisions import propose_decision, update_decision
from packages_app.models import Status
from packages_app.services.discoveries import record_discovery
from packages_app.services.log import append_log, update_package_field
from packages_app.services.planning import add_package, triage_package, update_package
from packages_app.services.sections import patch_state
from throughline_site.core.callers import Caller
from throughline_site.doors.admin.forms import RecordForm, TextField

_TRIAGE, _NOTES = ("priority", "labels"), ("decisions_made", "verification")
_PLAN = ("goal", "acceptance_criteria", "out_of_scope", "paths_glob", "depends_on", "parent")


class PackageForm(RecordForm):
    TO_ADD = ("key", "title", *_PLAN, *_TRIAGE, *_NOTES)
    TO_EDIT = ("title", *_PLAN, *_TRIAGE, *_NOTES, "add_to_log")
    SHOWN = ("project", "standing", "holder", "source", *TO_EDIT)

    add_to_log = TextField(rows=2, required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if key := self.fields.get("key"):
            key.required, key.help_text = False, "Leave it empty to have it numbered."

    @classmethod
    def editable(cls, record: Any) -> tuple[str, ...]:
        return cls.TO_EDIT if record.status == Status.DRAFT and not record.source else (*_TRIAGE, *_NOTES, "add_to_log")

    def add(self, caller: Caller, values: dict[str, Any]) -> str:
        del values["add_to_log"]
        return add_package(caller, id=values.pop("key") or None, **values).id

    def edit(self, caller: Caller, changed: dict[str, Any], version: int | None) -> None:
        id, note = self.instance.key, changed.pop("add_to_log", "")
        if changed.keys() - {*_TRIAGE, *_NOTES}:
            update_package(caller, id, expected_version=version, **changed)
        else:
            if triage := {name: changed.pop(name) for name in _TRIAGE if name in changed}:
                version = triage_package(caller, id, expected_version=version, **triage).version
            for field, value in changed.items():
                arguments = {"id": id, "field": field, "value": value, "expected_version": version}
                version = update_package_field.run(caller, arguments).version
        if note.strip():
            append_log(caller, id, note)


class DecisionForm(RecordForm):
    TO_ADD = TO_EDIT = ("title", "context", "decision", "alternatives", "consequences", "paths_glob", "revisit_rule")
    SHOWN = (
        "project",
        "status",
        "source",
        *TO_EDIT,
        "revisit_on",
        "ratified_at",
        "reaffirmed_at",
        "superseded_by",
        "rejection",
    )

    @classmethod
    def editable(cls, record: Any) -> tuple[str, ...]:
        return cls.TO_EDIT if record.status == DecisionStatus.PROPOSED and not record.source else ()

    def add(self, caller: Caller, values: dict[str, Any]) -> int:
        return propose_decision(caller, revisit_on=values.pop("revisit_rule"), **values).id

    def edit(self, caller: Caller, changed: dict[str, Any], version: int | None) -> None:
        if changed:
            revisit = changed.pop("revisit_rule", None)
            update_decision(caller, self.instance.number, expected_version=version, revisit_on=revisit, **changed)


class DiscoveryForm(RecordForm):
    TO_ADD = ("kind", "title", "body", "about")
    TO_EDIT = ()
    SHOWN = (
        "project",
        "status",
        "kind",
        "title",
        "body",
        "package",
        "resolution",
        "absorbed_into_kind",
        "absorbed_into_id",
    )

    about = forms.CharField(required=False, label="Package id")

    def add(self, caller: Caller, values: dict[str, Any]) -> int:
        return record_discovery(caller, package_id=values.pop("about"), **values).id


class SectionForm(RecordForm):
    TO_ADD = ("name", "content")
    TO_EDIT = ("content",)
    SHOWN = ("project", "name", "content")

    def add(self, caller: Caller, values: dict[str, Any]) -> str:
        return patch_state(caller, values["name"], values["content"], expected_version=0).name

    def edit(self, caller: Caller, changed: dict[str, Any], version: int | None) -> None:
        if changed:
            patch_state(caller, self.instance.name, changed["content"], version)
