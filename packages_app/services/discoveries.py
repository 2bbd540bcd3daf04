"""Operations on what agents find out along the way."""

from typing import Literal, Unpack

from django.utils import timezone

from decisions_app.models import Decision
from packages_app.models import Discovery, DiscoveryKind, DiscoveryStatus, DiscoveryView, Package
from throughline_site.core.arguments import Name, NameOrBlank, Number, Prose, Title, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import BOTH, HUMANS, operation
from throughline_site.core.paging import Page, Paging, paginate

_BRIEF = {"id": "number", "kind": "kind", "status": "status", "package_id": "package__key", "title": "title"}


@operation(by=Role.AGENT, tool_for=BOTH, route="POST discoveries", command="discovery record")
def record_discovery(
    caller: Caller, kind: DiscoveryKind, title: Title, body: Prose, package_id: NameOrBlank | None = None
) -> DiscoveryView:
    """Record something that others must know. A blocker asks for a person."""
    package = Package.find(caller, package_id) if package_id else None
    return Discovery.add(caller, kind=kind, title=title, body=body, package=package).view()


@operation(by=Role.AGENT, tool_for=BOTH, route="POST discoveries/{id}/resolve", command="discovery resolve", form=True)
def resolve_discovery(caller: Caller, id: Number, resolution: Prose) -> DiscoveryView:
    """Close an open discovery, saying how."""
    return _close(caller, Discovery.find(caller, id), DiscoveryStatus.RESOLVED, resolution=resolution)


@operation(
    by=Role.HUMAN,
    tool_for=HUMANS,
    route="POST discoveries/{discovery_id}/absorb",
    command="discovery absorb",
    form=True,
)
def absorb_discovery(
    caller: Caller, discovery_id: Number, into_kind: Literal["package", "decision"], into_id: Name
) -> DiscoveryView:
    """Close an open discovery because a package or a decision now covers it."""
    discovery = Discovery.find(caller, discovery_id)
    target = (Package if into_kind == "package" else Decision).find(caller, into_id)
    into = {"absorbed_into_kind": into_kind, "absorbed_into_id": str(target.public_id)}
    return _close(caller, discovery, DiscoveryStatus.ABSORBED, **into)


@operation(by=Role.AGENT, reads=True, route="GET discoveries/{id}", command="discovery show")
def get_discovery(caller: Caller, id: Number) -> DiscoveryView:
    """Show one discovery."""
    return Discovery.find(caller, id).view()


@operation(by=Role.AGENT, reads=True, route="GET discoveries", command="discovery list")
def list_discoveries(
    caller: Caller,
    status: DiscoveryStatus | None = None,
    kind: DiscoveryKind | None = None,
    package_id: Name | None = None,
    **paging: Unpack[Paging],
) -> Page[DiscoveryView]:
    """List discoveries, oldest first."""
    package = Package.find(caller, package_id) if package_id else None
    rows = Discovery.of(caller.project_id).filter(**given(status=status, kind=kind, package=package))
    return paginate(rows.select_related("package"), ("number",), Discovery.view, _BRIEF, **paging)


def _close(caller: Caller, discovery: Discovery, to: DiscoveryStatus, **values: str) -> DiscoveryView:
    discovery.move(caller, to, allowed_from=[DiscoveryStatus.OPEN], resolved_at=timezone.now(), **values)
    return discovery.view()
