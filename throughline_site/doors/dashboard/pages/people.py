"""A project's members, invitations and tokens."""

from typing import Any, get_args

from throughline_site.core import people as members
from throughline_site.core.callers import Role
from throughline_site.core.services import list_own_tokens, list_tokens
from throughline_site.doors.dashboard.regions import Visit, region

MOST_TOKENS = 200


@region("people", personal=True)
def people(visit: Visit) -> dict[str, Any]:
    caller = visit.in_project
    is_human, manages = caller.role.covers(Role.HUMAN), caller.role.covers(Role.MAINTAINER)
    listing = list_tokens if manages else list_own_tokens if caller.person else None
    return {
        "title": "People",
        "me": caller.person,
        "manages": manages,
        "is_human": is_human,
        "roles": get_args(members.MemberRole),
        "members": members.list_members(caller).results if is_human else [],
        "invitations": members.list_invitations(caller).results if manages else [],
        "tokens": listing(caller, live=True, limit=MOST_TOKENS, reverse=True).results if listing else [],
        "topics": {f"{kind} {caller.project_id}" for kind in ("member", "invitation", "token")},
    }
