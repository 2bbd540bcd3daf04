"""What client hooks run. A hook never fails or stalls the agent: with nothing to say, it says nothing."""

import json
import sys

from sessions_app import marks
from throughline_site.core.local import AFTER_TOOL, HOOK_EVENTS, STATUS_LINE
from throughline_site.doors.hooks.events import Event, as_event

NAMES = (*HOOK_EVENTS, STATUS_LINE)


def main(arguments: list[str]) -> int:
    name = arguments[0] if arguments else ""
    if name not in NAMES:
        # Not exit status 2, with which a client blocks what the agent was doing.
        print(f"throughline hook takes one of: {', '.join(NAMES)}.", file=sys.stderr)
        return 0
    sent = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        _handle(name, as_event(sent), has_own_line=len(arguments) > 1)
    except Exception as error:
        print(f"Throughline's hook failed ({error}); try `throughline doctor`.", file=sys.stderr)
    if name == STATUS_LINE and len(arguments) > 1:
        return _run_own_status_line(arguments[1], sent)
    return 0


def _handle(name: str, event: Event, *, has_own_line: bool) -> None:
    if name == STATUS_LINE:
        if not has_own_line:
            print(marks.plain_status_line(event))
        marks.note_status_line(event)
    elif name == "permission-request":
        marks.note_waiting(event)
    elif name == "session-end":
        marks.note_ended(event)
    elif name == "prompt":
        from throughline_site.doors.hooks.news import news_for

        _tell_agent(name, news_for(event))
    elif name == AFTER_TOOL:
        from throughline_site.doors.hooks.touches import touches_in

        if touches := touches_in(event):  # most shell commands end here, before anything more is imported
            from throughline_site.doors.hooks.guidance import about

            _tell_agent(name, about(event, touches))
    else:
        from throughline_site.doors.hooks.starting import context_for

        _tell_agent(name, context_for(event, is_subagent=name == "subagent-start"))


def _tell_agent(name: str, context: str) -> None:
    if context:
        print(json.dumps({"hookSpecificOutput": {"hookEventName": HOOK_EVENTS[name], "additionalContext": context}}))


def _run_own_status_line(command: str, sent: bytes) -> int:
    """As Claude Code would have: the same input, and its output and exit status untouched."""
    import subprocess

    return subprocess.run(command, shell=True, input=sent).returncode
