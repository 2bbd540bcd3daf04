"""The catch-up operation."""

from typing import Annotated

from django.utils import timezone
from msgspec import Meta

from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import BOTH, operation
from throughline_site.workspace.digest import Digest, digest
from throughline_site.workspace.moments import start_of

MOST_LISTED = 1000


@operation(by=Role.AGENT, reads=True, tool_for=BOTH, route="GET digest", command="digest")
def get_digest(caller: Caller, since: str = "", limit: Annotated[int, Meta(ge=1, le=MOST_LISTED)] = 10) -> Digest:
    """What happened since e.g. 2d or monday, and what waits for a person."""
    return digest(caller.project_id, start_of(since, timezone.now()), limit)
