"""Writes new ADRs and TDDs into a working folder. It commits nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from django.utils import timezone
from filelock import FileLock

from decisions_app.documents import layout
from decisions_app.documents.adrs import index_tables, mend_index
from decisions_app.documents.outline import Unreadable, decode, read_outline
from decisions_app.revisiting import HOW_TO_WRITE, read_rule
from packages_app.designs.library import Library, spelt
from packages_app.models import Package
from throughline_site.core import branches
from throughline_site.core.files import write_atomically
from throughline_site.core.git import Repository
from throughline_site.core.refusals import Conflict, Invalid, NotFound

TDD_SECTIONS = (
    *("Approach", "Components & interfaces", "Data & state", "Sequencing / implementation plan"),
    *("Failure modes & edge cases", "Verification plan", "Evaluation rubric", "Requirement traceability"),
    *("Dependencies considered", "PRD conflicts surfaced (and resolution)", "Decisions to promote (ADR candidates)"),
    *("Touched files", "Expected diff size"),
)


def write_adr(
    repository: Repository,
    title: str,
    sections: Mapping[str, str],
    *,
    status: str = "accepted",
    scope: str = "",
    paths: Sequence[str] = (),
    revisit: str = "",
    supersedes: Sequence[int] = (),
    origin: str = "",
) -> str:
    root = repository.worktree
    if not sections["Decision"].strip():
        raise Invalid("The decision must not be blank.")
    if supersedes and status != "accepted":
        raise Invalid("Only an accepted ADR supersedes another; drop --status, since merging is what approves it.")
    try:
        rule = read_rule(revisit)
    except ValueError as error:
        raise Invalid(f"--revisit must be {HOW_TO_WRITE}: {error}.") from None
    with _one_at_a_time(repository):
        adrs = Library.in_folder(root).decisions
        _refuse_repeat(origin, {adr.origin: adr.path for adr in adrs})
        folders = [layout.folder_of(adr.path) for adr in adrs]
        ours = spelt(root, layout.ADR_FOLDER)
        folder = ours if ours in folders or not folders else folders[0]
        standing = {
            one.number: (one.path, one.status_line, one.status) for one in adrs if layout.folder_of(one.path) == folder
        }
        number = _next_number(root, folder)
        header = {"Status": status, "Date": str(timezone.localdate()), "Scope": scope or "general"}
        header |= {"Paths": ", ".join(f"`{path}`" for path in paths if path.strip()), "Revisit": str(rule)}
        header |= {"Supersedes": _listed(supersedes), "Promoted from": origin}
        path = f"{folder}/{number:04}-{layout.slug(title)}.md"
        _write(
            root,
            {path: _document(f"{number:04}. ", title, header, sections)} | _flips(root, standing, supersedes, number),
        )
        if folder == ours:
            write_index(root)
    return path


def write_tdd(
    repository: Repository, title: str, refs: Sequence[str], supersedes: Sequence[int], package: Package | None = None
) -> str:
    """A skeleton: lint fails it until every section is written."""
    root = repository.worktree
    with _one_at_a_time(repository):
        library = Library.in_folder(root)
        known = {one.id for one in library.requirements}
        for id in set(refs) - known:
            raise NotFound(f"The PRD in this folder has no {id}; `throughline lint --json` lists its requirements.")
        _refuse_repeat(package.origin if package else "", {one.origin: one.path for one in library.designs})
        standing = {
            one.number: (one.path, one.lines.get("status", 0), one.status)
            for one in library.designs
            if one.number is not None
        }
        folder = spelt(root, layout.TDD_FOLDER)
        number = _next_number(root, folder)
        revision = ""
        with suppress(branches.GitFailed):  # before the first commit
            revision = branches.last_commit(root, "HEAD", library.prd_path)[:12]
        header = {"Status": "draft", "PRD refs": ", ".join(refs) or " ", "PRD-rev": revision or " "}
        header |= {"ADR constraints": "none", "Supersedes": _listed(supersedes)}
        sections = dict.fromkeys(TDD_SECTIONS, "")
        if package:
            header["Promoted from"] = package.origin
            left_out = f"\n\nOut of scope: {package.out_of_scope}" if package.out_of_scope else ""
            sections |= {"Approach": package.goal + left_out, "Verification plan": package.acceptance_criteria}
            sections["Touched files"] = "\n".join(f"- `{glob}`" for glob in package.paths_glob)
        path = f"{folder}/{number:04}-{layout.slug(title)}.md"
        text = _document(f"TDD {number:04}: ", title, header, sections)
        _write(root, {path: text} | _flips(root, standing, supersedes, number))
    return path


def write_index(root: Path) -> str:
    """Only the table's rows are replaced; whatever is written around them stays."""
    library = Library.in_folder(root)
    for reading in (*library.of_kind("adr"), *library.of_kind("index")):
        if not (reading.is_sound or reading.adr) and layout.folder_of(reading.path).lower() == layout.ADR_FOLDER:
            raise Invalid(f"The index was left as it is. {reading.findings[0]}")
    adrs = [adr for adr in library.decisions if layout.folder_of(adr.path).lower() == layout.ADR_FOLDER]
    path = next((one.path for one in library.of_kind("index")), f"{spelt(root, layout.ADR_FOLDER)}/INDEX.md")
    text = (root / path).read_bytes().decode() if (root / path).exists() else layout.EMPTY_INDEX
    end = "\r\n" if "\r\n" in text else "\n"
    if not (tables := index_tables(read_outline(decode(text.encode())))):
        text = end.join([text.rstrip(), "", *layout.EMPTY_INDEX.splitlines()[-2:], ""])
        tables = index_tables(read_outline(decode(text.encode())))
    lines = re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))
    mend_index(lines, tables, adrs)
    _write(root, {path: end.join([*lines, ""])})
    return path


