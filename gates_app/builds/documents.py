"""What the runner itself writes in the design documents: the flip to implemented, and blockers."""

import re
from pathlib import Path

from django.utils import timezone

from decisions_app.documents import layout
from decisions_app.documents.outline import decode, read_outline
from gates_app.builds.commits import commit_files, read_file
from gates_app.models import Build
from throughline_site.core.markdown import inline


def flip(root: Path, build: Build) -> str:
    """The commit that closes a build whose gates passed; its head if there is nothing to write."""
    files, source = {}, build.package.source
    if layout.kind_of(source) == "tdd" and (content := read_file(root, build.head, source)):
        lines = content.splitlines(keepends=True)
        at = read_outline(decode(content)).line_of("status") - 1
        lines[at] = re.sub(rb"(?i)(status[*_ ]*:[*_\s\"']*)(draft|ready)", rb"\1implemented", lines[at], count=1)
        files[source] = b"".join(lines)
    blockers = read_file(root, build.head, layout.BLOCKERS)
    if (opening := _opening(build)) in blockers:
        files[layout.BLOCKERS] = blockers.replace(opening, opening.replace(b"[ ]", b"[x]", 1))
    message = f"Mark {inline(build.package.key)} implemented\n\nThe four gates passed on {build.head}."
    return commit_files(root, build.head, files, message) if files else build.head


def note_blocker(root: Path, build: Build, reason: str) -> str:
    earlier = read_file(root, build.head, layout.BLOCKERS).rstrip() or b"# Implementation blockers\n"
    entry = _opening(build) + f" ({timezone.localdate()}): {inline(reason, 1000)}\n".encode()
    message = f"Record what blocks {inline(build.package.key)}"
    return commit_files(root, build.head, {layout.BLOCKERS: earlier + b"\n" + entry}, message)


def _opening(build: Build) -> bytes:
    return f"- [ ] **{inline(build.package.source.rpartition('/')[2] or build.package.key)}**".encode()
