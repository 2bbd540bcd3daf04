"""Forms that hand what was typed to an operation."""

from typing import Any, ClassVar

from django import forms
from django.db import transaction
from django.http import HttpRequest

from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Project
from throughline_site.core.refusals import Refusal


def caller_for(request: HttpRequest, project_id: int) -> Caller:
    return Caller(project_id, Role.OWNER, request.user.get_username(), "admin")


class TextField(forms.CharField):
    """Browsers send every line end as CRLF, which would make each save look like an edit."""

    def __init__(self, rows: int = 4, **options: Any) -> None:
        options |= {"strip": False, "widget": forms.Textarea({"rows": rows, "class": "vLargeTextField"})}
        super().__init__(**options)

    def to_python(self, value: Any) -> Any:
        return str(value or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.to_python(self.prepare_value(initial)) != self.to_python(data))


class LinesField(TextField):
    def __init__(self, **options: Any) -> None:
        super().__init__(rows=2, label=options.get("label"), required=False, help_text="One on each line.")

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in str(value or "").splitlines() if line.strip()]


class RecordForm(forms.ModelForm):  # type: ignore[type-arg]
    SHOWN: ClassVar[tuple[str, ...]]
    TO_ADD: ClassVar[tuple[str, ...]]
    TO_EDIT: ClassVar[tuple[str, ...]]

    request: HttpRequest
    expected_version = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.initial["expected_version"] = self.instance.version
        if "\n" in getattr(self.instance, "title", "") and "title" in self.fields:  # an input would drop it
            self.fields["title"] = TextField(rows=2)
        if "project" in self.fields and Project.objects.count() == 1:
            self.initial["project"] = Project.objects.get().pk

    @classmethod
    def editable(cls, record: Any) -> tuple[str, ...]:
        return cls.TO_EDIT

    def add(self, caller: Caller, values: dict[str, Any]) -> str | int:
        """Make the record, and give its id."""
        raise TypeError(f"{type(self).__name__} cannot add")

    def edit(self, caller: Caller, changed: dict[str, Any], version: int | None) -> None:
        raise TypeError(f"{type(self).__name__} cannot edit")

    def _post_clean(self) -> None:
        if self.errors:
            return
        record, values = self.instance, dict(self.cleaned_data)
        version = values.pop("expected_version")
        caller = caller_for(self.request, record.project_id if record.pk else values.pop("project").pk)
        try:
            with transaction.atomic():
                if record.pk:
                    self.edit(caller, {name: values[name] for name in self.changed_data if name in values}, version)
                self.instance = type(record).find(caller, record.public_id if record.pk else self.add(caller, values))
        except Refusal as refusal:
            self.add_error(None, str(refusal))
