"""Who is calling."""

from enum import StrEnum
from typing import NamedTuple

from throughline_site.core.refusals import Forbidden

EVERY_PROJECT = 0  # the project of an owner who is looking at the whole machine


class Role(StrEnum):
    AGENT = "agent"
    HUMAN = "human"
    OWNER = "owner"

    def covers(self, other: "Role") -> bool:
        return _RANK[self] >= _RANK[other]


_RANK = {role: rank for rank, role in enumerate(Role)}


class Caller(NamedTuple):
    project_id: int
    role: Role
    name: str
    door: str
    session: str = ""
    operation: str = ""
    exposed: bool = False  # came from another machine, over plain HTTP
    worktree: str = ""  # the top of the working tree that it calls from, on its own machine
    branch: str = ""

    @property
    def actor(self) -> str:
        return "agent" if self.role is Role.AGENT else "human"

    @property
    def identity(self) -> str:
        """Sessions on one machine share a token, so the session tells them apart where it is known."""
        return f"session {self.session}" if self.session else self.name

    def require(self, role: Role, action: str) -> None:
        if not self.role.covers(role):
            raise Forbidden(f"{action} needs the {role} role and you have the {self.role} role; ask a person to do it.")