@contextmanager
def _one_at_a_time(repository: Repository) -> Iterator[None]:
    """Two agents, in two worktrees or on two machines, must not draw one number."""
    branches.fetch(repository.worktree)
    with FileLock(repository.common_dir / "throughline-numbering.lock"):
        yield


def _next_number(root: Path, folder: str) -> int:
    """Above any that a branch has ever had, or that a worktree holds uncommitted."""
    ever = branches.git(root, "log", "--all", "-z", "--format=", "--name-only", "--no-renames", "--", folder).split(
        "\0"
    )
    listed = branches.git(root, "worktree", "list", "--porcelain").split("\n")
    worktrees = [root, *(Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree "))]
    names = [*ever, *(file.name for worktree in worktrees for file in (worktree / folder).glob("*"))]
    highest = max((layout.number_of(name) or 0 for name in names), default=0)
    if highest >= 9999:
        raise Conflict(f"{folder} has used the number 9999, the last with four digits.")
    return highest + 1


def _refuse_repeat(origin: str, promoted: Mapping[str, str]) -> None:
    if origin and origin in promoted:
        raise Conflict(f"That has been promoted already, to {promoted[origin]}.")


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(f"{number:04}" for number in dict.fromkeys(numbers))


def _document(prefix: str, title: str, header: Mapping[str, str], sections: Mapping[str, str]) -> str:
    if not title.strip():
        raise Invalid("The title must not be blank.")
    fields = [f"{name}: {' '.join(value.splitlines())}".rstrip() for name, value in header.items() if value]
    body = [f"\n## {name}\n\n{_contained(text)}".rstrip() for name, text in sections.items()]
    return "\n".join([f"# {prefix}{' '.join(title.split())}", *fields, *body]) + "\n"


def _contained(text: str) -> str:
    """Quoted, if a heading or an open fence in it would change the document's structure."""
    text = "\n".join(text.strip().splitlines())
    with suppress(Unreadable):
        outline = read_outline(decode(f"## First\n\n{text}\n\n## Last".encode(errors="replace")))
        headings = [section.heading for section in outline.sections[1:]]
        if headings == ["First", "Last"] and not outline.unclosed_fence and "<!--" not in text:
            return text
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def _flips(root: Path, standing: Mapping[int, tuple[str, int, str]], numbers: Sequence[int], by: int) -> dict[str, str]:
    """Each predecessor with its status line changed, and not a byte else."""
    flipped = {}
    for number in numbers:
        if number not in standing:
            raise NotFound(f"There is no {number:04} to supersede in this folder.")
        path, line, status = standing[number]
        if status in ("superseded", "unknown"):
            raise Conflict(f"{path} has {'no status to change' if status == 'unknown' else 'been superseded already'}.")
        lines = (root / path).read_bytes().splitlines(keepends=True)
        label = re.match(rb"(?i).*?status[*_ ]*:[*_]*", lines[line - 1])
        start = label[0] + b" superseded" if label else b"Superseded"
        end = lines[line - 1][len(lines[line - 1].rstrip(b"\r\n")) :]
        lines[line - 1] = start + f" by {by:04}".encode() + end
        flipped[path] = b"".join(lines).decode()
    return flipped


def _write(root: Path, files: Mapping[str, str]) -> None:
    for path in files:
        if not (root / path).resolve().is_relative_to(root.resolve()):
            raise Invalid(f"{path} is a link out of the repository; nothing was written.")
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(root / path, text.encode(errors="replace"))
