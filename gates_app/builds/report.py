"""The report, made from the diff and the recorded verdicts. Nothing in it is the author's account."""

from collections.abc import Sequence

from decisions_app.documents.outline import read_outline
from decisions_app.documents.requirements import ids_in
from gates_app.builds.views import halt_view, standing_verdict
from gates_app.gates import GATES
from gates_app.models import Build, BuildStatus, Mode, Run
from throughline_site.core.globs import covers
from throughline_site.core.markdown import clip, inline, quote

MAX_FILES, MAX_FINDINGS, MAX_BODY = 100, 20, 60_000


def run_report(run: Run) -> str:
    builds = list(run.builds.select_related("package").prefetch_related("verdicts"))
    spent = f"{sum(one.tokens for one in builds):,} tokens, {round(run.seconds)} s"
    parts = [f"# Run {run.key}\n\n{run.state}; {run.mode}, from {inline(run.base_branch)}; {spent}."]
    if halt := halt_view(run, builds):
        parts.append(f"Stopped by {halt.cause}:\n\n{quote(halt.detail, 1000)}\n\n{halt.next_action}")
    return "\n\n".join([*parts, *map(build_report, builds), *_merge_plan(run, builds)])


def pull_request_body(builds: Sequence[Build]) -> str:
    stacked = "Part of a stack: merge from the bottom up, and do not squash, which breaks the stack."
    is_stack = builds[0].run.mode == Mode.STACKED and builds[0].run.builds.count() > 1
    return clip("\n\n".join([*[stacked] * is_stack, *map(build_report, builds)]), MAX_BODY)


def build_report(build: Build) -> str:
    parts = [f"## {inline(build.package.key)}: {inline(build.package.title)}"]
    if not build.head:
        return f"{parts[0]}\n\nNot started."
    commit = (build.verified_commit or build.head)[:12]
    standing = "Verified" if build.verified_commit else f"Not verified ({build.status})"
    parts.append(f"{standing} at {commit}, with {build.reworks} rework(s) and {build.tokens:,} tokens.")
    if requirements := ids_in(read_outline(build.briefing["design_text"]).value("prd refs")):
        parts.append(f"Builds {', '.join(requirements)}, as designed in {inline(build.package.source)}.")
    verdicts = {name: standing_verdict(build, name) for name in GATES}
    rows = [f"| {name} | {one.verdict if one else 'not run'} |" for name, one in verdicts.items()]
    parts.append("\n".join(["| Gate | Verdict |", "|---|---|", *rows]))
    if grades := (review := verdicts["review"]) and review.evidence.get("requirements"):
        graded = "; ".join(f"{inline(one['requirement'], 80)}: {one['grade']}" for one in grades[:MAX_FINDINGS])
        parts.append(f"How well tests pin each requirement, as the reviewer advises: {graded}.")
    if findings := [finding for one in verdicts.values() if one for finding in one.found][:MAX_FINDINGS]:
        parts.append("\n".join(f"- {one.severity}: {inline(f'{one.path} {one.message}', 400)}" for one in findings))
    if any(one and one.evidence.get("sandbox") == "none" for one in verdicts.values()):
        parts.append("It ran without a sandbox, as the owner approved.")
    return "\n\n".join([*parts, *_files(build)])


def _files(build: Build) -> list[str]:
    if not build.diff:
        return []
    declared = build.briefing["files"]
    added, removed = (sum(counts) for counts in zip(*build.diff.values(), strict=True))
    rows = [
        f"- {inline(path)}: +{more} -{fewer}{' (not declared)' if declared and not covers(declared, path) else ''}"
        for path, (more, fewer) in list(build.diff.items())[:MAX_FILES]
    ]
    untouched = [one for one in declared if not any(covers([one], path) for path in build.diff)]
    rows += [f"- {inline(one)}: declared, and not changed" for one in untouched]
    return [f"{len(build.diff)} file(s), +{added} -{removed}:", "\n".join(rows)]


def _merge_plan(run: Run, builds: Sequence[Build]) -> list[str]:
    last_of_branch = {one.branch: one for one in builds}
    ready = [one for one in last_of_branch.values() if one.status == BuildStatus.DONE and not one.merged_at]
    rows = [
        f"{number}. {inline(one.branch)}: "
        + (inline(one.pull_request) or ("pushed; no gh or glab serves origin" if one.pushed else "local only"))
        for number, one in enumerate(ready, 1)
    ]
    warning = ["Merge in this order. Squashing breaks a stack."] * (run.mode == Mode.STACKED and len(rows) > 1)
    return ["## Merge plan", "\n".join(rows), *warning] if rows else []
