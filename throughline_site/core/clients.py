"""How a process tells that an agent's client started it. Hooks and the relay import this, so it stays light."""

import os
from typing import NamedTuple

CLAUDE_SESSION, CODEX_SESSION = "CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID"
# A Codex subagent has a thread of its own in its parent's session. Older versions name only the thread.
_CLIENT_OF = {CLAUDE_SESSION: "claude", CODEX_SESSION: "codex", "CODEX_THREAD_ID": "codex"}
# With any of these, a client that we start would take itself for a part of the session that started us.
SESSION_VARIABLES = (*_CLIENT_OF, "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT")


class Starter(NamedTuple):
    client: str = ""
    session: str = ""


def starter() -> Starter:
    """Blank when a person runs the command."""
    return next((Starter(client, id) for name, client in _CLIENT_OF.items() if (id := os.environ.get(name))), Starter())
