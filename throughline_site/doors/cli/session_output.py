"""Sessions, usage and plan limits, for a terminal."""

from datetime import datetime
from typing import Any

from sessions_app.report import duration
from throughline_site.doors.cli.output import columns

Json = dict[str, Any]


def _when(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}" if moment else ""


def sessions_text(result: Json) -> str:
    rows = [
        [
            one["id"][:18],
            one["provider"],
            one["status"],
            _when(one["last_activity_at"]),
            one["all_agent_context"],
            one["project"],
            one["title"],
        ]
        for one in result["sessions"]
    ]
    return (
        columns(["ID", "PROVIDER", "STATUS", "LAST ACTIVE", "CONTEXT", "PROJECT", "TITLE"], rows)
        if rows
        else "No sessions."
    )


def usage_text(report: Json) -> str:
    counts = ("messages", "input", "cache_write", "cache_read", "output", "total")

    def cost(row: Json) -> str:
        return "unknown" if row["cost_usd"] is None else f"${row['cost_usd']:,.2f}" + "+" * bool(row["unpriced_tokens"])

    rows = [[row["name"], *(row[name] for name in counts), cost(row)] for row in [*report["usage"], report["total"]]]
    table = columns([name.replace("_", " ").upper() for name in (report["by"], *counts, "est. cost")], rows)
    return table + "\n+ Some models have no known price, and are left out of the cost." * bool(
        report["total"]["unpriced_tokens"]
    )


def limits_text(result: Json) -> str:
    rows = [
        [
            " on ".join(filter(None, (one["provider"], one["machine"]))),
            *(one["window"], f"{one['used_percent']:.0f}%"),
            *(_when(one["resets_at"]) + " (passed)" * one["has_reset"], f"{duration(one['age_seconds'])} ago"),
        ]
        for one in result["limits"]
    ]
    nothing = "No readings yet. Codex's come with its next reply; Claude Code's need `throughline init --user`."
    return columns(["PROVIDER", "WINDOW", "USED", "RESETS", "READ"], rows) if rows else nothing


def session_text(session: Json) -> str:
    git = session["git"] or {"branch": session["branch"], "changes": [], "unlisted": 0}
    skipped = f", {session['skipped_lines']} lines skipped" * bool(session["skipped_lines"])
    head = [
        f"{session['title']} ({session['provider']}, {session['status']})",
        f"{session['cwd']}" + f" on {git['branch']}" * bool(git["branch"]),
        f"{duration(session['wall_seconds'])}, last active {_when(session['last_activity_at'])}, "
        f"{session['all_agent_context']:,} tokens of context, flow score {session['flow_score']}{skipped}",
        f"Resume with: {session['resume_command']}",
    ]
    agents = [
        [
            "· " * one["depth"] + (one["description"] or one["id"]),
            *(one["status"], one["model"] or "", one["context_tokens"]),
            *("" if one["context_share"] is None else f"{one['context_share']:.0%}", one["tool_calls"]),
            *(", ".join(one["skills"]), one["signal"]["label"] if one["signal"] else ""),
        ]
        for one in session["agents"]
    ]
    lists = {
        "Warnings": [f"{one['kind']}: {one['message']}" for one in session["warnings"]],
        "Plan (as last written)": [f"[{one['status']}] {one['subject']}" for one in session["plan"]],
        "Running shells": [
            one["description"] or "(no description)" for one in session["shells"] if one["status"] == "running"
        ],
        "Uncommitted": [f"{one['status']} {one['path']}" for one in git["changes"]]
        + [f"and {git['unlisted']:,} more"] * bool(git["unlisted"]),
    }
    blocks = [
        "\n".join(head),
        columns(["AGENT", "STATUS", "MODEL", "CONTEXT", "WINDOW", "CALLS", "SKILLS", "SIGNAL"], agents),
    ]
    return "\n\n".join(blocks + ["\n  ".join([name, *lines]) for name, lines in lists.items() if lines])
