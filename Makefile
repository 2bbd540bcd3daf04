PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/installed
	$(BIN)/throughline serve

test: .venv/installed-dev tests/clients/node_modules/.installed
	$(BIN)/pytest -n auto -q $(if $(ALL),,-m "not slow")

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

# Without npm, the tests that drive real clients skip and say so.
tests/clients/node_modules/.installed: tests/clients/package.json
	-npm install --prefix tests/clients --no-package-lock --no-audit --no-fund --loglevel=error && touch $@
