import json

import pytest

from gates_app.toolchains import Toolchain, detect_languages


@pytest.fixture
def folder_with(tmp_path):
    def make(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path

    return make


@pytest.mark.parametrize(
    ("names", "languages"),
    [
        (["README.md"], []),
        (["requirements.txt", "package.json"], ["python", "javascript"]),
        (["package.json", "tsconfig.json"], ["typescript"]),
        (["go.mod", "release.py"], ["go"]),
        (["Cargo.toml"], ["rust"]),
        (["index.js"], ["javascript"]),
        (["src/index.ts"], ["typescript"]),
    ],
)
def test_languages_are_known_by_manifest_and_otherwise_by_source(folder_with, names, languages):
    assert detect_languages(folder_with(dict.fromkeys(names, ""))) == languages


@pytest.mark.parametrize(
    ("language", "files", "checks"),
    [
        (
            "python",
            {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n[tool.pytest.ini_options]"},
            {"test": "pytest -q", "typecheck": "mypy .", "lint": "ruff check ."},
        ),
        ("python", {"uv.lock": "", "conftest.py": ""}, {"setup": "uv sync", "test": "uv run pytest -q"}),
        ("python", {"tests/test_a.py": "import unittest\n"}, {"test": "python -m unittest discover"}),
        (
            "typescript",
            {
                "package.json": {"scripts": {"test": "node --test"}, "devDependencies": {"eslint": "9"}},
                "pnpm-lock.yaml": "",
                "tsconfig.json": '// mine\n{"references": []}',
            },
            {
                "setup": "pnpm install",
                "test": "pnpm run test",
                "typecheck": "pnpm exec tsc -b",
                "lint": "pnpm exec eslint .",
            },
        ),
        (
            "javascript",
            {"package.json": {"packageManager": "yarn@4", "scripts": {"test": 'echo "Error: no test specified"'}}},
            {"setup": "yarn install"},
        ),
        ("javascript", {"package.json": "{broken"}, {}),
        ("javascript", {"package.json": {"scripts": [], "devDependencies": 3}}, {"setup": "npm install"}),
        (
            "go",
            {"go.mod": "", ".golangci.yml": ""},
            {"test": "go test ./...", "typecheck": "go vet ./...", "lint": "golangci-lint run ./..."},
        ),
        (
            "rust",
            {"Cargo.toml": "", "clippy.toml": ""},
            {"test": "cargo test", "typecheck": "cargo check", "lint": "cargo clippy --all-targets -- -D warnings"},
        ),
    ],
)
def test_checks_follow_the_projects_own_tools(folder_with, language, files, checks):
    assert Toolchain(folder_with(files), language).checks() == checks


def test_a_tool_other_than_the_default_is_kept(folder_with):
    chain = Toolchain(folder_with({"requirements-dev.txt": "black==24\nflake8\n"}), "python")

    assert chain.missing() == {"test framework": "pytest"}


def test_a_comment_or_a_plug_in_is_not_the_tool(folder_with):
    package = {"description": "prettier", "devDependencies": {"eslint-config-prettier": "1"}}
    root = folder_with(
        {"pyproject.toml": "# try ruff and pytest\ndescription = 'A black box'", "package.json": package}
    )

    assert (Toolchain(root, "python").tools, Toolchain(root, "javascript").tools) == ({}, {})


def test_a_crate_inherits_its_workspaces_edition(folder_with):
    root = folder_with({"Cargo.toml": 'edition = "2024"', "shop/Cargo.toml": "edition.workspace = true"})

    assert Toolchain(root / "shop", "rust").rust_edition() == "2024"
