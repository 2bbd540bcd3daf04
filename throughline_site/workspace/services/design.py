"""Operations on the design of record."""

from typing import Annotated, Unpack

import msgspec
from msgspec import Meta

from decisions_app.models import Requirement
from throughline_site.core import branches
from throughline_site.core.arguments import Globs, Labels
from throughline_site.core.callers import Caller, Role
from throughline_site.core.markdown import Markdown
from throughline_site.core.models import Checkout
from throughline_site.core.operations import BOTH, operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.placing import a_checkout
from throughline_site.workspace.design.coverage import Coverage, Covered


class Synced(msgspec.Struct):
    branch: str
    commit: str
    changed: Annotated[int, Meta(description="Documents added, changed or removed.")]
    errors: int
    warnings: int
    offline: Annotated[str, Meta(description="Why origin could not be fetched, if it could not.")]


@operation(by=Role.AGENT, atomic=False, on=a_checkout, route="POST sync", command="sync", form=True)
def sync_documents(caller: Caller) -> Synced:
    """Fetch, then mirror the design documents of the integration branch."""
    from throughline_site.workspace.design.sync import sync

    root = Checkout.home_of(caller.project_id).root
    offline = branches.fetch(root)
    mirror, changed = sync(caller, root)
    errors = mirror.errors
    return Synced(mirror.branch, mirror.commit, changed, errors, len(mirror.findings) - errors, offline)


@operation(by=Role.AGENT, reads=True, route="GET coverage", command="design coverage")
def list_coverage(caller: Caller, **paging: Unpack[Paging]) -> Page[Covered]:
    """List each requirement with its designs, and whether it has changed since them."""
    return paginate(Requirement.of(caller.project_id), ("number",), Coverage(caller.project_id).of, **paging)


@operation(by=Role.AGENT, reads=True, on=a_checkout, tool_for=BOTH, route="POST design-brief", command="design brief")
def get_design_brief(caller: Caller, files: Globs | None = None, tags: Labels | None = None) -> Markdown:
    """Show what changed in the PRD, coverage, blockers, learnings and ADRs."""
    from throughline_site.workspace.design.brief import design_brief

    return Markdown(design_brief(caller.project_id, Checkout.home_of(caller.project_id).root, files or (), tags or ()))
