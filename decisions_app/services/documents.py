"""Operations that read what was mirrored from the integration branch."""

from typing import Annotated, Unpack

import msgspec
from msgspec import Meta

from decisions_app.documents.findings import Finding
from decisions_app.models import Document, DocumentView, Mirror, Requirement, RequirementView
from throughline_site.core.arguments import Label, Number, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import operation
from throughline_site.core.paging import Page, Paging, paginate


class Findings(msgspec.Struct):
    results: list[Finding]


@operation(by=Role.AGENT, reads=True, route="GET requirements", command="design requirements")
def list_requirements(
    caller: Caller,
    id: Annotated[Label, Meta(description="Only this one.")] | None = None,
    status: Requirement.Status | None = None,
    **paging: Unpack[Paging],
) -> Page[RequirementView]:
    """List the merged requirements with their acceptance criteria."""
    rows = Requirement.of(caller.project_id).filter(**given(key=id, status=status))
    return paginate(rows, ("number",), Requirement.view, {"id": "key", "status": "status", "title": "title"}, **paging)


@operation(by=Role.AGENT, reads=True, route="GET documents", command="design documents")
def list_documents(caller: Caller, kind: Label | None = None, **paging: Unpack[Paging]) -> Page[DocumentView]:
    """List the merged design documents."""
    rows = Document.of(caller.project_id).filter(**given(kind=kind)).defer("reading")
    brief = {"id": "number", "kind": "kind", "status": "status", "title": "title", "path": "path"}
    return paginate(rows, ("number",), Document.view, brief, **paging)


@operation(by=Role.AGENT, reads=True, route="GET documents/{id}")
def get_document(caller: Caller, id: Number) -> DocumentView:
    """Show one design document."""
    return Document.find(caller, id).view()


@operation(by=Role.AGENT, reads=True, route="GET findings")
def list_findings(caller: Caller) -> Findings:
    """List what lint finds on the integration branch."""
    stored = Mirror.objects.filter(project=caller.project_id).values_list("findings", flat=True).first()
    return Findings(msgspec.convert(stored or [], list[Finding]))
