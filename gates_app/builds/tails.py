"""The end of a package's log. In a team the runner copies it to the database, for other machines' pages."""

from contextlib import suppress
from typing import NamedTuple

from gates_app.agents.logs import latest_session
from gates_app.models import Build, BuildStatus, Run
from throughline_site.core import team

TAIL_BYTES = 4000


class Tail(NamedTuple):
    text: str
    session: str  # of the agent that is at work


def tail_of(build: Build) -> Tail:
    is_at_work = build.status == BuildStatus.BUILDING
    if not build.run.is_here:
        return Tail(build.log_tail, build.session_at_work if is_at_work else "")
    return Tail(_last_text(build), latest_session(build.log_path) if is_at_work else "")


def share(run: Run) -> None:
    """With no journal entry, which would render every machine's files for each line."""
    if team.services():
        for build in run.builds.select_related("package").defer("briefing"):
            if (text := _last_text(build)) != build.log_tail:
                run.builds.filter(pk=build.pk).update(log_tail=text, session_at_work=latest_session(build.log_path))


def _last_text(build: Build) -> str:
    with suppress(OSError), build.log_path.open("rb") as log:
        log.seek(max(0, log.seek(0, 2) - TAIL_BYTES))
        return log.read().decode(errors="replace")
    return ""
