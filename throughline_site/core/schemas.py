"""JSON Schemas of our types, in the plain form that every MCP client and OpenAPI viewer reads."""

from typing import Any

import msgspec


def schema_of(annotation: Any, *, is_result: bool = False) -> dict[str, Any]:
    """Self-contained, with an optional value shown as its type alone when it is an argument."""
    schema = msgspec.json.schema(annotation)
    definitions = schema.pop("$defs", {})

    def flatten(node: dict[str, Any]) -> dict[str, Any]:
        node = dict(node)
        if not is_result and "default" in node and node["default"] is None:
            del node["default"]
            node |= next(choice for choice in node.pop("anyOf") if choice.get("type") != "null")
        if "$ref" in node:
            target = definitions[node.pop("$ref").rpartition("/")[2]]
            node = {key: value for key, value in target.items() if key not in ("title", "description")} | node
        if "enum" in node:
            node["type"] = "string"
        if "properties" in node:
            node["properties"] = {name: flatten(field) for name, field in node["properties"].items()}
        if "items" in node:
            node["items"] = flatten(node["items"])
        if isinstance(node.get("additionalProperties"), dict):
            node["additionalProperties"] = flatten(node["additionalProperties"])
        if "anyOf" in node:
            node["anyOf"] = [flatten(choice) for choice in node["anyOf"]]
        # Our patterns are written for Python's dialect, and a refusal words them better.
        return {key: value for key, value in node.items() if key != "pattern" and (key, value) != ("required", [])}

    return flatten(schema)
