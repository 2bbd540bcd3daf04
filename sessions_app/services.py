"""Operations that a session calls about itself."""

from typing import Annotated, Literal

import msgspec

from throughline_site.core.arguments import CONTROL, rule
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import AGENTS, operation

_LABEL = rule(rf"^\s*+[^{CONTROL}]{{1,40}}?\s*+$", "must be 1 to 40 characters on one line")

Tone = Literal["neutral", "info", "positive", "warning", "negative"]


class Signal(msgspec.Struct):
    label: str
    tone: Tone


@operation(by=Role.AGENT, reads=True, tool_for=AGENTS)
def report_session_signal(
    caller: Caller, label: Annotated[str, msgspec.Meta(pattern=_LABEL)], tone: Tone = "neutral"
) -> Signal:
    """Tag your session with a status of up to 40 characters."""
    # The client's transcript records the call, with the agent that made it, so there is nothing to store.
    return Signal(label.strip(), tone)
