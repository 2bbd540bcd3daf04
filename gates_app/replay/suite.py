"""Runs the project's test command in a checkout, and makes whichever runner it reaches report on each test."""

import contextlib
import json
import re
import shlex
import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from gates_app.replay.checkout import UNEDITED, Checkout, Edits
from gates_app.replay.reports import EVERYTHING, Reader, Results, path_of
from gates_app.replay.shell import Ended
from gates_app.replay.sources import is_script
from throughline_site.core.refusals import Invalid

RERUNS = 2
_KNOWN = re.compile(r"\b(pytest|py\.test|jest|vitest|mocha|go test|cargo test)\b|\bnode\b[^&|;]* --test\b")
_NOTHING_LOADED = re.compile(
    r"ImportError while loading conftest|Error importing plugin|could not compile|Exception during run"
    r"|Cannot find module|does not provide an export"
)
_LARGEST_REPORT = 200_000_000


@dataclass
class Run:
    results: Results
    ended: Ended
    flaky: set[str] = field(default_factory=set)

    @property
    def is_green(self) -> bool:
        return self.results.readable and not self.results.having("failed") and not self.results.unloaded


class Suite:
    def __init__(self, checkout: Checkout, command: str) -> None:
        self.checkout = checkout
        self.command = re.sub(r"\bcargo test\b(?!.*--no-fail-fast)", "cargo test --no-fail-fast", command)
        if command.count("pytest") > 1:  # only with injected/sitecustomize.py does each have a report of its own
            self.command = re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="${PYTHONPATH%%:*}":', self.command)
        self.test_files: set[str] = set()  # those seen to hold tests, which a selection can leave out
        # Then none is left out, since the command may name it.
        self.starts_pytest_again = False

    @property
    def names_a_known_runner(self) -> bool:
        return bool(_KNOWN.search(self._spelled_out()))

    def run(
        self,
        edits: Edits = UNEDITED,
        only: Collection[str] | None = None,
        *,
        reruns: int = 0,
        seconds: float | None = None,
    ) -> Run:
        """`only` names test files. A runner that cannot select runs everything, and the rest is dropped."""
        others = set() if only is None else self.test_files - set(only)
        # Scripts are emptied instead of removed, since the command may name them.
        emptied = {path: b"" for path in others if is_script(path) and edits.get(path, self.checkout.read(path))}
        goes_on = self.starts_pytest_again  # never in a suite's first run, whose exit status is judged
        with self.checkout.edited({**edits, **emptied}):
            run = self._once(others, seconds, goes_on)
            for _ in range(reruns):
                failed = run.results.having("failed")
                if not failed or run.ended.status is None:
                    break
                again = self._once(others, seconds, goes_on)
                healed = failed & again.results.having("passed")
                run.flaky |= healed
                run.results.cases |= {test: again.results.cases[test] for test in healed}
                run.ended = again.ended
        self.test_files |= set(map(path_of, run.results.cases))
        return run

    def _once(self, others: set[str], seconds: float | None, goes_on: bool) -> Run:
        checkout, reports = self.checkout, self.checkout.tools / "reports"
        _refuse_links(reports)
        shutil.rmtree(reports, ignore_errors=True)
        reports.mkdir(parents=True, exist_ok=True)
        files = checkout.files()
        variables = self._variables(set() if self.starts_pytest_again else others)
        ended = checkout.run(self.command, variables | {"GATE_GOES_ON": "1" * goes_on}, seconds)
        _refuse_links(reports)
        (reports / "pytest-nested.xml").unlink(missing_ok=True)
        self.starts_pytest_again |= len(list(reports.glob("pytest-*"))) > 1
        reader = Reader(str(checkout.folder), files, ended.output)
        written = sorted(reports.glob("*")) or [
            checkout.folder / path for path in sorted(checkout.files() - files) if path.endswith(".xml")
        ]
        for file in written:
            if file.is_file() and not file.is_symlink() and file.stat().st_size < _LARGEST_REPORT:
                reader.document(file.read_bytes())
                file.unlink()
        if "go.mod" in files:
            reader.go()
        if "Cargo.toml" in files:
            reader.cargo()
        results = reader.results
        results.readable &= ended.status is not None
        if not results.readable and ended.status and _NOTHING_LOADED.search(ended.output):
            results.unloaded[EVERYTHING] = ended.output[-20_000:]
        results.cases = {test: case for test, case in results.cases.items() if path_of(test) not in others}
        results.unloaded = {path: why for path, why in results.unloaded.items() if path not in others}
        return Run(results, ended)

    def _variables(self, others: set[str]) -> dict[str, str]:
        tools, folder, spelled = self.checkout.tools, self.checkout.folder, self._spelled_out()
        # pytest expands the variable, which injected/sitecustomize.py sets anew in each Python.
        pytest = [f"--junitxml={tools}/reports/pytest$GATE_REPORT.xml", "-o", "junit_family=xunit1", "--maxfail=0"]
        pytest += ["--continue-on-collection-errors"]
        # The size of one variable is limited, and leaving out fewer files only costs time.
        pytest += [f"--ignore={folder / path}" for path in sorted(others) if path.endswith(".py")][:600]
        variables = {"PYTEST_ADDOPTS": shlex.join(pytest)}
        if re.search(r"\bgo test\b", spelled):
            variables["GOFLAGS"] = f"{self.checkout.env.get('GOFLAGS', '')} -json -count=1"
        node = [f"--require={tools}/reporters.cjs"]
        if re.search(r" --test\b", spelled):
            node += ["--test-reporter=junit", f"--test-reporter-destination={tools}/reports/node.xml"]
            if "--test-reporter" not in spelled:
                node.append("--test-reporter=spec")
            if "--test-reporter-destination" not in spelled:
                node.append("--test-reporter-destination=stdout")
        quoted = (json.dumps(option, ensure_ascii=False) for option in node)
        return variables | {"NODE_OPTIONS": " ".join([self.checkout.env.get("NODE_OPTIONS", ""), *quoted]).strip()}

    def _spelled_out(self) -> str:
        """The command, with the text of the package scripts and files that it names."""
        scripts: dict[str, str] = {}
        with contextlib.suppress(ValueError, KeyError, TypeError):
            scripts = dict(json.loads(self.checkout.read("package.json") or b"{}")["scripts"])
        text = self.command
        for _ in range(3):
            for name in re.findall(r"\b(?:npm|pnpm|yarn|bun) (?:run(?:-script)? )?(?:-\S+ )*([\w:.-]+)", text):
                text += f"\n{scripts.pop(name, '')}"
        named = ["Makefile" if word == "make" else word for word in text.split() if len(word) < 200]
        wrappers = (self.checkout.read(word) or b"" for word in named if not word.endswith(".json"))
        return "\n".join([text, *(content.decode(errors="replace") for content in wrappers)])


def _refuse_links(folder: Path) -> None:
    """We are not confined, and are about to read and delete there."""
    if folder.resolve() != folder:
        raise Invalid("A command replaced the gate's folder of reports with a link.")
