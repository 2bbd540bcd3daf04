"""A command for each operation that declares one: required arguments in order, the rest as options."""

import json
import re
import sys
from functools import partial
from typing import IO, Any

import click

from throughline_site.core.operations import Operation
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli import output
from throughline_site.doors.cli.calling import caller_here, joined_here, render_unless_served, run_there

_FREE_WORDS = (["query"], ["title"])  # as a command's only argument, these need no quotes
_LONG_TEXT = 1000
_SHIELD = "\0"  # which no argument can hold


class TextCommand(click.Command):
    """Takes "- a list item" as text: an option never holds a space before its `=`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        shielded = [_SHIELD + word if re.match(r"-[^=]*\s", word) else word for word in args]
        rest = super().parse_args(ctx, shielded)
        for name, value in ctx.params.items():
            if isinstance(value, str) or (isinstance(value, tuple) and all(isinstance(one, str) for one in value)):
                unshielded = [word.removeprefix(_SHIELD) for word in ([value] if isinstance(value, str) else value)]
                ctx.params[name] = unshielded[0] if isinstance(value, str) else tuple(unshielded)
        return rest


def command_of(operation: Operation[..., Any]) -> click.Command:
    fields, required = operation.schema["properties"], operation.schema.get("required", [])

    def call(as_json: bool, **typed: Any) -> None:
        arguments = {
            name: _value(name, value, fields[name]) for name, value in typed.items() if value not in (None, ())
        }
        show = partial(output.show, returns=operation.returns, as_json=as_json, in_full=operation.reads)
        if not operation.machine_wide and (local := joined_here()):
            show(run_there(local, operation, arguments))
            return
        caller = caller_here(operation)
        if operation.command.startswith("sessions "):
            from throughline_site.doors.cli.sessions import catch_up

            catch_up()
        show(operation.run(caller, arguments))
        if not operation.reads:
            render_unless_served(caller)

    parameters = [
        _argument(name, field, free=required in _FREE_WORDS) if name in required else _option(name, field)
        for name, field in fields.items()
    ]
    takes_text = any(field.get("maxLength", 0) > _LONG_TEXT for field in fields.values()) and not operation.reads
    return TextCommand(
        operation.command.rpartition(" ")[2],
        callback=call,
        params=[*parameters, output.json_option()],
        help=operation.doc,
        epilog="Give - in place of a long text to read it from standard input." if takes_text else None,
        # Anything can be searched for, even what looks like an option.
        context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
        if "query" in fields
        else None,
    )


def _argument(name: str, field: dict[str, Any], *, free: bool) -> click.Argument:
    if field.get("items", {}).get("type") == "object":
        return click.Argument([name], type=click.File("rb"), metavar="FILE.json")
    many = free or field["type"] == "array"
    return click.Argument([name], nargs=-1 if many else 1, required=True, **_kind(field))


def _option(name: str, field: dict[str, Any]) -> click.Option:
    flag, hint = f"--{name.replace('_', '-')}", field.get("description")
    if field["type"] == "boolean":
        return click.Option([flag], is_flag=True, default=None, help=hint)
    if field["type"] == "array":
        if field["items"].get("type") == "integer":
            return click.Option([flag], multiple=True, type=int, help="Repeat it for several.")
        return click.Option([flag], multiple=True, help='Repeat it for several; "" for none.')
    return click.Option([flag], help=hint, **_kind(field))


def _kind(field: dict[str, Any]) -> dict[str, Any]:
    return {"type": click.Choice(field["enum"]) if "enum" in field else int if field["type"] == "integer" else str}


def _value(name: str, typed: Any, field: dict[str, Any]) -> Any:
    if field["type"] == "array":
        return [item for item in typed if item != ""] if isinstance(typed, tuple) else _listed_in(typed, name)
    if isinstance(typed, tuple):
        return " ".join(typed)
    if typed == "-" and field.get("maxLength", 0) > _LONG_TEXT:
        return sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    return typed


def _listed_in(file: IO[bytes], name: str) -> Any:
    """A JSON list, bare or as the operation's argument would be sent."""
    try:
        content = json.load(file)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{file.name} is not JSON ({error}); it must hold a list of {name}.") from None
    return content[name] if isinstance(content, dict) and list(content) == [name] else content
