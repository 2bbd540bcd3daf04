"""The files that a project starts with. None is ever overwritten."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from decisions_app.documents import layout
from throughline_site.core.branches import SETTINGS_FILE
from throughline_site.core.refusals import Invalid

BUILD_LOGS = f"{layout.TDD_FOLDER}/.implement-logs/"
_KEEP = f"{layout.TDD_FOLDER}/.gitkeep"

_PRD_SECTIONS = {
    "Problem & context": "What is wrong today, and for whom.",
    "Users & goals": "Who uses this, and what success is for them.",
    "Requirements": "One bullet each: a bold id and title, what and why, then the acceptance criterion.",
    "Non-goals": "What this will not do.",
    "Constraints & assumptions": "What is fixed, and what is taken as true.",
    "Open questions": "What nobody has answered yet.",
    "Evaluation rubric": "A table by which this document is graded.",
}
_README = """# Documents

| Where | Holds | Written with |
|---|---|---|
| [PRD.md](PRD.md) | Requirements: what the product does, and why | `prd-author` |
| [tdd/](tdd/) | Technical designs: how, one buildable piece each | `tdd-author` |
| [adr/](adr/INDEX.md) | Decisions that outlast one design | `adr-new` |

A document is approved by merging it. An accepted ADR or an implemented TDD is never rewritten: a new one
supersedes it. `throughline lint` checks them all.
"""


def documents(root: Path) -> dict[str, str]:
    sections = "".join(f"\n## {heading}\n\n<!-- {hint} -->\n" for heading, hint in _PRD_SECTIONS.items())
    files = {
        layout.PRD: f"# Product Requirements: {' '.join(root.name.split())}\n{sections}",
        layout.ADR_INDEX: layout.EMPTY_INDEX,
        "docs/README.md": _README,
    }
    return files if any(root.glob(f"{layout.TDD_FOLDER}/*")) else files | {_KEEP: ""}


def settings(branch: str, checks: Mapping[str, str]) -> dict[str, str]:
    def line(key: str, value: str) -> str:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}\n"

    text = (
        "# Throughline reads this file from the integration branch, never from the branch being judged.\n"
        + line("integration_branch", branch)
        + '\n[checks]  # setup, test, typecheck, lint: detected where absent; "" is off\n'
        + "".join(line(name, command) for name, command in checks.items())
        + '\n[agents]  # author, verifier, reviewer: "claude" or "codex", with ":MODEL" if wanted\n'
    )
    return {SETTINGS_FILE: text}


def check_writable(root: Path, names: Sequence[str]) -> None:
    for name in names:
        path = root / name
        if not path.resolve().is_relative_to(root):
            raise Invalid(f"{path} leads out of the repository by a link; replace the link, and run this again.")
        if blocked := [folder for folder in path.parents if folder.exists() and not folder.is_dir()]:
            raise Invalid(f"{blocked[0]} is a file where a folder must go; move it, and run this again.")


def write_missing(root: Path, files: Mapping[str, str]) -> list[str]:
    check_writable(root, list(files))
    missing = [name for name in files if not _exists_in_any_case(root / name)]
    for name in missing:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(files[name].encode(errors="replace"))
    return missing


def add_lines(root: Path, name: str, lines: Sequence[str]) -> list[str]:
    """Appends those that the file lacks, with its own line ends. Names the file if it changed."""
    check_writable(root, [name])
    path = root / name
    content = path.read_bytes() if path.exists() else b""
    present = {line.strip().strip("/") for line in content.decode("utf-8-sig", "replace").splitlines()}
    if not (wanted := [line for line in lines if line.strip("/") not in present]):
        return []
    end = "\r\n" if b"\r\n" in content else "\n"
    lead = end if content and not content.endswith(b"\n") else ""
    with path.open("ab") as file:
        file.write((lead + "".join(line + end for line in wanted)).encode())
    return [name]


def _exists_in_any_case(path: Path) -> bool:
    return path.parent.is_dir() and any(other.name.lower() == path.name.lower() for other in path.parent.iterdir())
