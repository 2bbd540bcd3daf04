"""The server that a hook asks."""

from typing import TYPE_CHECKING

from throughline_site.core.local import LocalState
from throughline_site.core.running import RunningServer, announced_server

if TYPE_CHECKING:
    from throughline_site.core.remote import Remote


def server_of(local: LocalState) -> "RunningServer | Remote | None":
    if not local.joined:
        return announced_server()
    from throughline_site.core.remote import Remote

    remote = Remote.of(local, "agent")
    return None if remote.seems_offline() else remote
