"""Parses what Claude Code's `/context` prints. Tables are read by their headers, since columns come and go."""

import re
from collections.abc import Iterator

from sessions_app.facts import Inventory, InventoryGroup, InventoryRow, short

HEADING = "## Context Usage"
MOST_GROUPS, MOST_ROWS = 12, 250

_NOT_MACHINERY = {"messages", "free space", "autocompact buffer"}
_NAME_COLUMNS = ("category", "path", "tool", "skill", "agent type", "agent", "name", "command")
_AMOUNT = r"(\d[\d,]{0,12}(?:\.\d+)?)\s*([km]?)"


def parse_inventory(at: float, text: str) -> Inventory | None:
    categories: list[InventoryRow] = []
    groups: list[InventoryGroup] = []
    for heading, table in _tables(text):
        rows = [row for cells in table if (row := _row(cells))]
        if rows and "category" in table[0]:
            categories = rows[:MOST_ROWS]
        elif rows and len(groups) < MOST_GROUPS:
            groups.append(InventoryGroup(heading, sum(row.tokens for row in rows), rows[:MOST_ROWS]))
    machinery = sum(row.tokens for row in categories if row.name.lower() not in _NOT_MACHINERY)
    totals = re.search(r"Tokens:\W*[^/\n]*/([^(\n]*)", text)
    return Inventory(at, machinery, _tokens(totals[1]) if totals else None, categories, groups) if categories else None


def _tables(text: str) -> Iterator[tuple[str, list[dict[str, str]]]]:
    heading = ""
    for found in re.finditer(r"(?m)^###+ (.*)|(?:^[ \t]*\|.*\n?)+", text):
        if found[1]:
            heading = short(found[1])
            continue
        header, *lines = (re.split(r"(?<!\\)\|", line.strip().strip("|")) for line in found[0].splitlines())
        names = [name.strip().lower() for name in header]
        yield heading, [dict(zip(names, map(str.strip, cells), strict=False)) for cells in lines]


def _row(cells: dict[str, str]) -> InventoryRow | None:
    texts = {name: value for name, value in cells.items() if name not in ("tokens", "percentage")}
    if (tokens := _tokens(cells.get("tokens", ""))) is None or not texts:
        return None
    column = next((name for name in _NAME_COLUMNS if name in texts), next(iter(texts)))
    name = texts.pop(column)
    if column == "path" or re.match(r"[/~]|\w:\\", name):
        name = re.split(r"[/\\]", name)[-1]
    return InventoryRow(short(name), tokens, short(texts.get("source") or texts.get("server") or texts.get("type")))


def _tokens(text: str) -> int | None:
    found = re.search(_AMOUNT, text.lower())
    return round(float(found[1].replace(",", "")) * {"": 1, "k": 1000, "m": 1_000_000}[found[2]]) if found else None
