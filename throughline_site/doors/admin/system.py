"""Admin pages for projects, tokens, the journal and jobs."""

from django.contrib import admin

from throughline_site.core.models import Job, JournalEntry, Project, Token
from throughline_site.core.services import revoke_token
from throughline_site.doors.admin.actions import Action
from throughline_site.doors.admin.base import ReadOnlyAdmin, site


@admin.register(Project, site=site)
class ProjectAdmin(ReadOnlyAdmin):
    list_display = fields = ("name", "folders", "created_at")
    search_fields = ("name",)

    def folders(self, project: Project) -> str:
        return ", ".join(checkout.path for checkout in project.checkouts.filter(wired=True))


@admin.register(Token, site=site)
class TokenAdmin(ReadOnlyAdmin):
    list_display = fields = ("name", "person", "role", "project", "created_at", "expires_at", "revoked_at")
    list_filter = ("project", "role")
    operations = (Action("Revoke", revoke_token),)


@admin.register(JournalEntry, site=site)
class JournalAdmin(ReadOnlyAdmin):
    list_display = ("at", "operation", "kind", "subject", "caller", "door", "project")
    list_filter = ("project", "role")
    search_fields = ("=subject", "operation", "session")


@admin.register(Job, site=site)
class JobAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "due_at", "failures", "error")
