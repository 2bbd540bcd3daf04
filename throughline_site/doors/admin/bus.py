"""Admin pages for packages, decisions, discoveries and sections."""

from typing import Any

from django.contrib import admin
from django.forms.models import BaseInlineFormSet
from django.http import HttpRequest

from decisions_app.models import Decision, DecisionStatus
from decisions_app.services import decisions
from gates_app.services.starting import start_build
from packages_app.models import CLOSED, OPEN, Discovery, DiscoveryStatus, LogEntry, Package, Section, Status
from packages_app.services import discoveries, lifecycle
from throughline_site.doors.admin.actions import Action
from throughline_site.doors.admin.base import ReadOnlyAdmin, RecordAdmin, site
from throughline_site.doors.admin.builds import BuildAction
from throughline_site.doors.admin.bus_forms import DecisionForm, DiscoveryForm, PackageForm, SectionForm

INLINE_ROWS = 30


class LatestRows(BaseInlineFormSet):  # type: ignore[type-arg]
    """Only shown. Rows arrive while the page is open, so what it posts about them is ignored."""

    def __init__(self, data: Any = None, files: Any = None, **options: Any) -> None:
        super().__init__(None, None, **options)
        self._latest = self.queryset.order_by("-pk")[:INLINE_ROWS]  # type: ignore[union-attr]

    def get_queryset(self) -> Any:
        return self._latest

    def is_valid(self) -> bool:
        return True


class ReadOnlyInline(admin.TabularInline):  # type: ignore[type-arg]
    formset = LatestRows
    can_delete = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class LogInline(ReadOnlyInline):
    model = LogEntry
    fields = ("timestamp", "actor", "entry")
    verbose_name_plural = f"Log (the last {INLINE_ROWS} lines, newest first)"


class DiscoveryInline(ReadOnlyInline):
    model = Discovery
    fields = ("kind", "status", "title")
    show_change_link = True


class LabelFilter(admin.AllValuesFieldListFilter):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.title = "label"


@admin.register(Package, site=site)
class PackageAdmin(RecordAdmin):
    form = PackageForm
    inlines = (DiscoveryInline, LogInline)
    list_display = ("key", "title", "standing", "priority", "holder", "source", "project", "updated_at")
    list_display_links = ("key", "title")
    list_filter = ("project", "status", "priority", ("label_index__name", LabelFilter))
    search_fields = ("key", "title", "goal", "acceptance_criteria")
    operations = (
        Action("Commit", lifecycle.commit_package, [Status.DRAFT]),
        BuildAction("Build", start_build, ["ready"], when_mirrored=True),
        Action("Return to draft", lifecycle.redraft_package, [Status.READY]),
        Action("Release", lifecycle.release_package, [Status.IN_PROGRESS], when_mirrored=True),
        Action("Abandon", lifecycle.abandon_package, OPEN),
        Action("Reopen", lifecycle.reopen_package, CLOSED),
    )

    @admin.display(description="status", ordering="status")
    def standing(self, package: Package) -> str:
        return package.standing


@admin.register(LogEntry, site=site)
class LogAdmin(ReadOnlyAdmin):
    list_display = ("timestamp", "package", "actor", "entry")
    list_filter = ("package__project",)
    list_select_related = ("package",)
    search_fields = ("=package__key", "entry")


@admin.register(Decision, site=site)
class DecisionAdmin(RecordAdmin):
    form = DecisionForm
    list_display = ("number", "title", "status", "superseded_by", "source", "project", "updated_at")
    list_display_links = ("number", "title")
    list_filter = ("project", "status")
    search_fields = ("title", "context", "decision")
    operations = (
        Action("Ratify", decisions.ratify_decision, [DecisionStatus.PROPOSED]),
        Action("Reject", decisions.reject_decision, [DecisionStatus.PROPOSED]),
        Action("Reaffirm", decisions.reaffirm_decision, [DecisionStatus.RATIFIED], when_mirrored=True),
        Action("Supersede", decisions.supersede_decision, [DecisionStatus.RATIFIED]),
    )


@admin.register(Discovery, site=site)
class DiscoveryAdmin(RecordAdmin):
    form = DiscoveryForm
    list_display = ("number", "title", "kind", "status", "package", "project", "created_at")
    list_display_links = ("number", "title")
    list_filter = ("project", "status", "kind")
    list_select_related = ("project", "package")
    search_fields = ("title", "body", "resolution")
    operations = (
        Action("Resolve", discoveries.resolve_discovery, [DiscoveryStatus.OPEN]),
        Action("Absorb", discoveries.absorb_discovery, [DiscoveryStatus.OPEN]),
    )

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None


@admin.register(Section, site=site)
class SectionAdmin(RecordAdmin):
    form = SectionForm
    list_display = ("name", "project", "updated_at")
    list_filter = ("project",)
    search_fields = ("name", "content")
