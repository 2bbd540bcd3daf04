"""Prints results for a person, or as JSON. Stored text never reaches a terminal with its control characters."""

import json
import sys
import textwrap
from typing import Any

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
    "expires_at",
    "revoked_at",
    "title",
    "snippet",
)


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
    print_json(value) if as_json else say(text)


def show(result: object, *, as_json: bool, in_full: bool) -> None:
    report(result, "" if as_json else _as_text(msgspec.to_builtins(result), in_full), as_json=as_json)


def _as_text(result: dict[str, Any], in_full: bool) -> str:
    match result:
        case {"markdown": text} | {"token": text} | {"link": text}:
            return str(text)
        case {"halt_cause": _}:
            from throughline_site.doors.cli.build_output import run_text

            return run_text(result)
        case {"results": [{"halt_cause": _}, *_] as runs}:
            from throughline_site.doors.cli.build_output import runs_text

            return runs_text(runs) + (f"\nMore with: --cursor {result['next']}" if result.get("next") else "")
        case {"learnings": _}:
            from throughline_site.doors.cli.build_output import learnings_text

            return learnings_text(result)
        case {"sessions": _} | {"agents": _} | {"usage": _} | {"limits": _}:
            from throughline_site.doors.cli.session_output import as_text

            return as_text(result)
        case {"offline": _} | {"interview": _}:
            from throughline_site.doors.cli.design_output import design_text

            return design_text(result)
        case {"package": None}:
            return "No package is ready to claim."
        case {"package": package}:
            return _fields(package)
        case {"results": []}:
            return "Nothing found."
        case {"results": [first, *_] as rows}:
            text = "\n".join(map(_event, rows)) if {"entry", "replaced"} & first.keys() else _table(rows)
            return text + (f"\nMore with: --cursor {result['next']}" if result.get("next") else "")
    return _fields(result) if in_full else _event(result) if "entry" in result else _table([result], heading=False)


def _cell(record: dict[str, Any], name: str) -> str:
    value = record[name]
    if name == "status" and value == "done" and record.get("verified") is False:
        return "done (unverified)"
    if name.endswith("_at") or name in ("at", "timestamp"):
        return f"{value[:16].replace('T', ' ')} UTC" if value else ""
    return (
        ", ".join(value)
        if isinstance(value, list)
        else ("yes" if value else "")
        if isinstance(value, bool)
        else str(value)
    )


def _table(rows: list[dict[str, Any]], *, heading: bool = True) -> str:
    names = [name for name in _COLUMNS if name in rows[0] and (heading or name != "priority")]
    names = [name for name in names if name not in ("person", "expires_at") or any(row[name] for row in rows)]
    return columns([name.upper() for name in names] * heading, [[_cell(row, name) for name in names] for row in rows])


def columns(heading: list[str], rows: list[list[Any]]) -> str:
    """Aligned: numbers to the right, and text, on one line, to the left."""
    cells = [[f"{one:,}" if isinstance(one, int) else clip(" ".join(one.split()), 120) for one in row] for row in rows]
    lines = [heading, *cells] if heading else cells
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if isinstance(value, int) else str.ljust for value in rows[0]]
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
