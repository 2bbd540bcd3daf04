"""Formats and lints a file that an agent has just edited, with the tools that its project has."""

import subprocess
import time
from hashlib import sha256
from pathlib import Path

from gates_app.languages import FILE, LANGUAGES, Tool
from gates_app.toolchains import Toolchain
from throughline_site.core import config

TOOL_SECONDS = 25  # two of them fit in the minute that a client may give a hook


def check_edited_file(path: Path, worktree: Path, stamps: Path) -> str:
    """What the formatter or the linter objects to. `stamps` is a folder for when slow linters last ran."""
    language = next((name for name, one in LANGUAGES.items() if path.suffix in one.suffixes), None)
    if language is None or not path.is_relative_to(worktree) or not path.is_file():
        return ""
    # The nearest folder with tools, so that each part of a monorepo is held to its own.
    chains = (Toolchain(folder, language) for folder in path.parents if folder.is_relative_to(worktree))
    for chain in chains:
        tools = [tool for job in ("formatter", "linter") if (tool := chain.tools.get(job)) and tool.on_edit]
        if tools and (language != "rust" or (chain.root / "Cargo.toml").exists()):
            due = (tool for tool in tools if FILE in tool.on_edit or _is_due(chain, stamps))
            return next(filter(None, (_complaint(tool, chain, path, worktree) for tool in due)), "")
    return ""


def _is_due(chain: Toolchain, stamps: Path) -> bool:
    stamp = stamps / f"linted-{sha256(bytes(chain.root)).hexdigest()[:12]}-{chain.language}"
    if stamp.exists() and 0 <= time.time() - stamp.stat().st_mtime < config.lint_debounce_seconds():
        return False
    stamp.touch()
    return True


def _complaint(tool: Tool, chain: Toolchain, path: Path, worktree: Path) -> str:
    name, *arguments = (str(path) if word == FILE else word for word in tool.on_edit)
    if not (program := chain.program(name) or Toolchain(worktree, chain.language).program(name)):
        return ""
    if name == "rustfmt":  # unlike `cargo fmt` it takes one file, but does not read Cargo.toml
        arguments += ["--edition", chain.rust_edition()]
    try:
        done = subprocess.run(
            [program, *arguments], cwd=chain.root, stdin=subprocess.DEVNULL, capture_output=True, timeout=TOOL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"{tool.name} did not finish in {TOOL_SECONDS} seconds, so this edit is unchecked."
    said = (done.stdout + done.stderr).decode(errors="replace").strip()
    return f"{tool.name}, after your edit of {path.relative_to(worktree)}:\n{said}" if done.returncode else ""
