"""Asks a fresh, read-only agent for a verdict of a given shape. Anything else that it does is no verdict."""

import contextlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgspec

from gates_app.agents import process
from gates_app.agents.choice import CLIENTS, Agent
from gates_app.agents.endings import Ending, Event, Outcome
from throughline_site.core import config
from throughline_site.core.markdown import clip
from throughline_site.core.refusals import WrongState

Shape = TypeVar("Shape", bound=msgspec.Struct)

_WAYS_OUT = {
    Ending.USAGE_LIMIT: "Run it again when the plan's limit resets, or choose another reviewer.",
    Ending.SIGNED_OUT: "Sign in to that client, and run it again.",
    Ending.TIMED_OUT: "Check the client's connection, or raise THROUGHLINE_GATE_TIMEOUT.",
    Ending.FAILED: "Check the reviewer's model and settings.",
}


class NoVerdict(WrongState):
    def __init__(self, agent: Agent, outcome: Outcome) -> None:
        said = clip(" ".join(outcome.said.split()), 400).rstrip(".")
        way_out = _WAYS_OUT.get(outcome.ending, "Run it again.")
        super().__init__(f"The reviewer, {agent}, gave no verdict ({outcome.ending}): {said}. {way_out}")
        self.ending = outcome.ending


def review(agent: Agent, folder: Path, prompt: str, shape: type[Shape]) -> Shape:
    """The prompt must name `folder`, since not every client starts in it."""
    client, seconds = CLIENTS[agent.client], config.gate_seconds()
    with TemporaryDirectory(prefix="throughline-review-") as scratch:
        schema = Path(scratch, "verdict.json")
        schema.write_text(_schema_of(shape))
        ended = process.run(client.as_reviewer(agent.model, folder, schema), prompt, seconds)
    if ended.status is None:
        raise NoVerdict(agent, Outcome(Ending.TIMED_OUT, f"it was stopped after {seconds} seconds"))
    outcome = client.outcome(_events(ended.output))
    if outcome is None or (outcome.ending is Ending.DONE and ended.status):
        # A client that printed no event never started; one that printed some was cut off.
        ending = Ending.TRANSIENT if ended.output else Ending.FAILED
        outcome = Outcome(ending, f"it ended with status {ended.status}. {ended.errors[-300:]}")
    if outcome.ending is not Ending.DONE:
        raise NoVerdict(agent, outcome)
    try:  # both clients exit 0 after prose, and Codex after any shape
        return msgspec.json.decode(outcome.said.encode(errors="replace"), type=shape)
    except msgspec.DecodeError as error:
        raise NoVerdict(agent, Outcome(Ending.NO_VERDICT, f"its answer is not a verdict ({error})")) from None


def _schema_of(shape: type[msgspec.Struct]) -> str:
    """The services want an object at the top, where msgspec puts a reference."""
    definitions = msgspec.json.schema(shape)["$defs"]
    return json.dumps(definitions.pop(shape.__name__) | {"$defs": definitions})


def _events(output: str) -> list[Event]:
    events = []
    for line in output.split("\n"):
        with contextlib.suppress(msgspec.DecodeError):
            events.append(msgspec.json.decode(line, type=Event))
    return events
