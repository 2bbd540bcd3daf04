"""Prints results for a person, or as JSON. Stored text never reaches a terminal with its control characters."""

import json
import sys
import textwrap
from pkgutil import resolve_name
from typing import Any, get_args

import click
import msgspec

from throughline_site.core.markdown import clip, printable

_COLUMNS = (
    "id",
    "name",
    "person",
    "kind",
    "role",
    "status",
    "priority",
    "changed",
    "revisit_on",
    "expires_at",
    "revoked_at",
    "title",
    "snippet",
)
_OFTEN_EMPTY = ("person", "revisit_on", "expires_at")

# By the name of a result's type. Any other is shown as a table, or field by field.
ONE_FIELD = {"Markdown": "markdown", "NewLink": "link", "NewToken": "token"}
WORDED = {
    "Claimed": "output:_claimed",
    "DraftView": "design_output:draft_text",
    "Learnings": "build_output:learnings_text",
    "Limits": "session_output:limits_text",
    "LogEntryView": "output:_event",
    "Page[Change]": "output:_events",
    "Page[LogEntryView]": "output:_events",
    "Page[RunView]": "build_output:runs_text",
    "RunView": "build_output:run_text",
    "Sessions": "session_output:sessions_text",
    "SessionView": "session_output:session_text",
    "Synced": "design_output:sync_text",
    "UsageReport": "session_output:usage_text",
    "Workers": "output:_workers",
}


def json_option() -> click.Option:
    return click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document.")


def with_json_option(command: click.Command) -> click.Command:
    command.params.append(json_option())
    return command


def say(text: str = "") -> None:
    click.echo(printable(text))


def print_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2 if sys.stdout.isatty() else None))


def report(value: object, text: str, *, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def show(result: object, returns: Any, *, as_json: bool, in_full: bool) -> None:
    """`returns` is the result's declared type, since a shared server's answer is plain values."""
    report(result, "" if as_json else _as_text(msgspec.to_builtins(result), returns, in_full), as_json=as_json)


def kind_of(returns: Any) -> str:
    return str(returns.__name__) + "".join(f"[{one.__name__}]" for one in get_args(returns))


def _as_text(result: dict[str, Any], returns: Any, in_full: bool) -> str:
    if result.get("results") == []:
        return "Nothing found."
    if (kind := kind_of(returns)) in ONE_FIELD:
        return str(result[ONE_FIELD[kind]])
    if kind in WORDED:
        text: str = resolve_name(f"{__package__}.{WORDED[kind]}")(result)
    elif "results" in result:
        text = _table(result["results"])
    else:
        return _fields(result) if in_full else _table([result], heading=False)
    return text + (f"\nMore with: --cursor {result['next']}" if result.get("next") else "")


def _claimed(result: dict[str, Any]) -> str:
    return _fields(result["package"]) if result["package"] else "No package is ready to claim."


def _workers(listed: dict[str, Any]) -> str:
    rows = [
        [one["id"], one["name"], one["status"], _cell(one, "projects"), *one["queues"].values()]
        for one in listed["results"]
    ]
    return columns(["ID", "NAME", "STATUS", "PROJECTS", *map(str.upper, listed["results"][0]["queues"])], rows)


def _events(page: dict[str, Any]) -> str:
    return "\n".join(map(_event, page["results"]))


def _cell(record: dict[str, Any], name: str) -> str:
    value = record[name]
    if name == "status" and value == "done" and record.get("verified") is False:
        return "done (unverified)"
    if name.endswith("_at") or name in ("at", "timestamp"):
        return f"{value[:16].replace('T', ' ')} UTC" if value else ""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else ""
    return "" if value is None else str(value)


def _table(rows: list[dict[str, Any]], *, heading: bool = True) -> str:
    names = [name for name in _COLUMNS if name in rows[0] and (heading or name != "priority")]
    names = [name for name in names if name not in _OFTEN_EMPTY or any(row[name] for row in rows)]
    return columns([name.upper() for name in names] * heading, [[_cell(row, name) for name in names] for row in rows])


def columns(heading: list[str], rows: list[list[Any]]) -> str:
    """Aligned: numbers to the right, and text, on one line, to the left."""
    cells = [[f"{one:,}" if isinstance(one, int) else clip(" ".join(one.split()), 120) for one in row] for row in rows]
    lines = [heading, *cells] if heading else cells
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if isinstance(value, int) else str.ljust for value in (rows or lines)[0]]
    padded = ((pad(text, width) for pad, text, width in zip(pads, line, widths, strict=True)) for line in lines)
    return "\n".join("  ".join(line).rstrip() for line in padded)


def _fields(record: dict[str, Any]) -> str:
    shown = [name for name, value in record.items() if value not in (None, "", []) and value is not False]
    return "\n".join(_labelled(name, _cell(record, name)) for name in shown)


def _labelled(label: str, text: str) -> str:
    text = printable(text)
    return f"{label}:\n{textwrap.indent(text, '    ')}" if "\n" in text else f"{label}: {text}"


def _event(row: dict[str, Any]) -> str:
    if "entry" in row:
        return _labelled(f"{_cell(row, 'timestamp')}  {row['actor']}", row["entry"])
    head = f"{_cell(row, 'at')}  version {row['version']}  {row['operation']} by {row['caller']} ({row['door']})"
    before = [_labelled(f"{name} was", _cell(row["replaced"], name) or "empty") for name in row["replaced"]]
    return "\n".join([head, *(textwrap.indent(text, "    ") for text in before)])
