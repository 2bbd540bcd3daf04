"""A repository's design documents, from its working folder or from a commit."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from decisions_app.documents import layout
from decisions_app.documents.adrs import Adr
from decisions_app.documents.outline import MAX_BYTES
from decisions_app.documents.requirements import Requirement
from packages_app.designs.reading import Reading, read
from packages_app.designs.tdds import Design
from throughline_site.core import branches
from throughline_site.core.markdown import printable

_TOP_FOLDERS = [case(name) for name in ("docs", "doc", layout.SPECS) for case in (str.lower, str.title, str.upper)]
Listing = dict[str, tuple[layout.Kind, str]]  # each path's kind and blob


@dataclass
class Library:
    readings: list[Reading]
    finished: Collection[str] = ()  # plans whose tasks were all ticked when last seen

    def __post_init__(self) -> None:
        self.readings.sort(key=lambda reading: reading.path)

    @classmethod
    def in_folder(cls, root: Path, others: Iterable[str] = ()) -> Self:
        """`others` are files outside the usual folders, which are known by their titles."""
        pointer = _content(root, layout.ADR_POINTER) if (root / layout.ADR_POINTER).is_file() else None
        adr_folder = layout.named_adr_folder(pointer or b"")
        usual = ("docs", layout.TDD_FOLDER, *layout.ADR_FOLDERS, adr_folder or "docs")
        folders = {folder for name in usual for folder in _spellings(root, name)}
        folders |= {f"{specs}/{name}" for specs in _spellings(root, layout.SPECS) for name in _names(root, specs)}
        paths = (f"{folder}/{name}" for folder in folders for name in _names(root, folder))
        kinds = {path: kind for path in paths if (kind := layout.kind_of(path, adr_folder))}
        for path in set(others) - kinds.keys():
            kinds[path] = "tdd" if b"# tdd" in (_content(root, path) or b"")[:2000].lower() else "adr"
        return cls([_read_file(root, path, kind) for path, kind in kinds.items() if not (root / path).is_dir()])

    @classmethod
    def at_commit(cls, root: Path, commit: str, *, only: layout.Kind | None = None) -> Self:
        listed = {path: one for path, one in list_commit(root, commit).items() if only in (None, one[0])}
        contents = branches.read_blobs(root, [blob for _, blob in listed.values()])
        return cls(
            [read(path, listed[path][0], content or b"") for path, content in zip(listed, contents, strict=True)]
        )

    @cached_property
    def requirements(self) -> list[Requirement]:
        """Of two with one id, the first counts."""
        first: dict[str, Requirement] = {}
        for reading in self.readings:
            for requirement in reading.requirements:
                first.setdefault(requirement.id, requirement)
        return list(first.values())

    @cached_property
    def designs(self) -> list[Design]:
        beside = {(layout.folder_of(one.path), one.kind): one for one in self.readings}
        designs = []
        for reading in self.readings:
            if reading.design and reading.kind == "plan":
                spec, tasks = (beside.get((layout.folder_of(reading.path), kind)) for kind in ("spec", "tasks"))
                covered = list(dict.fromkeys(one.id for one in spec.requirements)) if spec else []
                is_finished = tasks.is_finished if tasks else reading.path in self.finished
                status = "implemented" if is_finished else "draft"
                designs.append(replace(reading.design, requirements=covered, status=status))
            elif reading.design:
                designs.append(reading.design)
        return designs

    @cached_property
    def decisions(self) -> list[Adr]:
        return [reading.adr for reading in self.readings if reading.adr]

    @property
    def prd_path(self) -> str:
        return next((reading.path for reading in self.of_kind("prd")), layout.PRD)

    def of_kind(self, kind: layout.Kind) -> list[Reading]:
        return [reading for reading in self.readings if reading.kind == kind]


def list_commit(root: Path, commit: str) -> Listing:
    files = _tree(root, commit, *_TOP_FOLDERS, layout.ADR_POINTER)
    adr_folder = ""
    if layout.ADR_POINTER in files:
        adr_folder = layout.named_adr_folder(branches.read_blobs(root, [files[layout.ADR_POINTER]])[0] or b"")
        files |= _tree(root, commit, adr_folder) if adr_folder else {}
    return {path: (kind, blob) for path, blob in files.items() if (kind := layout.kind_of(path, adr_folder))}


def _tree(root: Path, commit: str, *paths: str) -> dict[str, str]:
    """Plain files only, so that no link is followed."""
    listed = branches.git(root, "ls-tree", "-r", "-z", "--full-tree", commit, "--", *paths)
    entries = (entry.partition("\t") for entry in listed.split("\0") if entry.startswith("100"))
    return {path: about.split()[2] for about, _, path in entries}


def spelt(root: Path, folder: str) -> str:
    """In the letter case that this repository gives it."""
    if found := _spellings(root, folder):
        return max(found)
    parent, _, name = folder.rpartition("/")
    return f"{spelt(root, parent)}/{name}" if parent else name


def _spellings(root: Path, folder: str) -> list[str]:
    parent, _, wanted = folder.lower().rpartition("/")
    above = [f"{one}/" for one in _spellings(root, parent)] if parent else [""]
    return [one + name for one in above for name in _names(root, one) if name.lower() == wanted]


def _names(root: Path, folder: str) -> list[str]:
    is_ours = (root / folder).is_dir() and (root / folder).resolve().is_relative_to(root.resolve())
    return [printable(path.name) for path in (root / folder).iterdir()] if is_ours else []


def _content(root: Path, path: str) -> bytes | None:
    if not ((root / path).resolve().is_relative_to(root.resolve()) and (root / path).is_file()):
        return None
    with (root / path).open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _read_file(root: Path, path: str, kind: layout.Kind) -> Reading:
    try:
        if (content := _content(root, path)) is not None:
            return read(path, kind, content)
        cause = "it is not a file inside the repository"
    except OSError as error:
        cause = str(error.strerror).lower()
    reading = Reading(path, kind)
    reading.malformed(1, cause, "Put a readable file there.")
    return reading
