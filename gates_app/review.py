"""The fourth gate: a fresh, read-only agent judges a range of commits, and accounts for every file in it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import msgspec

from decisions_app.documents.outline import read_outline
from gates_app.agents.choice import Agent
from gates_app.agents.endings import Interrupted
from gates_app.agents.jobs import Job
from gates_app.agents.runner import TYPED, Attempt
from gates_app.briefing import Briefing, for_reviewer
from gates_app.verdicts import Confine, GateFinding, GateResult
from packages_app.designs.tdds import path_in
from throughline_site.core import config
from throughline_site.core.branches import git, git_bytes
from throughline_site.core.markdown import clip, printable

REPEATS = 2
TOLERANCE = 1.6
_PROMPT_CHARACTERS = 200_000
# Without these, the branch's .gitattributes could hide a file's changes or have a program rewrite them.
_PLAIN = ("--text", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-color", "--ignore-submodules=none")


class Objection(msgspec.Struct, forbid_unknown_fields=True):
    severity: Annotated[Literal["blocker", "major", "minor", "nit"], TYPED]
    structural: bool
    path: str
    line: int
    region_lines: int
    summary: str
    evidence: str
    tags: list[str]


class Grade(msgspec.Struct, forbid_unknown_fields=True):
    requirement: str
    grade: Annotated[Literal["pinned", "proposed", "justified-no-surface", "unverified-gap"], TYPED]


class Review(msgspec.Struct, forbid_unknown_fields=True):
    findings: list[Objection]
    files_without_findings: list[str]
    requirements: list[Grade]
    summary: str
    verdict: Annotated[Literal["pass", "fail"], TYPED]


def review(
    agent: str,
    checkout: Path,
    base: str,
    head: str,
    briefing: Briefing,
    *,
    declarations: Sequence[str],
    log: Path,
    confine: Confine,
) -> GateResult:
    diffs = _diffs(checkout, base, head)
    overruns, tokens = _overruns(diffs, briefing.design_text), 0
    with TemporaryDirectory(prefix="throughline-diff-") as scratch:
        change: dict[str, str | Sequence[str]] = {
            "Changed files": [json.dumps(path, ensure_ascii=False) for path in diffs],
            "The author's declarations": declarations,
            "Size overruns": overruns,
            "Diff": _within_budget(diffs, Path(scratch)) or "Nothing changed.",
        }
        for _ in range(1 + REPEATS):
            job = Job("reviewer", checkout, subject=briefing.package_id, reading=Path(scratch))
            attempt = Attempt(Agent.named(agent), job, log, confine)
            attempt.tokens = tokens
            answer = attempt.ask(for_reviewer(briefing, checkout, change), Review, config.gate_seconds())
            tokens = attempt.tokens
            findings = [_finding(objection, checkout) for objection in answer.findings]
            if answer.verdict == "fail" and not findings:
                findings = [GateFinding("review", "", _shown(answer.summary) or "The reviewer gave no reason.")]
            seen = {one.path for one in findings} | {_relative(one, checkout) for one in answer.files_without_findings}
            unseen = [path for path in diffs if path not in seen]
            stops = any(finding.stops for finding in findings)
            if stops or not unseen:  # what fails is reviewed again after its rework
                evidence = attempt.evidence | {
                    "range": f"{base}..{head}",
                    "summary": _shown(answer.summary),
                    "files": list(diffs),
                    "overruns": overruns,
                    "declarations": list(declarations),
                    "requirements": msgspec.to_builtins(answer.requirements[:100]),
                }
                return GateResult("review", "fail" if stops else "pass", findings, evidence, tokens)
            change["Files that the last review left out"] = unseen
    message = f"The reviewer, {agent}, did not account for {clip(', '.join(unseen), 400)}."
    raise Interrupted("gate-unobservable", message, tokens=tokens, session_id=attempt.session_id)


def _diffs(checkout: Path, base: str, head: str) -> dict[str, str]:
    span = ("--end-of-options", base, head, "--")
    paths = git(checkout, "diff", *_PLAIN, "--name-only", "-z", *span).split("\0")[:-1]
    patches = re.split(rb"(?m)^(?=diff --git )", git_bytes(checkout, "diff", *_PLAIN, "--submodule=short", *span))[1:]
    by_header: dict[bytes, bytes] = {}
    for patch in patches:  # a file that becomes a link has two, under one header
        header = patch.partition(b"\n")[0]
        by_header[header] = by_header.get(header, b"") + patch
    return {path: _readable(patch) for path, patch in zip(paths, by_header.values(), strict=True)}


def _readable(patch: bytes) -> str:
    """One NUL in a comment does not make a source file binary."""
    text = patch.decode(errors="replace").replace("\0", "\ufffd")
    if text.count("\ufffd") > len(text) / 10:
        return text.partition("\n")[0] + "\n(Mostly not text. Read the file if it could be run.)\n"
    return text


def _within_budget(diffs: dict[str, str], folder: Path) -> str:
    parts, left = [], _PROMPT_CHARACTERS
    for number, (path, patch) in enumerate(diffs.items()):
        if len(patch) <= left:
            parts.append(patch)
            left -= len(patch)
        else:
            (file := folder / f"{number}.diff").write_text(patch, "utf-8")
            parts.append(f"The diff of {json.dumps(path)} is too long to show here. Read it in {file}\n")
    return "".join(parts)


def _overruns(diffs: dict[str, str], design: str) -> list[str]:
    sizes = {path: len(re.findall(r"(?m)^[+-]", patch.partition("\n@@")[2])) for path, patch in diffs.items()}
    return [
        f"{path}: {sizes[path]} lines changed, against an estimate of {estimate}"
        for path, estimate in _estimates(design).items()
        if sizes.get(path, 0) > estimate * TOLERANCE
    ]


def _estimates(design: str) -> dict[str, int]:
    section = read_outline(design).section("Expected diff size")
    bullets = [bullet.text for bullet in section.bullets] if section else []
    return {
        path_in(text): int(found[1].replace(",", ""))
        for text in bullets
        if (found := re.search(r"\b(\d[\d,]{0,8}) lines?\b", text))
    }


def _finding(objection: Objection, checkout: Path) -> GateFinding:
    place = f"Line {objection.line}: " if objection.line > 0 else ""
    message = "\n".join([place + _shown(objection.summary), *_shown(objection.evidence).splitlines()[:4]])
    tags = [tag for name in objection.tags[:8] if (tag := "-".join(re.findall(r"\w+", name.lower()))[:60])]
    path, size = _relative(objection.path, checkout), max(objection.region_lines, 0)
    return GateFinding("review", path, message, objection.severity, objection.structural, size, tags)


def _relative(path: str, checkout: Path) -> str:
    return path.removeprefix(f"{checkout}/").removeprefix("./")


def _shown(text: str) -> str:
    return clip(printable(text).strip(), 2000)
