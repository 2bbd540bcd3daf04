"""What a client is started for."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

Role = Literal["author", "verifier", "reviewer"]


class Job(NamedTuple):
    role: Role
    folder: Path
    mcp_server: dict[str, Any] | None = None  # as in .mcp.json: command, args and env, or url and headers
    subject: str = ""  # what it works on, for its session's title
    reading: Path | None = None  # a further folder to read
    in_seatbelt: bool = False  # inside which macOS starts no other sandbox
