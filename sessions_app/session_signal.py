"""What counts as a session signal. The tool, the relay and the readers all ask here, so it imports nothing heavy."""

import re
from typing import Literal, get_args

from throughline_site.core.refusals import Invalid

TOOL = "report_session_signal"
SERVERS = ("throughline", "threadlight")
TOOL_NAMES = {f"mcp__{server}__{TOOL}" for server in SERVERS}  # as a transcript has it
MAX_LABEL = 40

Tone = Literal["neutral", "info", "positive", "warning", "negative"]
TONES = get_args(Tone)

_LABEL = re.compile(rf"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]{{1,{MAX_LABEL}}}")


def checked_signal(arguments: object) -> dict[str, str]:
    if not isinstance(arguments, dict):
        raise Invalid("The arguments must be an object with `label` and, if you like, `tone`.")
    for name in arguments.keys() - {"label", "tone"}:
        raise Invalid(f"`{name[:MAX_LABEL]}` is not an argument; the arguments are: label, tone.")
    label, tone = arguments.get("label"), arguments.get("tone", "neutral")
    if not (isinstance(label, str) and _LABEL.fullmatch(label.strip())):
        raise Invalid(f"`label` must be 1 to {MAX_LABEL} characters on one line.")
    if tone not in TONES:
        raise Invalid(f"`tone` must be one of {', '.join(TONES)}.")
    return {"label": label.strip(), "tone": tone}
