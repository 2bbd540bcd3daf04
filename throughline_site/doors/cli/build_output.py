"""A run, a plan and learnings as text for a terminal."""

import textwrap
from datetime import datetime
from typing import Any

from gates_app.gates import GATES
from throughline_site.core.markdown import clip
from throughline_site.doors.cli.output import columns

Json = dict[str, Any]
DETAIL_LINES = 8


def run_text(run: Json | None) -> str:
    if run is None:
        return "Nothing has been built yet; `throughline build` starts a run."
    spent = f"{run['seconds'] // 60} min {run['seconds'] % 60} s, {run['tokens']:,} tokens"
    progress = "" if run["state"] == "done" else f"about {run['percent']}%; "
    rows = [
        [
            one["id"],
            _standing(one),
            *("-" if gate["verdict"] == "pending" else gate["verdict"] for gate in one["gates"]),
            one["pull_request"] or (one["branch"] if one["commit"] else "-"),
        ]
        for one in run["packages"]
    ]
    parts = [
        f"Run {run['id']} is {run['state']} ({run['mode']}; {progress}{spent}).",
        columns(["PACKAGE", "STATUS", *map(str.upper, GATES), "WHERE"], rows),
    ]
    if run["machine_is_silent"]:
        parts.append(f"Its machine, {run['machine']}, is silent; start its worker, or `throughline run cancel`.")
    elif run["machine_is_busy"]:
        parts.append(f"It starts when {run['machine']} has finished another project's run.")
    elif run["machine"]:
        parts.append(f"Its branches and logs are on {run['machine']}.")
    if halt := run["halt"]:
        until = run["resume_at"] and f"{datetime.fromisoformat(run['resume_at']).astimezone():%a %H:%M:%S}"
        said = {"Cause": halt["cause"], "Package": halt["package"], "Gate": halt["gate"], "Until": until}
        said |= {"Log": halt["artifact"], "Next": halt["next_action"]}
        parts.append("\n".join(f"{name + ':':9}{text}" for name, text in said.items() if text))
        parts.append(
            textwrap.indent("\n".join(clip(line, 300) for line in halt["detail"].split("\n")[:DETAIL_LINES]), "  ")
        )
    elif run["state"] == "done" and (left := [one["id"] for one in run["packages"] if not one["merged"]]):
        parts.append(f"For you to merge: {', '.join(left)}. `throughline run report` has the evidence and the plan.")
    if run["learnings"]:
        parts.append(f"{len(run['learnings'])} learning(s) wait for review: `throughline run learnings`.")
    return "\n\n".join(parts)


def progress_text(run: Json) -> str:
    active = [f"{one['id']} {_standing(one)}" for one in run["packages"] if one["status"] == "building"]
    return ", ".join([f"{run['percent']:3}%  {run['state']}", *filter(None, [run["halt_cause"]]), *active])


def _standing(package: Json) -> str:
    if package["merged"]:
        return "merged"
    return str(package["stage"] if package["status"] == "building" and package["stage"] else package["status"])


def runs_text(page: Json) -> str:
    rows = [
        [one["id"], one["state"], one["halt_cause"] or "", ", ".join(b["id"] for b in one["packages"])]
        for one in page["results"]
    ]
    return columns(["ID", "STATE", "CAUSE", "PACKAGES"], rows)


def commands_text(plan: Json) -> str:
    commands = plan["commands"]
    sandbox = commands["sandbox"] or "none works here, so agents and the branch's code run with all your access"
    named = {**commands["checks"], **commands["agents"], "sandbox": sandbox}
    lines = [f"  {name:10}{text or '(off)'}" for name, text in named.items()]
    if verifying := [f"  {one['id']:9} $ {command}" for one in plan["packages"] for command in one["commands"]]:
        lines += ["And from the verification plans, as a person committed or merged them:", *verifying]
    return "\n".join(lines)


def plan_text(plan: Json) -> str:
    where = f", on {plan['machine']}" if plan["machine"] else ""
    lines = [f"Would build, {plan['mode']}, from {plan['base_branch']}{where}:"]
    lines += [f"  {one['id']}  {one['title']}" for one in plan["packages"]] or ["  nothing"]
    lines += [f"Skips {id}, which {why}." for id, why in plan["skipped"].items()]
    lines += [f"Leaves {plan['left']:,} more for later runs."] if plan["left"] else []
    lines += [f"Would run ({'approved' if plan['approved'] else 'not approved yet'}):", commands_text(plan)]
    return "\n".join([*lines, *plan["problems"]])


def learnings_text(result: Json) -> str:
    rows = [
        [one["id"], one["status"], one["tag"], ", ".join(one["packages"]), one["summary"]]
        for one in result["learnings"]
    ]
    if not rows:
        return "No learning is pending."
    where = [f"Committed on {result['branch']}.", result["pull_request"], result["problem"]] if result["branch"] else []
    return "\n".join([columns(["ID", "STATUS", "KIND", "PACKAGES", "SUMMARY"], rows), *filter(None, where)])
