"""The admin site, and what its pages share."""

from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.paginator import Paginator
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from throughline_site.core.callers import Role
from throughline_site.core.models import JournalEntry
from throughline_site.doors.admin.actions import Action
from throughline_site.doors.admin.forms import LinesField, RecordForm, TextField
from throughline_site.doors.browsers import locked, log_out, role_of

HISTORY_PAGE = 50


class Site(admin.AdminSite):
    site_header = site_title = "Throughline"
    index_title = "Everything on the bus"

    def has_permission(self, request: HttpRequest) -> bool:
        return super().has_permission(request) and role_of(request) is Role.OWNER

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return redirect("admin:index") if self.has_permission(request) else locked(request)

    def logout(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        return log_out(request)


site = Site()


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    operations: ClassVar[tuple[Action, ...]] = ()
    show_full_result_count = False
    list_per_page = 50

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return {action.name: (action, action.name, action.label) for action in self.operations}


class RecordAdmin(ReadOnlyAdmin):
    """Its form calls the operations while it validates, so that a refusal shows beside what was typed."""

    form: type[RecordForm]
    change_form_template = "admin/record_form.html"
    list_select_related: ClassVar[tuple[str, ...]] = ("project",)
    ordering = ("-pk",)
    formfield_overrides = {models.TextField: {"form_class": TextField}, models.JSONField: {"form_class": LinesField}}

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.form.SHOWN, "expected_version"] if obj else ["project", *self.form.TO_ADD]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        if obj is None:
            return []
        # A posted field stays editable even if the record has moved on since, or its text would be lost.
        editable = {*self.form.editable(obj), *(name for name in self.form.TO_EDIT if name in request.POST)}
        return [name for name in self.form.SHOWN if name not in editable]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **options)
        form.request = request  # on a subclass made for this request
        return form

    def get_inlines(self, request: HttpRequest, obj: Any) -> Any:
        return self.inlines if obj else ()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        context = getattr(response, "context_data", None) or {}
        if form := context.get("action_form"):
            useless = {action.name for action in self.operations if not action.takes(context["cl"].queryset).exists()}
            form.fields["action"].choices = [one for one in form.fields["action"].choices if one[0] not in useless]
        return response

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **options: Any) -> Any:
        record = context["original"]
        context["record_actions"] = [action for action in self.operations if record and action.is_offered_for(record)]
        return super().render_change_form(request, context, *args, **options)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        return form.instance

    def _already_done(self, *args: Any) -> Any:
        """The operation has saved the record, and the journal is its history."""

    save_model = save_related = construct_change_message = log_addition = log_change = _already_done  # type: ignore[assignment]

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if (record := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        entries = JournalEntry.objects.filter(project=record.project_id, kind=record.KIND, subject=record.public_id)
        page = Paginator(entries.order_by("-id"), HISTORY_PAGE).get_page(request.GET.get("p"))
        context = {"title": f"History of {record}", "opts": self.opts, "object": record, "page": page}
        context["module_name"] = str(self.opts.verbose_name_plural).capitalize()
        return TemplateResponse(request, "admin/record_history.html", self.admin_site.each_context(request) | context)
