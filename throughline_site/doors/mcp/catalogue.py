"""What each caller is offered: tools, derived from the operations, and resources."""

from functools import cache
from typing import Any, NamedTuple

from throughline_site.core import config
from throughline_site.core.callers import Role
from throughline_site.core.files import write_private_json
from throughline_site.core.operations import Operation, all_operations
from throughline_site.doors.mcp.wire import catalogue_path

SCHEME = "throughline://"
MARKDOWN, JSON = "text/markdown", "application/json"

INSTRUCTIONS = (
    "Throughline holds this project's shared state: packages of work, decisions, discoveries and a log. "
    "If you were not given its active context, call get_context first. Agents draft packages and propose "
    "decisions; only a human commits or ratifies them."
)

# All that `serve --trust-actor-header` opens to a caller with no token.
KEYLESS_TOOLS = {
    Role.HUMAN: {
        *("create_package", "update_package", "commit_package", "abandon_package", "propose_decision"),
        *("ratify_decision", "supersede_decision", "absorb_discovery", "patch_state"),
    },
    Role.AGENT: {
        *("set_package_status", "update_package_field", "record_discovery", "resolve_discovery"),
        *("append_log", "patch_state"),
    },
}

# Limits are enforced and explained in refusals; listing them too would be paid for in every context.
_UNLISTED = {"maxLength", "maxItems", "minItems", "maximum", "minimum", "additionalProperties", "default"}


class Resource(NamedTuple):
    operation: str
    media_type: str
    description: str
    arguments: dict[str, Any] = {}


RESOURCES = {
    "state": Resource("get_state", MARKDOWN, "The whole project, a line for each record."),
    "active-context": Resource("get_context", MARKDOWN, "What an agent must know to start."),
    "packages": Resource("list_packages", JSON, "Every package."),
    "decisions": Resource("list_decisions", JSON, "Every decision."),
    "discoveries/open": Resource("list_discoveries", JSON, "The open discoveries.", {"status": "open"}),
}
TEMPLATES = {
    "package": Resource("get_package", JSON, "One package."),
    "decision": Resource("get_decision", JSON, "One decision."),
}


@cache
def tools(role: Role, *, keyed: bool = True) -> dict[str, Operation[..., Any]]:
    return {
        name: operation
        for name, operation in all_operations().items()
        if (role in operation.tool_for or (operation.asked_tool and role is Role.AGENT))
        and (keyed or name in KEYLESS_TOOLS[role])
    }


@cache
def lists(role: Role, *, keyed: bool = True) -> dict[str, dict[str, list[dict[str, Any]]]]:
    """The result of each listing method, as it goes on the wire."""
    return {
        "tools/list": {"tools": [_describe(operation) for operation in tools(role, keyed=keyed).values()]},
        "resources/list": {
            "resources": [{"uri": SCHEME + name, **_about(name, one)} for name, one in RESOURCES.items()]
        },
        "resources/templates/list": {
            "resourceTemplates": [
                {"uriTemplate": f"{SCHEME}{name}/{{id}}", **_about(name, one)} for name, one in TEMPLATES.items()
            ]
        },
    }


def save() -> None:
    by_role = {role.value: lists(role) for role in (Role.AGENT, Role.HUMAN)}
    write_private_json(catalogue_path(), {"version": config.VERSION, "instructions": INSTRUCTIONS, **by_role})


def _about(name: str, resource: Resource) -> dict[str, str]:
    return {"name": name, "description": resource.description, "mimeType": resource.media_type}


def _describe(operation: Operation[..., Any]) -> dict[str, Any]:
    # Codex calls a tool unasked if it only reads, or is neither destructive nor open to the world.
    hints = {"readOnlyHint": True}
    if not operation.reads:
        hints = {"destructiveHint": operation.by is not Role.AGENT, "openWorldHint": operation.asked_tool}
    schema = _brief(operation.schema)
    return {"name": operation.name, "description": operation.doc, "inputSchema": schema, "annotations": hints}


def _brief(schema: dict[str, Any]) -> dict[str, Any]:
    brief = {key: value for key, value in schema.items() if key not in _UNLISTED}
    if "properties" in brief:
        brief["properties"] = {name: _brief(field) for name, field in brief["properties"].items()}
    if "items" in brief:
        brief["items"] = _brief(brief["items"])
    if "anyOf" in brief:
        brief["anyOf"] = [_brief(choice) for choice in brief["anyOf"]]
    return brief
