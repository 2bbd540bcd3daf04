"""What a provider has to supply."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import msgspec

from sessions_app.facts import Agent, Snapshot
from sessions_app.reading.lines import Lenient, Position
from sessions_app.reading.tracker import Tracker

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**10)]
LATEST_TIME = 2.0**32  # a time outside 1970 to 2106 is damage
NOTHING = msgspec.Raw()


class Claim(NamedTuple):
    """Whose a file is."""

    thread: str
    agent: str = ""  # empty for a file that accompanies the transcripts
    parent_thread: str = ""  # where that thread exists, this one is part of its session


class File(NamedTuple):
    path: str
    size: int
    modified_at: float
    changed_ns: int  # any change, so a rewrite that keeps the size and the time, and a mended permission, count
    thread: str
    agent: str
    parent_thread: str

    @property
    def claim(self) -> Claim:
        return Claim(self.thread, self.agent, self.parent_thread)


class Source(NamedTuple):
    """The files of one session."""

    provider: str
    id: str
    title: str
    files: list[File]
    size: int
    signature: str

    @property
    def key(self) -> str:
        return f"{self.provider}:{self.id}"


class Registration(NamedTuple):
    """What a client says about a session that it is running."""

    status: str  # active, idle, needs_input, or empty where it does not say
    waiting_for: str = ""


class Reader(msgspec.Struct, kw_only=True):
    """All that is needed to read on in one file. It is stored, so it must hold no private text."""

    RECORDS: ClassVar[Lenient[Any]]

    position: Position = msgspec.field(default_factory=Position)
    read_as: tuple[int, int] = (0, 0)  # the file's size and time of change
    own: Tracker

    @classmethod
    def start(cls, file: File) -> Self:
        return cls(own=Tracker(Agent(file.agent)))

    def trackers(self) -> list[Tracker]:
        return [self.own]

    def feed(self, records: list[Any]) -> None:
        raise NotImplementedError  # a Struct cannot be abstract


class Provider(ABC):
    name: str
    reader: type[Reader]
    resume_command: str

    @abstractmethod
    def folders(self) -> list[Path]:
        """Where its files lie, at any depth."""

    @abstractmethod
    def claim(self, folder: Path, parts: list[str], path: str) -> Claim | None:
        """`parts` is the path below `folder`."""

    @abstractmethod
    def assemble(self, snapshot: Snapshot, source: Source, readers: Mapping[str, Any]) -> list[Tracker]:
        """Fill in what spans the files. Gives the agents, the primary first, or none if this is no session."""

    def titles(self) -> Mapping[str, str]:
        """Titles that are kept outside the transcripts, by thread."""
        return {}

    def registry_folder(self) -> Path | None:
        return None

    def registered(self) -> Mapping[str, Registration] | None:
        """The running sessions, or None if the client keeps no list of them."""
        return None
