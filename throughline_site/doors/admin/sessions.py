"""Admin pages for the session index."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from sessions_app.facts import moment
from sessions_app.models import Session, Source
from sessions_app.services import get_session_report
from throughline_site.core.callers import EVERY_PROJECT, Caller, Role
from throughline_site.doors.admin.base import ReadOnlyAdmin, site


@admin.register(Session, site=site)
class SessionAdmin(ReadOnlyAdmin):
    list_display = ("title", "provider", "cwd", "branch", "last_activity", "agent_count", "all_agent_context")
    list_filter = ("provider", "model")
    search_fields = ("id", "title", "cwd", "branch")
    fields = ("id", "title", "report")
    ordering = ("-recency",)

    @admin.display(ordering="recency")
    def last_activity(self, session: Session) -> Any:
        return moment(session.ended_at)

    def report(self, session: Session) -> str:
        report = get_session_report(Caller(EVERY_PROJECT, Role.OWNER, "owner", "admin"), session.id)
        return format_html("<pre>{}</pre>", report.markdown)


@admin.register(Source, site=site)
class SourceAdmin(ReadOnlyAdmin):
    """The transcripts that could not be indexed, with the reason."""

    list_display = fields = ("key", "problem")
    search_fields = ("problem",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Source]:
        return Source.objects.exclude(problem="").defer("readers")
