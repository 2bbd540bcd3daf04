"""`throughline lint`. It starts without Django, since it needs no database and runs on every save."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from decisions_app.documents import layout
from decisions_app.documents.adrs import Adr
from decisions_app.documents.findings import Finding
from packages_app.designs.library import Library, list_commit, spelt
from packages_app.designs.lint import lint as find_faults
from throughline_site.core import branches
from throughline_site.core.git import find_repository
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli.output import print_json, say, with_json_option

_DESIGN_FIELDS = ("path", "number", "title", "status", "requirements", "adrs", "supersedes", "touched_files")
_DECISION_FIELDS = ("path", "number", "title", "status", "scope", "supersedes", "superseded_by")


@with_json_option
@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--github", is_flag=True, help="Print annotations for GitHub Actions.")
def lint(paths: tuple[Path, ...], github: bool, as_json: bool) -> None:
    """Check the PRD, TDDs and ADRs. With paths, report only on those."""
    root = root_of(paths[0].parent if paths and paths[0].is_file() else paths[0] if paths else Path.cwd())
    chosen = [_within(root, path) for path in paths]
    files = [file for path in paths for file in (path.glob("*") if path.is_dir() else [path])]
    library = Library.in_folder(
        root, [_within(root, file) for file in files if layout.number_of(file.name) is not None]
    )

    def is_chosen(path: str) -> bool:
        return not chosen or any(Path(path).is_relative_to(one) for one in chosen)

    for one in chosen:
        if not any(Path(reading.path).is_relative_to(one) for reading in library.readings) and (root / one).is_file():
            raise Invalid(f"{one} is not a design document; TDDs and ADRs are named NNNN-slug.md.")
    findings = [finding for finding in find_faults(library, *_at_fork(root, library)) if is_chosen(finding.path)]
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        designs, decisions = (
            [{name: getattr(one, name) for name in names} for one in documents if is_chosen(one.path)]
            for documents, names in ((library.designs, _DESIGN_FIELDS), (library.decisions, _DECISION_FIELDS))
        )
        requirements = [one for one in library.requirements if is_chosen(one.path)]
        print_json({"requirements": requirements, "designs": designs, "decisions": decisions, "findings": findings})
    else:
        documents = sum(is_chosen(reading.path) for reading in library.readings)
        total = f"Documents: {documents}. Errors: {errors}. Warnings: {len(findings) - errors}."
        say("\n".join([*map(_annotation if github else str, findings), total]))
    sys.exit(1 if errors else 0)


def root_of(folder: Path) -> Path:
    folder = folder.resolve()
    if repository := find_repository(folder):
        return repository.worktree
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder


def _within(root: Path, path: Path) -> str:
    place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if not place.is_relative_to(root):
        raise Invalid(f"{path} is outside {root}; lint one repository at a time.")
    return place.relative_to(root).as_posix()


def _at_fork(root: Path, library: Library) -> tuple[list[Adr], list[str]]:
    """The ADRs, and the paths of all documents, where this branch left the integration branch, if that is known."""
    adrs: list[Adr] = []
    ours, has_history = spelt(root, layout.ADR_FOLDER), any(one.is_history for one in library.designs)
    if ((root / ours).is_dir() or has_history) and (root / ".git").exists():
        with suppress(Invalid):
            base = branches.git(root, "merge-base", "HEAD", branches.integration(root).commit)
            if branches.git(root, "diff", "--name-only", base, "--", ours):
                adrs = Library.at_commit(root, base, only="adr").decisions
            return adrs, list(list_commit(root, base)) if has_history else []
    return [], []


def _annotation(finding: Finding) -> str:
    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(letter):02X}" if letter in "%\r\n" + more else letter for letter in text)

    place = f"file={escaped(finding.path, ':,')},line={finding.line},title={finding.rule}"
    return f"::{finding.severity} {place}::{escaped(f'{finding.message} {finding.fix}')}"
