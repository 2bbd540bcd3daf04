"""The languages and tools that can be recognised. Hooks import this, so it stays light."""

from typing import Literal, NamedTuple

Job = Literal["formatter", "linter", "test framework"]
FILE = "{file}"


class Tool(NamedTuple):
    name: str
    settings: tuple[str, ...] = ()  # globs; naming the tool in a manifest counts too
    ships_as: str = ""  # a program that comes with the language, so that having it is enough
    on_edit: tuple[str, ...] = ()  # a command without FILE looks at the whole project


class Language(NamedTuple):
    manifests: tuple[str, ...]
    suffixes: tuple[str, ...]
    tools: dict[Job, tuple[Tool, ...]]  # the last of each job is the default


_RUFF, _BIOME = ("ruff.toml", ".ruff.toml"), ("biome.json", "biome.jsonc")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_NODE_TOOLS: dict[Job, tuple[Tool, ...]] = {
    "formatter": (
        Tool("dprint", ("dprint.json",), on_edit=("dprint", "fmt", "--allow-no-files", FILE)),
        Tool("biome", _BIOME, on_edit=("biome", "format", "--write", "--no-errors-on-unmatched", FILE)),
        Tool("prettier", (".prettierrc*", "prettier.config.*"), on_edit=("prettier", "--write", FILE)),
    ),
    "linter": (
        Tool("oxlint", (".oxlintrc.json",), on_edit=("oxlint", FILE)),
        Tool("biome", _BIOME, on_edit=("biome", "lint", "--no-errors-on-unmatched", FILE)),
        Tool("eslint", (".eslintrc*", "eslint.config.*"), on_edit=("eslint", FILE)),
    ),
    "test framework": (
        Tool("jest", ("jest.config.*",)),
        Tool("mocha", (".mocharc*",)),
        Tool("vitest", ("vitest.config.*",)),
    ),
}

# In a project with several, the first wins: a package.json often serves only another language's assets.
LANGUAGES = {
    "python": Language(
        ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile"),
        (".py", ".pyi"),
        {
            "formatter": (
                Tool("black", on_edit=("black", "--quiet", FILE)),
                Tool("yapf", (".style.yapf",), on_edit=("yapf", "--in-place", FILE)),
                Tool("ruff", _RUFF, on_edit=("ruff", "format", "--force-exclude", FILE)),
            ),
            "linter": (
                Tool("flake8", (".flake8",), on_edit=("flake8", FILE)),
                Tool("pylint", (".pylintrc", "pylintrc"), on_edit=("pylint", FILE)),
                Tool("ruff", _RUFF, on_edit=("ruff", "check", "--force-exclude", "--output-format=concise", FILE)),
            ),
            "test framework": (Tool("pytest", ("pytest.ini", "conftest.py", "test*/conftest.py")),),
        },
    ),
    "go": Language(
        ("go.mod",),
        (".go",),
        {
            "formatter": (Tool("gofmt", ("go.mod",), on_edit=("gofmt", "-w", FILE)),),
            "linter": (
                Tool("staticcheck", ("staticcheck.conf",), on_edit=("staticcheck", "./...")),
                Tool("golangci-lint", (".golangci.*",), on_edit=("golangci-lint", "run", "./...")),
            ),
            "test framework": (Tool("go test", ("go.mod",)),),
        },
    ),
    "rust": Language(
        ("Cargo.toml",),
        (".rs",),
        {
            "formatter": (Tool("rustfmt", ("*rustfmt.toml",), "rustfmt", ("rustfmt", FILE)),),
            "linter": (
                Tool(
                    "clippy",
                    ("*clippy.toml",),
                    "cargo-clippy",
                    ("cargo", "clippy", "--all-targets", "--", "-D", "warnings"),
                ),
            ),
            "test framework": (Tool("cargo test", ("Cargo.toml",)),),
        },
    ),
    "typescript": Language(("tsconfig.json",), _SCRIPTS, _NODE_TOOLS),
    "javascript": Language(("package.json",), _SCRIPTS, _NODE_TOOLS),
}
