"""Reads each runner's report into one result a test. An id is `path::name`, with any classes or suites between."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from xml.etree import ElementTree

Outcome = Literal["passed", "failed", "skipped"]
EVERYTHING = ""  # as the path of what did not load
_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "pass": "passed", "ok": "passed"}
_OUTCOMES |= {"failed": "failed", "fail": "failed", "FAILED": "failed"}


class Case(NamedTuple):
    outcome: Outcome
    message: str = ""


@dataclass
class Results:
    cases: dict[str, Case] = field(default_factory=dict)
    unloaded: dict[str, str] = field(default_factory=dict)  # why each file or package did not load or compile
    readable: bool = False

    def add(self, path: str, names: list[str], outcome: Outcome, message: str = "") -> None:
        # An id must fit on the one line of a trailer.
        joined = "::".join(filter(None, [path, *names]))
        test = first = re.sub(r"[\x00-\x1f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], joined)
        repeat = 1
        while test in self.cases:
            repeat += 1
            test = f"{first}[#{repeat}]"
        self.cases[test] = Case(outcome, message[:300] + message[300:][-3000:])

    def having(self, outcome: Outcome) -> set[str]:
        return {test for test, case in self.cases.items() if case.outcome == outcome}

    def load_error(self, test: str) -> str | None:
        if test in self.cases:
            return None
        return self.unloaded.get(path_of(test), self.unloaded.get(EVERYTHING))


def path_of(test: str) -> str:
    return test.partition("::")[0]


def family_of(test: str) -> str:
    """The id without its parameter case."""
    path, separator, name = test.partition("::")
    return path + separator + re.sub(r"(?s)(?<=\S)\[.*\]$", "", name)


class Reader:
    def __init__(self, folder: str, files: Collection[str], output: str) -> None:
        self.folder, self.files, self.output = folder, files, output
        self.results = Results()
        self._modules: dict[str, str] = {}
        # pytest's root may be a folder inside ours, so every ending of a path is a name for it.
        for path in sorted((path for path in files if path.endswith(".py")), key=len, reverse=True):
            parts = path.removesuffix(".py").split("/")
            self._modules |= {".".join(parts[start:]): path for start in range(len(parts))}

    def document(self, content: bytes) -> None:
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, ElementTree.ParseError):
            if content.lstrip().startswith(b"{"):
                report = json.loads(content)
                self._jest(report["testResults"]) if "testResults" in report else self._mocha(report)
            elif (top := ElementTree.fromstring(content)).tag in ("testsuites", "testsuite"):
                for suites, case in _junit_cases(top, []):
                    self._junit(suites, case)
            else:
                return
            self.results.readable = True

    def go(self) -> None:
        said: dict[tuple[str, str], str] = {}
        for line in self.output.split("\n"):
            with contextlib.suppress(ValueError, KeyError, TypeError):
                event = json.loads(line)
                action, package, name = event["Action"], event["Package"], event.get("Test", "")
                said[package, name] = (said.get((package, name), "") + event.get("Output", ""))[-3000:]
                self.results.readable = True
                if name and action in ("pass", "fail", "skip"):
                    self.results.add(package, name.split("/"), _OUTCOMES.get(action, "skipped"), said[package, name])
                elif action == "fail" and not any(path_of(test) == package for test in self.results.having("failed")):
                    self.results.unloaded[package] = self.output[-3000:]

    def cargo(self) -> None:
        target = ""
        lines = r"(?m)^\s+Running (?:unittests )?(\S+)|^\s+(Doc-tests) |^test (.+?) \.\.\. (ok|FAILED|ignored)"
        for running, docs, name, outcome in re.findall(lines, self.output):
            target = running or docs or target
            if name:
                name = re.sub(r" \(line \d+\)| - should panic", "", name)
                self.results.add(target, [name], _OUTCOMES.get(outcome, "skipped"))
        self.results.readable |= "\ntest result: " in self.output

    def _relative(self, text: str) -> str:
        return text.replace(f"{self.folder}/", "")

    def _junit(self, suites: list[str], case: ElementTree.Element) -> None:
        name, owner = self._relative(case.get("name", "")), case.get("classname", "")
        faults = [child for child in case if child.tag in ("failure", "error")]
        outcome: Outcome = "skipped" if case.find("skipped") is not None else "failed" if faults else "passed"
        message = "\n".join(f"{fault.get('message', '')}\n{fault.text or ''}" for fault in faults)
        path = self._relative(case.get("file", ""))
        if (not owner and name in self._modules) or (name in self.files and owner in ("", "test")):
            if outcome == "failed":  # the case stands for a whole file
                said = message if name in self._modules else self.output[-20_000:]
                self.results.unloaded[self._modules.get(name, name)] = said
        elif suites == ["pytest"] or path.endswith(".py"):
            parts = owner.split(".")
            known = (n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in self._modules)
            if length := next(known, 0):
                path = self._modules[".".join(parts[:length])]
            self.results.add(path, [*(parts[length:] if length else []), name], outcome, message)
        elif owner == "test":  # Node's runner
            self.results.add(path, [*suites, name], outcome, message)
        else:
            self.results.add(path or owner, [name], outcome, message)

    def _jest(self, files: list[dict]) -> None:  # type: ignore[type-arg]
        for file in files:
            path = self._relative(file["name"])
            for test in file["assertionResults"]:
                names, message = [*test["ancestorTitles"], test["title"]], "\n".join(test.get("failureMessages") or [])
                self.results.add(path, names, _OUTCOMES.get(test["status"], "skipped"), message)
            if file["status"] == "failed" and not file["assertionResults"]:
                self.results.unloaded[path] = file.get("message", "")

    def _mocha(self, report: dict) -> None:  # type: ignore[type-arg]
        lists: dict[str, Outcome] = {"passes": "passed", "failures": "failed", "pending": "skipped"}
        for key, outcome in lists.items():
            for test in report[key]:
                names = [test["fullTitle"].removesuffix(test["title"]).strip(), test["title"]]
                path = PurePosixPath(self._relative(test.get("file") or "unknown")).as_posix()
                self.results.add(path, names, outcome, str(test.get("err", {}).get("message", "")))


def _junit_cases(parent: ElementTree.Element, suites: list[str]) -> Iterator[tuple[list[str], ElementTree.Element]]:
    for child in parent:
        if child.tag == "testcase":
            yield suites, child
        elif child.tag == "testsuite":
            yield from _junit_cases(child, [*suites, child.get("name", "")])
