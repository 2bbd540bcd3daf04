"""What the runner itself writes in the design documents: the flip to implemented, and blockers."""

import re
from pathlib import Path

from django.utils import timezone

from decisions_app.documents import layout
from decisions_app.documents.outline import decode, read_outline
from gates_app.builds.commits import commit_files, read_file
from gates_app.builds.saved import edited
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
    opening = _opening(build)
    if (ticked := edited(blockers, lambda text: text.replace(opening, opening.replace("[ ]", "[x]", 1)))) != blockers:
        files[layout.BLOCKERS] = ticked
    message = f"Mark {inline(build.package.key)} implemented\n\nThe gates passed on {build.head}."
    return commit_files(root, build.head, files, message) if files else build.head


def note_blocker(root: Path, build: Build, reason: str) -> str:
    entry = f"{_opening(build)} ({timezone.localdate()}): {inline(reason, 1000)}"

    def with_entry(text: str) -> str:
        return "\n".join([text.rstrip() or "# Implementation blockers\n", entry, ""])

    files = {layout.BLOCKERS: edited(read_file(root, build.head, layout.BLOCKERS), with_entry)}
    return commit_files(root, build.head, files, f"Record what blocks {inline(build.package.key)}")


def _opening(build: Build) -> str:
    return f"- [ ] **{inline(build.package.source.rpartition('/')[2] or build.package.key)}**"
