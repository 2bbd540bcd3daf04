"""Who writes, verifies and reviews in a build."""

import shutil
from collections.abc import Mapping
from typing import NamedTuple

from gates_app.agents.choice import CLIENTS, Agent, other_than


class Cast(NamedTuple):
    author: str
    verifier: str  # with no model, one is chosen to suit each plan
    reviewer: str


def cast(settings_agents: Mapping[str, str]) -> Cast:
    """Refuses a name that is no agent, and a reviewer that is the author's own model."""
    author = Agent.named(settings_agents.get("author") or next(filter(shutil.which, CLIENTS), "claude"))
    verifier = Agent.named(settings_agents.get("verifier") or author.client)
    return Cast(str(author), str(verifier), str(other_than(author, settings_agents)))


def preflight(cast: Cast) -> list[str]:
    """A lapsed sign-in shows only when the client is used, and then halts the run."""
    missing: dict[str, list[str]] = {}
    for role, name in cast._asdict().items():
        if not shutil.which(client := Agent.named(name).client):
            missing.setdefault(client, []).append(role)
    return [
        f"{client} is not on PATH; install it, or name another {', '.join(roles)} under [agents] in throughline.toml."
        for client, roles in missing.items()
    ]
