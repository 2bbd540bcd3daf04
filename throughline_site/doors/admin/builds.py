"""Admin pages for runs and what they record. Nobody can write a verdict here."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from gates_app.models import Approval, Build, Learning, Run, Verdict
from gates_app.services.runs import cancel_build, pause_build
from gates_app.services.starting import resume_build
from throughline_site.core.refusals import Refusal
from throughline_site.doors.admin.actions import Action
from throughline_site.doors.admin.base import ReadOnlyAdmin, site
from throughline_site.doors.admin.forms import caller_for


class BuildAction(Action):
    """Takes a run by its id, or all the chosen packages of a project at once, and asks for nothing more."""

    def __call__(self, page: "admin.ModelAdmin[Any]", request: HttpRequest, rows: QuerySet[Any]) -> None:
        calls: list[tuple[int, dict[str, Any]]] = [(row.project_id, {"id": row.key}) for row in rows]
        if rows.model is not Run:
            projects = sorted({row.project_id for row in rows})
            calls = [(one, {"ids": [row.key for row in rows if row.project_id == one]}) for one in projects]
        for project, arguments in calls:
            try:
                run = self.operation.run(caller_for(request, project), arguments)
                page.message_user(request, f"Run {run.id} is {run.state}.", messages.SUCCESS)
            except Refusal as refusal:
                page.message_user(request, str(refusal), messages.ERROR)


@admin.register(Run, site=site)
class RunAdmin(ReadOnlyAdmin):
    list_display = ("key", "state", "mode", "halt_cause", "started_by", "project", "created_at")
    list_filter = ("project", "state")
    search_fields = ("key", "halt_detail")
    operations = (
        BuildAction("Pause", pause_build),
        BuildAction("Resume", resume_build),
        BuildAction("Cancel", cancel_build),
    )


@admin.register(Build, site=site)
class BuildAdmin(ReadOnlyAdmin):
    list_display = ("package", "run", "status", "stage", "branch", "tokens")
    list_filter = ("run__project", "status")
    search_fields = ("package__key", "branch")
    ordering = ("-pk",)


@admin.register(Verdict, site=site)
class VerdictAdmin(ReadOnlyAdmin):
    list_display = ("gate", "verdict", "build", "commit", "tokens", "created_at")
    list_filter = ("build__run__project", "gate", "verdict")
    list_select_related = ("build__package",)
    search_fields = ("^commit", "build__package__key")
    ordering = ("-pk",)


@admin.register(Learning, site=site)
class LearningAdmin(ReadOnlyAdmin):
    list_display = ("tag", "status", "run")
    list_filter = ("run__project", "status")


@admin.register(Approval, site=site)
class ApprovalAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "approved_by", "unconfined", "project", "created_at")
    list_filter = ("project",)
