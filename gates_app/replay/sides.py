"""Which side of a replay a file is on, and how one that holds both code and test settings is split."""

import json
import re
from collections.abc import Collection
from typing import Literal

from gates_app.replay.sources import is_script
from throughline_site.core.globs import is_for_tests

# "docs" and "project" files travel with the code, but changing them owes no test.
Side = Literal["code", "test", "docs", "project"]
_DOCS = re.compile(
    r"(?i)^(docs?|examples?|bench(marks?)?|changelog\.d|changes|news)/|\.(md|mdx|rst|adoc|bench\.[cm]?[jt]s)$"
    r"|(^|/)(readme|licen[cs]e|changelog|changes|history|authors|contributors|notice|copying)(\.txt)?$"
)
_PROJECT = re.compile(
    r"^\.[^/]+/|(^|/)(\.[^/]*|pyproject\.toml|setup\.cfg|MANIFEST\.in|package(-lock)?\.json|[^/]*\.lock|go\.(mod|sum)"
    r"|pnpm-[^/]*\.yaml|Cargo\.toml|Pipfile|requirements[^/]*\.(txt|in)|tsconfig[^/]*\.json|(mypy|ruff)\.(ini|toml)"
    r"|(eslint|prettier)\.config\.\w+|throughline\.toml|mkdocs\.yml|py\.typed|[^/]*\.pyi|[^/]*\.d\.[cm]?ts)$"
    r"|^requirements/"
)
_RUNNER_KEYS = ("scripts", "jest", "mocha", "vitest", "ava", "c8", "nyc")
_PYTEST_SECTION = re.compile(rb"(?ms)^\[tool[.:]pytest\b.*?(?=^\[|\Z)")
_RUST_TESTS = re.compile(rb"(?ms)^#\[cfg\(test\)\]\s*mod \w+ \{.*?^\}\n?")


def side_of(path: str, command: str) -> Side:
    words: Collection[str] = [word.removeprefix("./") for word in command.split()]
    if is_for_tests(path) or path in words or (path == "Makefile" and "make" in words):
        return "test"
    if _PROJECT.search(path):
        return "project"
    return "docs" if _DOCS.search(path) else "code"


def is_parsed(path: str) -> bool:
    return path.endswith(".py") or is_script(path)


def blend(path: str, code: bytes | None, tests: bytes | None) -> bytes | None:
    """The first version of a file, with the runner's settings or inline tests of the second."""
    name = path.rpartition("/")[2]
    if code is None:
        return None
    if name == "package.json" and tests:
        try:
            ours, theirs = dict(json.loads(code)), dict(json.loads(tests))
        except (ValueError, TypeError):
            return code
        blended = {key: value for key, value in ours.items() if key not in _RUNNER_KEYS}
        blended |= {key: theirs[key] for key in _RUNNER_KEYS if key in theirs}
        return code if blended == ours else json.dumps(blended, indent=2).encode()
    part = _RUST_TESTS if name.endswith(".rs") else _PYTEST_SECTION if name in ("pyproject.toml", "setup.cfg") else None
    if part and part.findall(code) != (wanted := part.findall(tests or b"")):
        return b"\n".join([part.sub(b"", code), *wanted])
    return code
