"""Where design documents live, and what a path says about one. Hooks may import this, so it stays light."""

import re
from typing import Literal
from unicodedata import normalize

Kind = Literal["prd", "tdd", "adr", "index", "blockers", "learnings", "spec", "plan", "tasks", "misnamed"]

PRD, TDD_FOLDER, ADR_FOLDER = "docs/PRD.md", "docs/tdd", "docs/adr"
ADR_INDEX, BLOCKERS, LEARNINGS = f"{ADR_FOLDER}/INDEX.md", f"{TDD_FOLDER}/BLOCKERS.md", f"{TDD_FOLDER}/LEARNINGS.md"
ADR_FOLDERS = (ADR_FOLDER, "doc/adr", "docs/decisions", "docs/architecture/decisions")
ADR_POINTER = ".adr-dir"  # where adr-tools keeps the name of its folder
SPECS = "specs"
EMPTY_INDEX = (
    "# ADR Index\n\n> Only accepted ADRs bind new designs.\n\n| # | Title | Status | Scope |\n|---|---|---|---|\n"
)

_SINGLE: dict[str, Kind] = {
    PRD.lower(): "prd",
    ADR_INDEX.lower(): "index",
    BLOCKERS.lower(): "blockers",
    LEARNINGS.lower(): "learnings",
}
_FEATURE: dict[str, Kind] = {"spec.md": "spec", "plan.md": "plan", "tasks.md": "tasks"}
_NUMBERED = re.compile(r"([0-9]{4})-[^\x00-\x1f]*\.md", re.IGNORECASE)


def kind_of(path: str, adr_folder: str = "") -> Kind | None:
    folder, _, name = path.lower().rpartition("/")
    if _NUMBERED.fullmatch(name):
        return (
            "tdd" if folder == TDD_FOLDER else "adr" if folder in (*ADR_FOLDERS, adr_folder.lower() or None) else None
        )
    if folder in (TDD_FOLDER, ADR_FOLDER) and re.fullmatch(r"[0-9]+[^\x00-\x1f]*\.md", name):
        return "misnamed"
    return _FEATURE.get(name) if folder.rpartition("/")[0] == SPECS else _SINGLE.get(path.lower())


def number_of(path: str) -> int | None:
    return int(found[1]) if (found := _NUMBERED.fullmatch(path.rpartition("/")[2])) else None


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_inside(path: str) -> bool:
    """Whether a path that a document names stays in the repository."""
    return not re.match(r"[/\\~]|[A-Za-z]:[/\\]", path) and ".." not in re.split(r"[/\\]", path)


def named_adr_folder(pointer: bytes) -> str:
    text = pointer.decode("utf-16" if pointer.startswith(b"\xff\xfe") else "utf-8-sig", "replace")  # PowerShell's `>`
    folder = text.strip().replace("\\", "/").removeprefix("./").rstrip("/")
    return folder if is_inside(folder) and folder.isprintable() else ""


def slug(title: str) -> str:
    return re.sub(r"[\W_]+", "-", normalize("NFC", title).lower())[:50].strip("-") or "untitled"
