"""The documents of one commit, read with the help of what the last sync stored."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from decisions_app.documents import layout
from decisions_app.documents.outline import Unreadable, decode, read_outline
from decisions_app.documents.requirements import Requirement, read_requirements
from decisions_app.models import Document, Mirror
from packages_app.designs.library import Library, list_commit
from packages_app.designs.reading import Reading, bounds, read
from packages_app.designs.tdds import Design
from throughline_site.core import branches, config
from throughline_site.core.arguments import MAX_TITLE


def reader() -> str:
    """What a stored reading depends on, besides its file."""
    return f"{config.VERSION} {bounds()}"


def digest(title: str, text: str, acceptance: str) -> str:
    return hashlib.sha256(f"{title[:MAX_TITLE]}\n{text}\n{acceptance}".encode()).hexdigest()[:16]


class Snapshot:
    """Without a `mirror`, every file is read and no database is used."""

    def __init__(self, root: Path, commit: str, mirror: Mirror | None = None) -> None:
        self.root, self.commit = root, commit
        self.listing = list_commit(root, commit)
        known = Document.of(mirror.project_id).filter(removed=False) if mirror else Document.objects.none()
        stored = known.values_list("path", "kind", "blob", "reading", "status")
        built = {one for path, _, blob, _, status in stored if status == "implemented" for one in (path, blob)}
        self._finished = {path for path, (_, blob) in self.listing.items() if path in built or blob in built}
        is_same_reader = mirror is not None and mirror.reader == reader()
        self._kept = {
            path: reading
            for path, kind, blob, reading, _ in stored
            if is_same_reader and self.listing.get(path) == (kind, blob)
        }
        self.is_as_stored = is_same_reader and len(self._kept) == len(stored) == len(self.listing)
        fresh = [path for path in self.listing if path not in self._kept]
        contents = branches.read_blobs(root, [self.listing[path][1] for path in fresh])
        self.fresh = {path: content or b"" for path, content in zip(fresh, contents, strict=True)}
        self._earlier: dict[tuple[str, str], list[Requirement] | None] = {}

    @cached_property
    def readings(self) -> dict[str, Reading]:
        kept = {path: msgspec.msgpack.decode(reading, type=Reading) for path, reading in self._kept.items()}
        return kept | {path: read(path, self.listing[path][0], content) for path, content in self.fresh.items()}

    @cached_property
    def library(self) -> Library:
        return Library(list(self.readings.values()), self._finished)

    @cached_property
    def designs(self) -> dict[str, Design]:
        return {design.path: design for design in self.library.designs}

    def is_sound(self, path: str) -> bool:
        """A spec-kit plan is only as sound as the files beside it."""
        beside = [f"{layout.folder_of(path)}/{name}.md" for name in ("spec", "tasks")]
        return all(self.readings[one].is_sound for one in (path, *beside) if one in self.readings)

    def requirements_behind(self, design: Design) -> list[Requirement]:
        """The requirements as they stood when it was designed."""
        folder = layout.folder_of(design.path)
        source = self.library.prd_path if design.number is not None else f"{folder}/spec.md"
        if design.prd_rev and (found := self._requirements_at(design.prd_rev, source)) is not None:
            return found
        # A squashed merge leaves the clone without that commit. The one that wrote it into the design will do.
        wrote_it = [f"-S{design.prd_rev}"] if design.prd_rev else []
        commit = branches.last_commit(self.root, self.commit, design.path, "--follow", *wrote_it)
        return self._requirements_at(commit or self.commit, source) or []

    def _requirements_at(self, commit: str, path: str) -> list[Requirement] | None:
        if (commit, path) not in self._earlier:
            (content,) = branches.read_blobs(self.root, [f"{commit}:{path}"])
            self._earlier[commit, path] = None
            with suppress(Unreadable):
                if content is not None:
                    self._earlier[commit, path] = list(read_requirements(path, read_outline(decode(content))))
        return self._earlier[commit, path]
