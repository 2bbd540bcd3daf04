"""Names an agent as CLIENT:MODEL, and chooses a reviewer that is not the author."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from gates_app.agents import claude, codex
from gates_app.agents.endings import Event, Outcome, Progress
from gates_app.agents.jobs import Job
from gates_app.agents.process import Launch
from throughline_site.core import config
from throughline_site.core.clients import starter
from throughline_site.core.refusals import Invalid, NotFound

_TO_CHOOSE = "name another in THROUGHLINE_REVIEW_MODEL, or as reviewer under [agents] in throughline.toml"


class Client(Protocol):
    def models(self) -> list[str]: ...
    def is_same_model(self, one: str, other: str) -> bool: ...
    def cheaper_model(self) -> str: ...
    def sign_in_needed(self) -> str: ...
    def own_folder(self) -> Path: ...
    def launch(self, job: Job, model: str, schema: Path) -> Launch: ...
    def progress(self, event: Event) -> Progress: ...
    def resets_at(self, events: list[Event]) -> int | None: ...
    def outcome(self, events: list[Event]) -> Outcome | None: ...


CLIENTS: dict[str, Client] = {"claude": claude, "codex": codex}


class Agent(NamedTuple):
    client: str
    model: str = ""  # empty for the client's default

    @classmethod
    def named(cls, name: str) -> "Agent":
        client, _, model = name.strip().partition(":")
        if client not in CLIENTS or not re.fullmatch(r"(\w[\w.:/@\[\]-]{0,199})?", model):
            raise Invalid(f"{name!r} names no agent; write claude or codex, with :MODEL if wanted.")
        return cls(client, model)

    def __str__(self) -> str:
        return f"{self.client}:{self.model}" if self.model else self.client


def author_of(stated: str, agents: Mapping[str, str]) -> Agent:
    """Without a statement: the project's author, unless the session that runs us is of another client."""
    if stated:
        return Agent.named(stated)
    running = starter().client
    usual = Agent.named(agents.get("author") or next(iter(_installed()), "claude"))
    return usual if running in ("", usual.client) else Agent(running)


def reviewer_for(author: Agent, agents: Mapping[str, str]) -> Agent:
    if (client := _wanted(author, agents).client) not in _installed():
        raise NotFound(f"The reviewer is {client}, which is not on PATH; install it, or {_TO_CHOOSE}.")
    return other_than(author, agents)


def other_than(author: Agent, agents: Mapping[str, str]) -> Agent:
    """The reviewer, whether or not its client is installed."""
    reviewer = _wanted(author, agents)
    if reviewer.client != author.client:
        return reviewer
    client = CLIENTS[author.client]
    if reviewer.model:
        if author.model and client.is_same_model(author.model, reviewer.model):
            raise Invalid(f"The reviewer, {reviewer}, is the author's own model; {_TO_CHOOSE}.")
        return reviewer
    if author.client not in _installed():  # so it cannot be asked for its models
        return reviewer
    offered = client.models()
    # An author that names no model most likely runs the default, which is listed first.
    others = [model for model in offered if not client.is_same_model(model, author.model or offered[0])]
    if not others:
        raise NotFound(f"{author.client} lists no model but the author's; {_TO_CHOOSE}.")
    return Agent(author.client, others[0])


def _wanted(author: Agent, agents: Mapping[str, str]) -> Agent:
    # The author's client is known to be signed in, but only the other one surely differs from an unknown model.
    preferred = sorted(_installed(), key=lambda client: (client == author.client) != bool(author.model))
    wanted = Agent.named(agents.get("reviewer") or next(iter(preferred), author.client))
    if not (override := config.review_model()):
        return wanted
    client = wanted.client if agents.get("reviewer") else author.client
    return Agent.named(override if override.partition(":")[0] in CLIENTS else f"{client}:{override}")


def _installed() -> list[str]:
    return [client for client in CLIENTS if shutil.which(client)]
