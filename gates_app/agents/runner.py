"""Asks a fresh agent for an answer of a given shape. Anything else that it does is no answer."""

import json
import shutil
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec

from gates_app.agents import process
from gates_app.agents.choice import CLIENTS, Agent
from gates_app.agents.endings import Ending, Event, Interrupted, Outcome, cause_of
from gates_app.agents.jobs import Job
from gates_app.agents.logs import note, note_session
from gates_app.confinement import SEATBELT, available, client_instructions
from gates_app.verdicts import Confine, unconfined
from sessions_app import marks
from throughline_site.core import config
from throughline_site.core.git import find_repository
from throughline_site.core.markdown import clip
from throughline_site.core.refusals import WrongState

# A strict schema needs a type beside a Literal's values.
TYPED = msgspec.Meta(extra_json_schema={"type": "string"})
Shape = TypeVar("Shape", bound=msgspec.Struct)

_WAYS_OUT = {
    Ending.USAGE_LIMIT: "Run it again when the plan's limit resets, or choose another reviewer.",
    Ending.SIGNED_OUT: "Sign in to that client, and run it again.",
    Ending.TIMED_OUT: "Check the client's connection, or raise THROUGHLINE_GATE_TIMEOUT.",
    Ending.FAILED: "Check the reviewer's model and settings.",
}


class NoVerdict(WrongState):
    def __init__(self, agent: Agent, outcome: Outcome) -> None:
        way_out = _WAYS_OUT.get(outcome.ending, "Run it again.")
        super().__init__(f"The reviewer, {agent}, gave no verdict ({outcome.ending}): {_brief(outcome)}. {way_out}")
        self.ending = outcome.ending


class Attempt:
    """One run of one agent."""

    def __init__(self, agent: Agent, job: Job, log: Path | None = None, confine: Confine = unconfined) -> None:
        self.agent, self.job, self.log, self.confine = agent, job, log, confine
        self.client = CLIENTS[agent.client]
        self.session_id, self.tokens, self.commands = "", 0, 0
        self._repository = find_repository(job.folder.resolve())
        self._last_events: deque[Event] = deque(maxlen=50)

    @property
    def evidence(self) -> dict[str, Any]:
        return {"agent": str(self.agent), "session_id": self.session_id}

    def ask(self, prompt: str, shape: type[Shape], seconds: float) -> Shape:
        """The prompt must name the job's folder, since not every client starts in it."""
        absent = [path for path in client_instructions() if not path.exists()]
        answer = self.answer_or_outcome(prompt, shape, seconds)
        # Confinement can protect only the files that exist.
        if appeared := [str(path) for path in absent if path.exists()]:
            said = (
                f"{', '.join(appeared)} appeared while it ran, and would instruct the reviewer; remove it if not yours"
            )
            answer = Outcome(Ending.FAILED, said)
        if not isinstance(answer, Outcome):
            return answer
        message = f"The {self.job.role}, {self.agent}, gave no answer ({answer.ending}): {_brief(answer)}."
        note(self.log, message)
        resets_at = self.client.resets_at(list(self._last_events)) if answer.ending is Ending.USAGE_LIMIT else None
        cause = cause_of(answer.ending)
        raise Interrupted(cause, message, resets_at=resets_at, tokens=self.tokens, session_id=self.session_id)

    def answer_or_outcome(self, prompt: str, shape: type[Shape], seconds: float) -> Shape | Outcome:
        if not shutil.which(self.agent.client):
            return Outcome(Ending.FAILED, f"{self.agent.client} is not on PATH")
        ended = self._run(prompt, shape, seconds)
        if ended.was_silent:
            silence = f"{config.silent_seconds()} seconds, the limit in THROUGHLINE_BUILD_INTER_EVENT_TIMEOUT"
            return Outcome(Ending.TIMED_OUT, f"it printed nothing for {silence}")
        if ended.status is None:
            return Outcome(Ending.TIMED_OUT, f"it was stopped after {seconds} seconds")
        outcome = self.client.outcome(list(self._last_events))
        if outcome is None or (outcome.ending is Ending.DONE and ended.status):
            # A client that printed no event never started; one that printed some was cut off.
            ending = Ending.TRANSIENT if ended.output else Ending.FAILED
            return Outcome(ending, f"it ended with status {ended.status}. {ended.errors[-300:]}")
        if outcome.ending is not Ending.DONE:
            return outcome
        try:  # both clients exit 0 after prose, and Codex after any shape
            return msgspec.json.decode(outcome.said.encode(errors="replace"), type=shape)
        except msgspec.DecodeError as error:
            return Outcome(Ending.NO_VERDICT, f"its answer is not a verdict ({error})")

    def _run(self, prompt: str, shape: type[Shape], seconds: float) -> process.Exit:
        with TemporaryDirectory(prefix="throughline-agent-") as scratch:
            schema = Path(scratch, "verdict.json")
            schema.write_text(_schema_of(shape))
            in_seatbelt = self.confine is not unconfined and available() == SEATBELT
            launch = self.client.launch(self.job._replace(in_seatbelt=in_seatbelt), self.agent.model, schema)
            self.client.own_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            writable = [self.client.own_folder(), Path(scratch)]
            writable += [] if self.job.role == "reviewer" else [self.job.folder]
            launch = launch._replace(command=self.confine(launch.command, writable))
            return process.run(launch, prompt, seconds, self._hear, config.silent_seconds())

    def _hear(self, line: bytes) -> None:
        try:
            event = msgspec.json.decode(line, type=Event)
            progress = self.client.progress(event)
        except (ValueError, msgspec.DecodeError, LookupError, TypeError, AttributeError):  # not an event that we know
            return
        self._last_events.append(event)
        self.tokens += progress.tokens
        self.commands += progress.commands
        if progress.session_id:
            self.session_id = progress.session_id
            note_session(self.log, self.job.role, str(self.agent), self.session_id)
            if self._repository:
                title = f"{self.job.role.title()} of {self.job.subject}"
                marks.note_purpose(self.session_id, self._repository.identity, title)
        note(self.log, progress.note)


def review(agent: Agent, folder: Path, prompt: str, shape: type[Shape]) -> Shape:
    """For a command, where no verdict is a refusal."""
    job = Job("reviewer", folder, subject="a design")
    answer = Attempt(agent, job).answer_or_outcome(prompt, shape, config.gate_seconds())
    if isinstance(answer, Outcome):
        raise NoVerdict(agent, answer)
    return answer


def _brief(outcome: Outcome) -> str:
    return clip(" ".join(outcome.said.split()), 400).rstrip(".")


def _schema_of(shape: type[msgspec.Struct]) -> str:
    """The services want an object at the top, where msgspec puts a reference."""
    definitions = msgspec.json.schema(shape)["$defs"]
    return json.dumps(definitions.pop(shape.__name__) | {"$defs": definitions})
