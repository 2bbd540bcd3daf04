"""Tool calls and resource reads, as wire results. The short path and the SDK both answer with these."""

import logging
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

import msgspec
from django.db import DatabaseError

from throughline_site.core import databases
from throughline_site.core.callers import Caller
from throughline_site.core.markdown import printable
from throughline_site.core.operations import all_operations
from throughline_site.core.paging import MAX_PAGE_SIZE, Page
from throughline_site.core.refusals import Forbidden, NotFound, Refusal
from throughline_site.doors.mcp import catalogue, wire
from throughline_site.workspace.kinds import RECORDS

logger = logging.getLogger(__name__)

MOST_COMPLETIONS = 100


class Client(NamedTuple):
    caller: Caller
    keyed: bool


def call_tool(client: Client, name: str, arguments: object) -> dict[str, Any]:
    offered = catalogue.tools(client.caller.role, keyed=client.keyed)
    try:
        if name not in offered:
            way_out = f"yours are: {', '.join(offered)}."
            if name in all_operations() and all_operations()[name].tool_for:
                raise Forbidden(f"{name} is not a tool of the {client.caller.role} role; {way_out}")
            raise NotFound(f"There is no tool {name[:80]}; {way_out}")
        result = msgspec.to_builtins(offered[name].run(client.caller, arguments))
    except Refusal as refusal:
        return wire.tool_error(printable(refusal.coded))
    except DatabaseError as error:
        logger.error("%s failed: %s", name, error)
        return wire.tool_error(databases.trouble(error).coded)
    return wire.tool_result(result, msgspec.json.encode(result).decode())


def waits(name: str) -> bool:
    return name in all_operations() and all_operations()[name].waits


def read_resource(client: Client, uri: str) -> dict[str, Any]:
    address, _, query = uri.partition("?")
    name = address.removeprefix(catalogue.SCHEME) if address.startswith(catalogue.SCHEME) else ""
    kind, _, id = name.partition("/")
    if resource := catalogue.RESOURCES.get(name):
        paged = resource.media_type == catalogue.JSON
        arguments = {"limit": MAX_PAGE_SIZE, **dict(parse_qsl(query)), **resource.arguments} if paged else {}
    elif resource := catalogue.TEMPLATES.get(kind):
        arguments = {"id": unquote(f"{id}?{query}" if query else id)}
    else:
        raise NotFound(f"There is no resource {printable(uri[:200])}; resources/list names them.")
    result = all_operations()[resource.operation].run(client.caller, arguments, from_text=True)
    if isinstance(result, Page) and result.next:
        kept = [pair for pair in query.split("&") if pair and not pair.startswith("cursor=")]
        result.next = f"{address}?{'&'.join([*kept, f'cursor={result.next}'])}"
    text = result.markdown if resource.media_type == catalogue.MARKDOWN else msgspec.json.encode(result).decode()
    return {"contents": [{"uri": uri, "mimeType": resource.media_type, "text": text}]}


def complete_id(client: Client, template: str, typed: str) -> list[str]:
    """The newest ids that start with what was typed into a resource template."""
    kind = template.removeprefix(catalogue.SCHEME).removesuffix("/{id}")
    if kind not in catalogue.TEMPLATES or not typed.isprintable():
        return []
    model = RECORDS[kind]
    rows = model.of(client.caller.project_id).filter(**{f"{model.ID_FIELD}__startswith": typed})
    return [str(id) for id in rows.order_by("-number").values_list(model.ID_FIELD, flat=True)[:MOST_COMPLETIONS]]
