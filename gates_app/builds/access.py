"""An author's way to the bus: an agent's token that lasts for one task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gates_app.builds.ledger import await_database, caller_of
from gates_app.models import Run
from throughline_site.core import config, team
from throughline_site.core.callers import Role
from throughline_site.core.models import Token
from throughline_site.core.running import announced_server
from throughline_site.core.services import create_token, revoke_token


@contextmanager
def mcp_server_for(run: Run) -> Iterator[dict[str, Any] | None]:
    """Over HTTP, since the relay reads the home, which the author cannot see. None if no server is known."""
    server = announced_server()
    if not (url := server.url if server else team.services() and config.public_url()):
        yield None
        return
    made = create_token(caller_of(run)._replace(role=Role.OWNER), "agent", _name(run))
    try:
        yield {"url": f"{url}/mcp/", "headers": {"Authorization": f"Bearer {made.token}"}}
    finally:
        revoke_tokens(run, pk=made.id)


def revoke_tokens(run: Run, **only: int) -> None:
    await_database()
    for token in Token.objects.filter(project=run.project_id, name=_name(run), revoked_at=None, **only):
        revoke_token(caller_of(run)._replace(role=Role.OWNER), token.pk)


def _name(run: Run) -> str:
    return f"author in {run}"
