"""An operation as an admin action. Its first argument is the record's id; a page asks for any others."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from throughline_site.core.operations import Operation
from throughline_site.core.refusals import Refusal
from throughline_site.doors.admin.forms import TextField, caller_for


@dataclass
class Action:
    label: str
    operation: Operation[..., Any]
    when: Collection[str] = ()  # the statuses in which a record's page shows it as a button
    when_mirrored: bool = False  # otherwise a record that mirrors a file refuses it

    do_not_call_in_templates = True

    @property
    def name(self) -> str:
        return self.operation.name

    def is_offered_for(self, record: Any) -> bool:
        return record.status in self.when and (self.when_mirrored or not getattr(record, "source", ""))

    def takes(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        has_source = any(field.name == "source" for field in rows.model._meta.fields)
        return rows.filter(source="") if has_source and not self.when_mirrored else rows

    def __call__(self, page: "admin.ModelAdmin[Any]", request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        chosen, rows = rows.count(), self.takes(rows)
        if (mirrored := chosen - rows.count()) and "confirmed" not in request.POST:
            text = f"{self.label} passes over {mirrored} mirrored from git; change the file instead, and merge that."
            page.message_user(request, text, messages.WARNING)
        if not rows:
            return None
        id_name, *others = self.operation.schema["properties"]
        form = forms.Form(request.POST if "confirmed" in request.POST else None)
        form.fields = {name: self._field(name) for name in others if name != "expected_version"}
        if form.fields and not form.is_valid():
            return self._ask(page, request, rows, form)
        arguments = dict(form.cleaned_data) if form.fields else {}
        seen_version = request.POST.get("seen_version")  # sent by the button on a record's page
        if seen_version and "expected_version" in others:
            arguments["expected_version"] = seen_version
        done, refusals = 0, []
        for record in rows:
            id = getattr(record, "public_id", record.pk)
            try:
                self.operation.run(caller_for(request, record.project_id), {id_name: id, **arguments}, from_text=True)
                done += 1
            except Refusal as refusal:
                refusals.append(str(refusal))
        if form.fields and not done:
            form.add_error(None, refusals)
            return self._ask(page, request, rows, form)
        for text in refusals:
            page.message_user(request, text, messages.ERROR)
        if done:
            noun = page.opts.verbose_name if done == 1 else page.opts.verbose_name_plural
            page.message_user(request, f"{self.label}: done for {done} {noun}.", messages.SUCCESS)
        change_page = f"admin:{page.opts.app_label}_{page.opts.model_name}_change"
        return redirect(change_page, rows[0].pk) if seen_version and rows else None

    def _field(self, name: str) -> forms.Field:
        schema, required = self.operation.schema["properties"][name], name in self.operation.schema["required"]
        if "enum" in schema:
            return forms.ChoiceField(choices=[(value, value) for value in schema["enum"]])
        return forms.CharField(required=required) if name.endswith("_id") else TextField(required=required)

    def _ask(self, page: Any, request: HttpRequest, rows: QuerySet[Any], form: forms.Form) -> HttpResponse:
        context = {"title": self.label, "opts": page.opts, "action": self, "rows": rows, "form": form}
        return TemplateResponse(request, "admin/action_form.html", page.admin_site.each_context(request) | context)
