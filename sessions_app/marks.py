"""What hooks and the status line learn about a session, as small files in the home. Hooks import this."""

import re
import time
from pathlib import Path
from typing import Any

from throughline_site.core import config
from throughline_site.core.files import read_json_object, write_private_json

CLAUDE_LIMITS = "limits.json"
_SHELLS = re.compile(r"(ba|da|z|k|fi)?sh|throughline|cmd|pwsh|powershell")


def folder() -> Path:
    return config.home() / "marks"


def read(name: str) -> dict[str, Any]:
    return read_json_object(folder() / name)


def write(name: str, value: dict[str, Any]) -> None:
    write_private_json(config.private_folder("marks") / name, value)


def client_pid() -> int | None:
    """The client that runs this hook."""
    import psutil

    return next((one.pid for one in psutil.Process().parents() if not _SHELLS.fullmatch(Path(one.name()).stem)), None)


def has_ended_since(session: str, at: float) -> bool:
    mark = read(f"{session}.state.json")
    return mark.get("state") == "ended" and mark["at"] >= at


def window_of(session: str) -> int | None:
    return read(f"{session}.status.json").get("window")


def forget_older_than(at: float) -> None:
    """The status line leaves a file for every session, and nothing says when it is the last."""
    for path in folder().glob("*.status.json"):
        if path.stat().st_mtime < at:
            path.unlink()


def note_waiting(event: dict[str, Any]) -> None:
    asker = {"pid": client_pid(), "transcript": str(event.get("transcript_path") or "")}
    _note(event, "state", {"state": "waiting", "at": time.time(), **asker})


def note_ended(event: dict[str, Any]) -> None:
    _note(event, "state", {"state": "ended", "at": time.time()})


def note_purpose(session: str, repository: Path, title: str) -> None:
    """For an agent that Throughline starts. Its client gives it no title, and its folder is soon deleted."""
    _note({"session_id": session}, "purpose", {"repository": str(repository), "title": title})


def purpose_of(session: str) -> dict[str, str]:
    return read(f"{_session_id({'session_id': session})}.purpose.json")


def note_status_line(event: dict[str, Any]) -> None:
    window = None
    match event:
        case {"context_window": {"context_window_size": int(size)}}:
            window = size
    limits = {name: list(reading) for name, reading in _limits_in(event).items()}
    earlier = read(f"{_session_id(event)}.status.json").get("limits", {})
    _note(event, "status", {"window": window, "limits": limits})
    # An idle session repeats what it was last told, and must not overwrite a busier one's news.
    news = {
        name: {"resets_at": resets_at or None, "used_percent": used, "read_at": time.time()}
        for name, (resets_at, used) in limits.items()
        if earlier.get(name) != [resets_at, used]
    }
    if news:
        write(CLAUDE_LIMITS, read(CLAUDE_LIMITS) | news)


def plain_status_line(event: dict[str, Any]) -> str:
    parts = []
    match event:
        case {"model": {"display_name": str(model)}} if model.isprintable():
            parts.append(model)
    match event:
        case {"context_window": {"used_percentage": int(used) | float(used)}}:
            parts.append(f"context {used:.0f}%")
    parts += [f"{name.replace('_', ' ')} {used:.0f}%" for name, (_, used) in _limits_in(event).items()]
    return " · ".join(parts)


def _limits_in(event: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """When each window resets, and how much of it is used."""
    limits = {}
    for name, window in event["rate_limits"].items() if isinstance(event.get("rate_limits"), dict) else ():
        match window:
            case {"used_percentage": int(used) | float(used)} if re.fullmatch(r"\w{1,40}", name):
                resets_at = window.get("resets_at")
                limits[name] = resets_at if isinstance(resets_at, int | float) and 0 < resets_at < 1e10 else 0, used
    return limits


def _session_id(event: dict[str, Any]) -> str:
    id = str(event.get("session_id") or "")
    return id if re.fullmatch(r"[\w-]{1,80}", id) else ""


def _note(event: dict[str, Any], kind: str, value: dict[str, Any]) -> None:
    if id := _session_id(event):
        write(f"{id}.{kind}.json", value)
