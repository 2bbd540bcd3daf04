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


def judging(cast: Cast, submitter: str) -> Cast:
    """For a branch that `submitter` wrote. Its reviewer is the approved agent that is least like it."""
    client, _, model = submitter.partition(":")

    def likeness(name: str) -> int:
        one = Agent.named(name)
        if one.client != client:
            return 0
        if not (one.model and model):
            return 2
        return 3 if CLIENTS[client].is_same_model(one.model, model) else 1

    if likeness(cast.author) < likeness(cast.reviewer):
        return cast._replace(author=cast.reviewer, reviewer=cast.author)
    return cast


def preflight(cast: Cast) -> list[str]:
    """A client knows only whether it has a credential. One that has lapsed halts the run when it is used."""
    roles: dict[str, list[str]] = {}
    for role, name in cast._asdict().items():
        roles.setdefault(Agent.named(name).client, []).append(role)
    problems = []
    for client, played in roles.items():
        otherwise = f"or name another {', '.join(played)} under [agents] in throughline.toml"
        if not shutil.which(client):
            problems.append(f"{client} is not on PATH; install it, {otherwise}.")
        elif command := CLIENTS[client].sign_in_needed():
            problems.append(f"{client} is not signed in; run `{command}`, {otherwise}.")
    return problems
