"""Writes docs/tools.md, and the table of docs/settings.md, from the declarations."""

import os
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
INTRODUCTION = """# Tools

Generated from the code. Each operation needs the role shown, or a higher one, and `?` marks an optional
argument. A command takes required arguments in order and the others as `--options`. A tool marked * is also
open under [`--trust-actor-header`](protocols.md#mcp).
"""


def tools():
    from throughline_site.core.operations import all_operations
    from throughline_site.doors.mcp.catalogue import KEYLESS_TOOLS

    blocks = [INTRODUCTION]
    for name, operation in sorted(all_operations().items(), key=lambda item: item[1].function.__module__):
        required = operation.schema.get("required", [])
        arguments = ", ".join(field + "?" * (field not in required) for field in operation.schema["properties"])
        roles = [role + "*" * (name in KEYLESS_TOOLS[role]) for role in sorted(operation.tool_for)]
        roles += ["agent, whose client asks first"] * operation.asked_tool
        doors = [
            f"Role: {operation.by}",
            roles and f"MCP tool for: {', '.join(roles)}".replace("*", r"\*"),
            operation.route and "`{} /api/{}/`".format(*operation.route.split()),
            operation.command and f"`throughline {operation.command}`",
        ]
        blocks.append(f"### {name}\n\n`({arguments})` {operation.doc}\n\n{' · '.join(filter(None, doors))}\n")
    return "\n".join(blocks)


def settings():
    from throughline_site.core.config import SETTINGS

    rows = ["| Variable | Meaning | Default |", "|---|---|---|"]
    for one in SETTINGS.values():
        rows.append(
            f"| `{one.name}` | {one.meaning} | {one.shown or (f'`{one.default}`' if one.default else 'none')} |"
        )
    page = (DOCS / "settings.md").read_text()
    table = re.search(r"(?m)^\| Variable .*(\n\|.*)*", page)
    return page.replace(table[0], "\n".join(rows))


PAGES = {"tools.md": tools, "settings.md": settings}

if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    for name, text_of in PAGES.items():
        (DOCS / name).write_text(text_of())
