"""The base's version of whatever configures the linter and the type checker, so that a branch cannot turn them off."""

import re
from collections.abc import Sequence
from pathlib import Path

from gates_app.replay.sides import blend
from throughline_site.core.branches import git, read_blobs

_OWN_FILE = re.compile(
    r"\.?(ruff\.toml|mypy\.ini|pylintrc|flake8|clippy\.toml|golangci\.\w+|eslintrc.*|eslintignore)"
    r"|pyrightconfig\.json|eslint\.config\.\w+|biome\.jsonc?|tsconfig.*\.json"
)
_SECTION = re.compile(rb"(?ms)^\[\[?(?:tool\.(?:ruff|mypy|pyright|pylint)|mypy|flake8)\b.*?(?=^\[|\Z)")


def as_on_base(root: Path, base: str, head: str, commands: Sequence[str]) -> dict[str, bytes | None]:
    """The edits that put the head's settings, and the scripts that the commands name, back."""
    edits: dict[str, bytes | None] = {}
    for path in git(root, "diff", "--name-only", "--no-renames", "-z", base, head).split("\0"):
        name = path.rpartition("/")[2]
        is_whole = _OWN_FILE.fullmatch(name) or _is_run("make" if path == "Makefile" else path, commands)
        if (
            path
            and "\n" not in path
            and (is_whole or name in ("pyproject.toml", "setup.cfg", "tox.ini", "package.json"))
        ):
            old, new = read_blobs(root, [f"{base}:{path}", f"{head}:{path}"])
            if is_whole:
                edits[path] = old
            elif name == "package.json":
                edits[path] = blend(path, new, old)
            else:
                edits[path] = b"\n".join([_SECTION.sub(b"", new or b""), *_SECTION.findall(old or b"")])
    return edits


def _is_run(path: str, commands: Sequence[str]) -> bool:
    """Not a file that is only named to be checked, as in `mypy app.py`."""
    started = rf"(^|[;&|]|\b(sh|bash|node|python[\d.]*)\s)\s*(\./)?{re.escape(path)}(\s|$)"
    return any(re.search(started, command) for command in commands)
