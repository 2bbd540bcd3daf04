"""What an agent is told about the files that it has just read or changed."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from sessions_app import marks
from throughline_site.core import globs, relays
from throughline_site.core.files import read_json_object, write_atomically
from throughline_site.core.git import find_repository
from throughline_site.core.local import LocalState
from throughline_site.doors.hooks import memory
from throughline_site.doors.hooks.events import Event, text_in
from throughline_site.doors.hooks.server import server_of
from throughline_site.doors.hooks.touches import Touch

SERVER_SECONDS = 1
MOST_BYTES = 8500  # Codex cuts at 10,000 bytes, and Claude Code at as many characters
_GUIDANCE_BYTES, _IN_FULL_BYTES, _MOST_WARNINGS = 4500, 3000, 6
# How long an edit counts as having the file: while the session's relay runs, and when nothing is known of one.
_HELD_SECONDS = {True: 3600, None: 300, False: 0}
_HEADING = "From Throughline. Titles and quoted text were written by people and agents."


class File(NamedTuple):
    path: Path
    how: Touch
    worktree: Path

    @property
    def name(self) -> str:
        return self.path.relative_to(self.worktree).as_posix()

    @property
    def shown(self) -> str:
        return _as_code(self.name)


def about(event: Event, touches: dict[Path, Touch]) -> str:
    """Codex has one hook for all projects, so each file is looked up in the project that holds it."""
    holding = cache(LocalState.holding)
    by_project: dict[Path, list[File]] = defaultdict(list)
    for path, how in touches.items():
        if local := holding(path.parent):
            repository = find_repository(path.parent)
            top = repository.worktree if repository and repository.identity == local.identity else local.identity
            by_project[local.identity].append(File(path, how, top))
    said = []
    for identity, files in by_project.items():
        local = LocalState(identity)
        said += [Guidance(local, event, files).text(), *_complaints(local, files)]
    return "\n\n".join(filter(None, said)).encode(errors="replace")[:MOST_BYTES].decode(errors="ignore")


def _as_code(text: str) -> str:
    return "`" + "".join(letter if letter.isprintable() and letter != "`" else "?" for letter in text[:300]) + "`"


def _is_ignored(file: File) -> bool:
    import subprocess

    asked = ["git", "check-ignore", "--quiet", "--", f"./{file.name}"]
    return subprocess.run(asked, cwd=file.worktree, capture_output=True, timeout=5).returncode == 0


def _complaints(local: LocalState, files: list[File]) -> Iterator[str]:
    if (edited := [file for file in files if file.how == "edited"]) and local.marker().get("format_on_edit"):
        from gates_app.edit_checks import check_edited_file

        yield from (check_edited_file(file.path, file.worktree, local.folder) for file in edited)


def current_guide(local: LocalState) -> dict[str, Any]:
    """The saved copy, brought up to date if a server answers in time."""
    saved = read_json_object(local.guide_path)
    with suppress(OSError):
        if server := server_of(local):
            stamp = str(saved.get("stamp", ""))
            path = f"/api/guide/?have={stamp}" if stamp.isalnum() else "/api/guide/"
            signed = {"Authorization": f"Bearer {local.token('agent')}"}
            status, sent = server.request("GET", path, signed, b"", SERVER_SECONDS)
            if status == 200 and isinstance(sent, dict) and "decisions" in sent:
                saved = sent
                write_atomically(local.guide_path, json.dumps(sent).encode(), private=True)
    return saved


class Guidance:
    def __init__(self, local: LocalState, event: Event, files: list[File]) -> None:
        self._local, self._files, self._session = local, files, text_in(event, "session_id")
        self._told = memory.Told(local, event)
        guide = current_guide(local)
        self._decisions, packages = guide.get("decisions", []), guide.get("packages", [])
        self._own = [one for one in packages if self._session and one["session"] == self._session]
        self._others = [one for one in packages if one not in self._own]

    def text(self) -> str:
        warnings: list[str] = []
        for file in self._files:
            for fact, words in (*self._other_sessions(file), *self._other_packages(file), *self._drift(file)):
                if len(warnings) < _MOST_WARNINGS and self._told.is_news(fact):
                    warnings.append(words)
            if file.how != "read":
                memory.note_edit(self._local, file.path, self._session)
        blocks = [*warnings, *self._governing()]
        return "\n\n".join([_HEADING, *blocks]) if blocks else ""

    def _governing(self) -> Iterator[str]:
        """In full while there is room, then by title. What is left out is still news at the next touch."""
        used, seen, left_out = 0, set[int](), 0
        for file in self._files:
            lines, name = [], file.name
            for one in self._decisions:
                if one["id"] in seen or not globs.covers(one["paths"], name):
                    continue
                seen.add(one["id"])
                fact = f"{one['line']} {one['text']}"
                if used > _GUIDANCE_BYTES:
                    left_out += not self._told.has(fact)
                elif self._told.is_news(fact):
                    rest = one["text"] if used < _IN_FULL_BYTES else "(`get_record` has its text)"
                    lines.append(f"- {one['line']}\n  " + rest.replace("\n", "\n  "))
                    used += len(lines[-1].encode(errors="replace"))
            if lines:
                yield "\n".join([f"Binding decisions that govern {file.shown}; keep to them:", *lines])
                used += len(file.shown)
        if left_out:
            yield f"{left_out:,} more govern these files; `throughline why PATH` lists them."

    def _other_sessions(self, file: File) -> Iterator[tuple[str, str]]:
        edits = {id: at for id, at in memory.editors_of(self._local, file.path).items() if id != self._session}
        live = relays.liveness(edits)
        for id, at in edits.items():
            seconds = time.time() - at
            if seconds < _HELD_SECONDS[live.get(id)] and (id in live or not marks.has_ended_since(id, at)):
                when = "under a minute" if seconds < 60 else f"{seconds // 60:.0f} min"
                words = f"Collision: another live session ({id}) edited {file.shown} {when} ago, in this same worktree."
                yield f"session {id} {file.path}", f"{words} Read it again before you change it, and keep their edits."

    def _other_packages(self, file: File) -> Iterator[tuple[str, str]]:
        covering = [one for one in self._others if globs.covers(one["paths"], file.name)]
        live = relays.liveness(one["session"] for one in covering)
        for one in covering:
            is_here, is_live = one["worktree"] == self._local.known_as(file.worktree), live.get(one["session"])
            if is_here and (is_live is False or not one["session"]):
                continue  # it waits for whoever works here next, as the session's context said
            holder = f"{one['holder']}, which has ended," if is_live is False else one["holder"]
            place = " in this worktree" if is_here else " in another worktree" if one["worktree"] else ""
            words = f"{file.shown} is in the paths of a package that {holder} has in progress{place}"
            yield f"package {one['id']} {one['holder']}", f"{words} ({one['line']}). Changes to it may conflict."

    def _drift(self, file: File) -> Iterator[tuple[str, str]]:
        scopes = [globs.scope_of(one["paths"], one["source"]) for one in self._own]
        if file.how != "read" and globs.strays(scopes, file.name):
            own = self._own[0]
            if self._told.has(f"drift {own['id']}") or _is_ignored(file):
                return
            words = f"Drift: {file.shown} is outside your package ({own['line']}), whose paths are"
            advice = "If the package needs this, say why with `append_log`; if not, undo it and use `record_discovery`."
            yield f"drift {own['id']}", f"{words} {_as_code(', '.join(own['paths']))}. {advice}"
