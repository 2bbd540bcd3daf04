"""A source is a set of named files. Only `gather` touches a path, and only the command calls it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from throughline_site.core.refusals import Conflict, Invalid

MAX_BYTES, MAX_RECORDS, MAX_LINES, MAX_DEPTH = 256 << 20, 200_000, 1_000_000, 50
IN_PARTS = "import it in parts, or move a whole home with `throughline backup`"
SQLITE = b"SQLite format 3\0"
SQLITE_COMPANIONS = ("-wal", "-journal")
MARKDOWN = (".md", ".markdown")
_SNAPSHOT_TRIES = 50
# Where each tool keeps its records, below a repository or below its own folder.
_PLACES = (
    *("backlog", ".backlog", ".throughline/state.db", "state.db", ".beads/issues.jsonl", "issues.jsonl"),
    *(".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json"),
)
# Those that nothing else is likely to be named, so that `init` can offer them unasked.
_TRACKERS = {
    "Backlog.md": ("backlog/config.yml", "backlog/tasks", ".backlog/config.yml", ".backlog/tasks"),
    "Beads": (".beads/issues.jsonl",),
    "Task Master": (".taskmaster/tasks/tasks.json",),
    "jucelinux/throughline": (".throughline/state.db",),
}

Files = Mapping[str, bytes]


class Place(NamedTuple):
    file: str
    line: int | str  # a database has rows instead

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if isinstance(self.line, int) else f"{self.file}, {self.line}"

    def refusal(self, cause: str, way_out: str = "mend it, then import again") -> Invalid:
        return Invalid(f"{self}: {cause}. Nothing was imported; {way_out}.")


def trackers_in(root: Path) -> dict[str, Path]:
    """What to import for each tracker that a repository uses. A link out of it is not offered."""
    found = {
        name: root / next(place for place in _PLACES if sign.startswith(place))
        for name, signs in _TRACKERS.items()
        for sign in signs
        if (root / sign).exists()
    }
    return {name: path for name, path in found.items() if path.resolve().is_relative_to(root.resolve())}


def gather(path: Path) -> dict[str, bytes]:
    if not path.exists():
        raise Invalid(f"There is no {path}; name the file or the folder to import.")
    if path.is_dir():
        found = [path / place for place in _PLACES if (path / place).exists()]
        if len(found) > 1:
            raise Invalid(f"{path} holds {' and '.join(map(str, found))}; import one at a time.")
        if not found and (path / ".git").exists() and any(path.glob("[!.]*/")):
            raise Invalid(f"{path} is a repository with no tracker's files; name the folder that holds the packages.")
        path = _inside(path, found[0]) if found else path
    if path.is_dir():
        paths = list(_documents_in(path))
        _refuse_if_large(path, sum(one.stat().st_size for one in paths), len(paths))
        top = path.resolve().name
        return {f"{top}{str(one)[len(str(path)) :] if path.parts else f'/{one}'}": one.read_bytes() for one in paths}
    _refuse_if_large(path, path.stat().st_size, 1)
    with path.open("rb") as stream:
        content = read_whole(str(path), stream)
    return _snapshot(path.resolve()) if content.startswith(SQLITE) and path.is_file() else {path.name: content}


def read_whole(name: str, stream: BinaryIO) -> bytes:
    """A pipe has no size to ask for."""
    content = BytesIO()
    while chunk := stream.read(2**20):
        content.write(chunk)
        _refuse_if_large(name, content.tell(), 1)
    return content.getvalue()


def _documents_in(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        for name in names:
            if not name.startswith(".") and (name.lower().endswith(MARKDOWN) or name == "config.yml"):
                path = Path(folder, name)
                yield _inside(top, path) if path.is_symlink() else path


def _inside(top: Path, path: Path) -> Path:
    """Someone else's repository could point a link at any file of the user's."""
    if not Path(os.path.realpath(path)).is_relative_to(top.resolve()):
        raise Invalid(f"{path} is a link out of {top}; put a copy in its place, or import what it points to.")
    return path


def _refuse_if_large(path: Path | str, size: int, count: int) -> None:
    if size > MAX_BYTES or count > MAX_RECORDS:
        raise Invalid(f"{path} is over the limit of {MAX_BYTES >> 20} MiB or {MAX_RECORDS:,} files; {IN_PARTS}.")


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise Invalid(f"There is not enough memory, so nothing was imported; {IN_PARTS}.") from None


def _snapshot(database: Path) -> dict[str, bytes]:
    """Plain reads, because SQLite creates files beside a WAL database even to read it."""
    paths = [database.with_name(database.name + ending) for ending in ("", *SQLITE_COMPANIONS)]

    def read() -> dict[str, bytes]:
        present = [path for path in paths if path.exists()]
        _refuse_if_large(database, sum(path.stat().st_size for path in present), 1)
        return {path.name: path.read_bytes() for path in present}

    files = read()
    for _ in range(_SNAPSHOT_TRIES):
        files, earlier = read(), files
        if files == earlier:
            return files
    raise Conflict(f"{database} keeps changing while it is read; stop its server, then import again.")


def text_of(name: str, content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        place = Place(name, content.count(b"\n", 0, error.start) + 1)
        raise place.refusal("it is not UTF-8", "save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def opening(files: Files) -> str:
    """How the only file starts, for recognising it."""
    if len(files) != 1:
        return ""
    (content,) = files.values()
    return content[:4096].decode(json.detect_encoding(content), "ignore").lstrip()


def parse_json(text: str, place: Place, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        at = Place(place.file, int(place.line) + error.lineno - 1)
        is_conflict = text.startswith(("<<<<<<<", "=======", ">>>>>>>"), error.pos)
        cause = "it holds an unresolved merge conflict" if is_conflict else f"it is not JSON ({error.msg})"
        raise at.refusal(cause) from None
    except (RecursionError, ValueError):
        raise place.refusal("it is nested too deeply, or holds a number that is too long") from None


def json_lines(files: Files) -> Iterator[tuple[Place, dict[str, Any]]]:
    for name, content in files.items():
        if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
            raise Invalid(f"{name} is over the limit of {MAX_LINES:,} lines; {IN_PARTS}.")
        for number, line in enumerate(text_of(name, content).split("\n"), 1):
            if line.strip():
                place = Place(name, number)
                if not isinstance(value := parse_json(line, place), dict):
                    raise place.refusal("it is not a JSON object")
                yield place, value
