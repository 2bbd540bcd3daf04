"""Admin pages for what is mirrored from git, and for interviews."""

from django.contrib import admin

from decisions_app.models import Document, Draft, Mirror, Requirement
from throughline_site.doors.admin.base import ReadOnlyAdmin, site


@admin.register(Requirement, site=site)
class RequirementAdmin(ReadOnlyAdmin):
    list_display = ("key", "title", "status", "source", "project", "updated_at")
    list_display_links = ("key", "title")
    list_filter = ("project", "status")
    search_fields = ("key", "title", "text", "acceptance")


@admin.register(Document, site=site)
class DocumentAdmin(ReadOnlyAdmin):
    list_display = ("path", "title", "kind", "status", "removed", "project", "updated_at")
    list_filter = ("project", "kind", "removed")
    search_fields = ("path", "title", "text")
    fields = (*list_display, "blob", "record", "text")


@admin.register(Draft, site=site)
class DraftAdmin(ReadOnlyAdmin):
    list_display = ("skill", "project", "started_at", "updated_at")
    list_filter = ("project",)


@admin.register(Mirror, site=site)
class MirrorAdmin(ReadOnlyAdmin):
    list_display = ("project", "branch", "commit", "synced_at")
    fields = (*list_display, "findings")
