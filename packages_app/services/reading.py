"""Operations that read packages."""

from typing import Unpack

from django.db.models import F

from packages_app import graph
from packages_app.models import Package, PackageView, Status
from throughline_site.core.arguments import Label, Name, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import operation
from throughline_site.core.paging import Page, Paging, paginate

_BRIEF = {"id": "key", "status": "status", "verified": "verified", "priority": "priority", "title": "title"}


@operation(by=Role.AGENT, reads=True, route="GET packages/{id}", command="package show")
def get_package(caller: Caller, id: Name) -> PackageView:
    """Show one package."""
    return Package.find(caller, id).view()


@operation(by=Role.AGENT, reads=True, route="GET packages", command="package list")
def list_packages(
    caller: Caller,
    status: Status | None = None,
    label: Label | None = None,
    parent: Name | None = None,
    **paging: Unpack[Paging],
) -> Page[PackageView]:
    """List packages, oldest first."""
    rows = Package.of(caller.project_id).filter(**given(status=status, label_index__name=label, parent=parent))
    # Both orders are by age. With a label its own index has that order, so a common label needs no sort.
    rows = rows.annotate(age=F("label_index__package" if label else "number"))
    return paginate(rows, ("age",), Package.view, _BRIEF, **paging)


@operation(by=Role.AGENT, reads=True, route="GET ready", command="ready")
def list_ready(caller: Caller, label: Label | None = None, **paging: Unpack[Paging]) -> Page[PackageView]:
    """List the packages that can be claimed now, in the order that agents get them."""
    rows = graph.ready_queue(caller.project_id).filter(**given(label_index__name=label))
    return paginate(rows, graph.QUEUE_ORDER, Package.view, _BRIEF, **paging)
