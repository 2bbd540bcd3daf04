"""What a project is written in, which tools it has, and the commands that check it. Reads files, runs nothing."""

import re
import shlex
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from gates_app.languages import LANGUAGES, Job, Tool
from throughline_site.core.files import read_json_object

NODE_LANGUAGES = ("javascript", "typescript")
_LOCKFILES = {
    "python": {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"},
    "node": {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"},
}
_PYTHON_SETUP = {"uv": "uv sync", "poetry": "poetry install", "pdm": "pdm install", "pipenv": "pipenv install --dev"}
_NODE_RUN = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_CHECKS = {
    "ruff": "ruff check .",
    "flake8": "flake8",
    "pylint": "pylint --recursive=y .",
    "pytest": "pytest -q",
    "unittest": "python -m unittest discover",
    "eslint": "eslint .",
    "oxlint": "oxlint",
    "biome": "biome lint .",
    "jest": "jest",
    "mocha": "mocha",
    "vitest": "vitest run",
    "golangci-lint": "golangci-lint run ./...",
    "staticcheck": "staticcheck ./...",
    "go test": "go test ./...",
    "clippy": "cargo clippy --all-targets -- -D warnings",
    "cargo test": "cargo test",
}


def detect_languages(root: Path) -> list[str]:
    """By manifest; failing that, by the source files near the top."""
    found = [name for name, language in LANGUAGES.items() if _matches(root, *language.manifests)]
    if not found:
        suffixes = {path.suffix for path in _matches(root, "*.*", "src/*.*")}
        found = [name for name, language in LANGUAGES.items() if suffixes & set(language.suffixes)]
        if not suffixes & {".ts", ".tsx"}:
            found = [name for name in found if name != "typescript"]
    return [name for name in found if not (name == "javascript" and "typescript" in found)]


class Toolchain:
    """One language's tools in one folder, as they were when first asked for."""

    def __init__(self, root: Path, language: str) -> None:
        self.root, self.language = root, language
        self.is_node = language in NODE_LANGUAGES

    @cached_property
    def package_manager(self) -> str:
        if self.language in ("go", "rust"):
            return "go" if self.language == "go" else "cargo"
        lockfiles = _LOCKFILES["node" if self.is_node else "python"]
        if locked := [manager for name, manager in lockfiles.items() if (self.root / name).exists()]:
            return locked[0]
        if not self.is_node:
            return "poetry" if "[tool.poetry" in self._declared else "pip"
        named = str(self._package.get("packageManager")).partition("@")[0]
        return named if named in _NODE_RUN else "npm"

    @cached_property
    def tools(self) -> dict[Job, Tool]:
        found = {
            job: present[0]
            for job, choices in LANGUAGES[self.language].tools.items()
            if (present := [tool for tool in choices if self._has(tool)])
        }
        own: dict[Job, str] = {"test framework": "test", "linter": "lint", "formatter": "format"}
        for job, script in own.items():
            if script in self._scripts:
                found.setdefault(job, Tool(f"the {script} script"))
        if self.language == "python" and "test framework" not in found:
            tests = _matches(self.root, "test*.py", "*/test*.py")
            if any(re.search(r"(?m)^(import|from) unittest\b(?!\.mock| import mock)", _text(path)) for path in tests):
                found["test framework"] = Tool("unittest")
        return found

    def missing(self) -> dict[Job, str]:
        """The default for each job that nothing does."""
        return {job: tools[-1].name for job, tools in LANGUAGES[self.language].tools.items() if job not in self.tools}

    def checks(self) -> dict[str, str]:
        """Shell commands for setup, test, typecheck and lint, in a fresh checkout. One that is unknown is left out."""
        names = {job: tool.name for job, tool in self.tools.items()}
        commands = {
            "test": _CHECKS.get(names.get("test framework", ""), ""),
            "typecheck": self._typecheck(),
            "lint": _CHECKS.get(names.get("linter", ""), ""),
        }
        setup, prefix = self._environment()
        checks = {"setup": setup} | {name: command and prefix + command for name, command in commands.items()}
        for name, script in (("test", "test"), ("typecheck", "type-check"), ("typecheck",) * 2, ("lint", "lint")):
            if script in self._scripts:
                checks[name] = f"{self.package_manager} run {script}"
        return {name: command for name, command in checks.items() if command}

    def program(self, name: str) -> str | None:
        """The project's own copy, otherwise the one on PATH."""
        own = (self.root / folder for folder in ("node_modules/.bin", ".venv/bin", "venv/bin", ".venv/Scripts"))
        return next(filter(None, (shutil.which(name, path=folder) for folder in own)), None) or shutil.which(name)

    def rust_edition(self) -> str:
        """A member of a workspace may inherit it from a manifest above."""
        manifests = "\n".join(_text(folder / "Cargo.toml") for folder in (self.root, *self.root.parents))
        found = re.search(r"""(?m)^edition\s*=\s*["'](\d{4})""", manifests)
        return found[1] if found else "2015"

    def _environment(self) -> tuple[str, str]:
        """What installs the dependencies, and what goes before a tool's name to run it among them."""
        manager = self.package_manager
        if self.is_node:
            is_locked = manager == "npm" and (self.root / "package-lock.json").exists()
            install = "npm ci" if is_locked else f"{manager} install"
            return install if self._package else "", f"{_NODE_RUN[manager]} "
        if manager in _PYTHON_SETUP:
            return _PYTHON_SETUP[manager], f"{manager} run "
        lists = _matches(self.root, "requirements*.txt") if manager == "pip" else []
        if not (lists and (self.root / ".venv").is_dir()):
            return "", ""
        wanted = [word for path in lists for word in ("-r", path.name)]
        wanted += ["-e", "."] * ("[build-system]" in self._declared)
        return f"python3 -m venv .venv && .venv/bin/pip install -q {shlex.join(wanted)}", ".venv/bin/"

    def _typecheck(self) -> str:
        if self.language in ("go", "rust"):
            return "go vet ./..." if self.language == "go" else "cargo check"
        if self.is_node:
            settings = _text(self.root / "tsconfig.json")  # which may hold comments, so it is not parsed
            return settings and ("tsc -b" if '"references"' in settings else "tsc --noEmit")
        if _matches(self.root, "mypy.ini", ".mypy.ini") or re.search(r"\[(tool\.)?mypy\]", self._declared):
            return "mypy ."
        return "pyright" if _matches(self.root, "pyrightconfig.json") or "[tool.pyright]" in self._declared else ""

    def _has(self, tool: Tool) -> bool:
        # A plug-in's name, such as flake8-bugbear or eslint-config-prettier, is not the tool's.
        named = re.search(rf"(?<![\w-]){re.escape(tool.name)}(?![\w/-])", self._declared)
        return bool(named or _matches(self.root, *tool.settings) or (tool.ships_as and shutil.which(tool.ships_as)))

    @cached_property
    def _package(self) -> dict[str, Any]:
        return read_json_object(self.root / "package.json") if self.is_node else {}

    @cached_property
    def _scripts(self) -> dict[str, Any]:
        scripts = self._package.get("scripts")
        listed = scripts.items() if isinstance(scripts, dict) else ()
        return {name: text for name, text in listed if "no test specified" not in str(text)}  # from `npm init`

    @cached_property
    def _declared(self) -> str:
        """The text in which a project names its tools, without comments or what it says of itself."""
        if self.is_node:
            parts = [self._package.get(key) for key in ("dependencies", "devDependencies")]
            return " ".join(map(str, [*parts, *self._scripts.values(), *self._package]))
        patterns = (*LANGUAGES[self.language].manifests, "requirements/*.txt", "tox.ini", ".pre-commit-config.yaml")
        return re.sub(
            r"(?m)#.*|^\s*(description|keywords|name)\s*=.*", "", "\n".join(map(_text, _matches(self.root, *patterns)))
        )


def _matches(root: Path, *patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""
