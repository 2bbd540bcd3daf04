"""The retrospective. The same session gives the same text, apart from what only a live one has."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sessions_app.limits import PlanLimit
from sessions_app.views import SessionView
from throughline_site.core.markdown import inline

QUESTIONS = (
    "What was the goal, and was it met?",
    "Where did an agent repeat itself or wait, and what would have unblocked it?",
    "Which subagents and skills earned their context, and which did not?",
    "What did the agents have to find out that should be written down for the next session?",
    "What one change would make the next session go better?",
)


def duration(seconds: int) -> str:
    minutes, hours = seconds // 60, seconds // 3600
    return (
        f"{hours} h {minutes % 60} min" if hours else f"{minutes} min {seconds % 60} s" if minutes else f"{seconds} s"
    )


def retrospective(session: SessionView, limits: list[PlanLimit]) -> str:
    names = {agent.id: agent.description or agent.id for agent in session.agents}
    tools = sum((Counter(agent.tools) for agent in session.agents), Counter())
    loops = [warning for warning in session.warnings if warning.kind == "loop"]
    sections = {
        "Session": _table(("Fact", "Value"), _facts(session)),
        "Agents": _table(
            ("Agent", "Parent", "Role", "Model", "Effort", "Status", "Wall time", "Context", "Calls"),
            [
                (
                    *(names[one.id], names.get(one.parent or ""), one.role, one.model, one.effort, one.status),
                    *(duration(one.wall_seconds), one.context_tokens, one.tool_calls),
                )
                for one in session.agents
            ],
        ),
        "Skills": _table(
            ("Skill", "Agent", "Uses"),
            [(use.name, names[one.id], use.count) for one in session.agents for use in one.skill_uses],
        ),
        "Repeated calls": _table(
            ("Agent", "Tool", "Times"), [(names[one.agents[0]], one.tool, one.count) for one in loops]
        ),
        "Tool distribution": _table(
            ("Tool", "Calls", "Share"),
            [(tool, count, f"{count / tools.total():.0%}") for tool, count in tools.most_common()],
        ),
        "Calls by agent": _table(
            ("Agent", "Tool", "Calls"), [(names[one.id], *pair) for one in session.agents for pair in one.tools.items()]
        ),
        "Warnings": _table(("Kind", "What happened"), [(one.kind, one.message) for one in session.warnings]),
        "Repository": _repository(session),
    }
    if session.live:
        rows = [
            (one.provider, one.window, f"{one.used_percent:.0f}%", _time(one.resets_at), _time(one.read_at))
            for one in limits
        ]
        sections["Plan limits"] = _table(("Provider", "Window", "Used", "Resets", "Read"), rows)
    sections["Questions"] = "\n".join(f"{number}. {question}" for number, question in enumerate(QUESTIONS, 1))
    blocks = [
        f"# Retrospective: {_literal(session.title)}",
        *(f"## {name}\n\n{text}" for name, text in sections.items()),
    ]
    return "\n\n".join(blocks) + "\n"


def _facts(session: SessionView) -> list[tuple[str, object]]:
    return [
        ("Id", session.id),
        ("Provider", session.provider),
        ("Project", session.project),
        ("Folder", session.cwd),
        *([("Machine", session.machine)] if session.machine else []),
        ("Started", _time(session.started_at)),
        ("Last activity", _time(session.last_activity_at)),
        ("Wall time", duration(session.wall_seconds)),
        ("Approval mode", session.approval_mode),
        ("Flow score", f"{session.flow_score} of 100"),
        ("Agents", session.agent_count),
        ("Tool calls", session.tool_calls),
        ("All-agent context", session.all_agent_context),
        ("Compactions", sum(len(agent.compactions) for agent in session.agents)),
        ("Skipped lines", session.skipped_lines),
    ]


def _repository(session: SessionView) -> str:
    recorded = f"Last recorded branch: {_literal(session.branch or 'none')}."
    if session.git is None:
        return recorded
    changes = _table(("Uncommitted", "Path"), [(change.status, change.path) for change in session.git.changes])
    more = f"\n\nAnd {session.git.unlisted:,} more." * bool(session.git.unlisted)
    return f"{recorded} Now on {_literal(session.git.branch)}.\n\n{changes}{more}"


def _literal(text: str) -> str:
    """No link, emphasis or end of a cell. An underscore inside a word is none of those."""
    return re.sub(r"\\.|([\[*`~|]|(?<!\w)_)", lambda found: f"\\{found[1]}" if found[1] else found[0], inline(text))


def _time(moment: object) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else ""


def _table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:,}" if isinstance(value, int) else _literal(str(value or ""))

    lines = [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return "\n".join([f"| {' | '.join(heading)} |", "|" + "---|" * len(heading), *lines]) if lines else "None."
