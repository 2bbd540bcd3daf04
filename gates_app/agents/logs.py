"""A log that a person can follow, and that no flood can make large."""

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
