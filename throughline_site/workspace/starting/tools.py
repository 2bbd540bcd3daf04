"""Installs each language's default tools, and gives an empty project a first test."""

import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gates_app.toolchains import Toolchain
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.starting.scaffold import add_lines, write_missing

COMMAND_SECONDS = 600
IGNORED = {
    "python": ("/.venv/", "__pycache__/"),
    "javascript": ("node_modules/",),
    "typescript": ("node_modules/",),
    "rust": ("/target/",),
}

_ADD = {
    "uv": "uv add --dev",
    "poetry": "poetry add --group dev",
    "pdm": "pdm add --dev",
    "pipenv": "pipenv install --dev",
    "npm": "npm install --save-dev --no-audit --no-fund",
    "pnpm": "pnpm add --save-dev",
    "yarn": "yarn add --dev",
    "bun": "bun add --dev",
    "cargo": "rustup component add",
}
_GOLANGCI_LINT = "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@latest"
_VITEST = 'import { expect, test } from "vitest";\n\ntest("tests run", () => {\n  expect(1 + 1).toBe(2);\n});\n'
_TSCONFIG = {"compilerOptions": {"strict": True, "module": "nodenext", "target": "es2022", "skipLibCheck": True}}
_ESLINT = {
    "javascript": (
        'import js from "@eslint/js";\nimport globals from "globals";\n\n'
        "export default [\n  js.configs.recommended,\n"
        "  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },\n];\n"
    ),
    "typescript": (
        'import js from "@eslint/js";\nimport ts from "typescript-eslint";\n\n'
        "export default [js.configs.recommended, ...ts.configs.recommended];\n"
    ),
}


def start_project(root: Path, language: str) -> list[str]:
    """A manifest and one trivial test. Gives the files that it wrote."""
    name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", root.name.lower())).strip("-") or "project"
    if language == "rust":
        run(root, ["cargo", "init", "--lib", "--vcs", "none", "--name", name])  # its src/lib.rs has a test
        return ["Cargo.toml", "src/lib.rs"]
    if language == "go":
        run(root, ["go", "mod", "init", f"example.com/{name}"])  # a bare name may be the standard library's
        test = 'package main\n\nimport "testing"\n\nfunc TestMainRuns(t *testing.T) {\n\tmain()\n}\n'
        return ["go.mod", *write_missing(root, {"main.go": "package main\n\nfunc main() {}\n", "main_test.go": test})]
    if language == "python":
        files = {
            "pyproject.toml": f'[project]\nname = "{name}"\nversion = "0.1.0"\nrequires-python = ">=3.10"\n',
            "tests/test_smoke.py": "def test_tests_run():\n    assert 1 + 1 == 2\n",
        }
        written = write_missing(root, files)
        if shutil.which("uv"):
            run(root, ["uv", "lock"])
        return written
    package = {"name": name, "private": True, "type": "module", "scripts": {}}
    files = {"package.json": json.dumps(package, indent=2) + "\n"}
    if language == "typescript":
        return write_missing(
            root, files | {"tsconfig.json": json.dumps(_TSCONFIG, indent=2) + "\n", "tests/smoke.test.ts": _VITEST}
        )
    return write_missing(root, files | {"tests/smoke.test.js": _VITEST})


def install(chain: Toolchain, names: Sequence[str]) -> list[str]:
    """Settings are written last, so that a tool whose installation failed is still seen as missing."""
    root, manager = chain.root, chain.package_manager
    if manager == "pip":
        if not (root / ".venv").exists():
            run(root, [shutil.which("python3") or "python", "-m", "venv", ".venv"])
        python = next(root.glob(".venv/Scripts/python.exe"), root / ".venv/bin/python")
        run(root, [str(python), "-m", "pip", "install", "--quiet", *names])
        return add_lines(root, "requirements-dev.txt", names)
    if manager == "go":
        if "golangci-lint" in names and not shutil.which("golangci-lint"):
            run(root, ["go", "install", _GOLANGCI_LINT])
        return write_missing(root, {".golangci.yml": 'version: "2"\n'})
    packages, settings = list(names), {}
    if chain.is_node:
        # Without a package.json, npm would install into the nearest folder above that has one.
        write_missing(root, {"package.json": '{\n  "private": true\n}\n'})
    if "eslint" in names:
        packages += ["@eslint/js", "globals" if chain.language == "javascript" else "typescript-eslint"]
        settings["eslint.config.mjs"] = _ESLINT[chain.language]
    run(root, [*_ADD[manager].split(), *packages])
    return write_missing(root, settings)


def run(root: Path, command: Sequence[str]) -> None:
    shown = shlex.join(command)
    if not (program := shutil.which(root / command[0] if "/" in command[0] else command[0])):
        raise Invalid(f"{command[0]} was not found; install it, or pass --no-add-tools.")
    try:
        done = subprocess.run(
            [program, *command[1:]], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Invalid(
            f"`{shown}` did not finish in {COMMAND_SECONDS} seconds; try again, or pass --no-add-tools."
        ) from None
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).decode(errors="replace").split())[-500:]
        raise Invalid(f"`{shown}` failed ({said or done.returncode}); mend that, or pass --no-add-tools.")
