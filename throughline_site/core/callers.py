"""Who is calling."""

from enum import StrEnum
from typing import NamedTuple

from throughline_site.core.refusals import Forbidden, NotFound

EVERY_PROJECT = 0  # the project of a caller who is looking at all that they may see
NO_SUCH_PROJECT = "There is no such project."  # also said of one that is not the caller's


class Role(StrEnum):
    AGENT = "agent"
    HUMAN = "human"
    MAINTAINER = "maintainer"  # the most that a member can be, so what needs the owner stays the machine's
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
    person: str = ""  # a member's name
    memberships: tuple[tuple[int, Role], ...] | None = None  # None for the machine's own callers

    @property
    def is_member(self) -> bool:
        return self.memberships is not None

    @property
    def projects(self) -> tuple[int, ...] | None:
        """The one rule for what a caller sees. None is every project, and the folders that are in none."""
        if self.memberships is None:
            return None if self.project_id == EVERY_PROJECT else (self.project_id,)
        return tuple(id for id, _ in self.memberships if self.project_id in (id, EVERY_PROJECT))

    def within(self, project_id: int) -> "Caller":
        """The same caller in one project, with the role that they have there."""
        if self.projects is not None and project_id not in self.projects:
            raise NotFound(NO_SUCH_PROJECT)
        if self.memberships is None or project_id == self.project_id:
            return self._replace(project_id=project_id)
        role = dict(self.memberships)[project_id]
        return self._replace(project_id=project_id, role=role, memberships=((project_id, role),))

    @property
    def actor(self) -> str:
        return "agent" if self.role is Role.AGENT else "human"

    @property
    def identity(self) -> str:
        """Sessions on one machine share a token, so the session tells them apart where it is known."""
        if not self.session:
            return self.name
        return f"{self.person}'s session {self.session}" if self.person else f"session {self.session}"

    def require(self, role: Role, action: str) -> None:
        if self.project_id != EVERY_PROJECT and not self.projects:
            raise NotFound(NO_SUCH_PROJECT)
        if not self.role.covers(role):
            raise Forbidden(f"{action} needs the {role} role and you have the {self.role} role; ask a person to do it.")
