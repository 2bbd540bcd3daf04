"""A log that a person can follow, and that no flood can make large."""

import re
from pathlib import Path

from throughline_site.core.markdown import clip, printable

MAX_BYTES = 1024 * 1024


def note(log: Path | None, text: str) -> None:
    """Over the cap the older half goes, since the end says why something stopped."""
    if log is None or not text.strip():
        return
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        file.write(f"{printable(clip(text, 4000))}\n".encode())
        size = file.tell()
    if size > MAX_BYTES:
        log.write_bytes(b"(earlier lines dropped)\n" + log.read_bytes()[-MAX_BYTES // 2 :].partition(b"\n")[2])


def note_session(log: Path | None, role: str, agent: str, session_id: str) -> None:
    note(log, f"The {role}, {agent}, started session {session_id}")


def latest_session(log: Path) -> str:
    """For a link while the agent works. What counts as evidence comes from the client's own events."""
    try:
        found = re.findall(rb"(?m)^The \w+, \S+, started session ([\w-]+)$", log.read_bytes()[-MAX_BYTES:])
    except OSError:
        return ""
    return str(found[-1].decode()) if found else ""
