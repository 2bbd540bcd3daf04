"""What a session has not heard yet, told with the person's next prompt."""

from contextlib import suppress

from throughline_site.core.local import LocalState
from throughline_site.core.relays import SESSION_ID
from throughline_site.doors.hooks.events import Event, folder_of, text_in
from throughline_site.doors.hooks.server import server_of

SERVER_SECONDS = 3  # longer than other hooks wait, since the server gives its answer only once


def news_for(event: Event) -> str:
    """With no server it says nothing, and the news keeps until there is one."""
    session, local = text_in(event, "session_id"), LocalState.holding(folder_of(event))
    with suppress(OSError, KeyError, TypeError):
        if local and SESSION_ID.fullmatch(session) and not event.get("agent_id") and (server := server_of(local)):
            signed = {"Authorization": f"Bearer {local.token('agent')}", "X-Throughline-Session": session}
            _, answer = server.request("POST", "/api/news/", signed, b"", SERVER_SECONDS)
            return str(answer["markdown"])
    return ""
