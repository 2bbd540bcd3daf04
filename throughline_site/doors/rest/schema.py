"""Each operation's entry in the OpenAPI document, from its signature."""

import re
from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent

from throughline_site.core.operations import Operation
from throughline_site.core.schemas import schema_of

_ERROR = {
    "type": "object",
    "properties": {"error": {"type": "string"}, "code": {"type": "string"}},
    "required": ["error", "code"],
}
_REFUSALS = {
    "400": "invalid",
    "401": "No valid token",
    "403": "forbidden",
    "404": "not_found",
    "413": "Too large",
    "429": "busy",
    "503": "unavailable",
}


def success_status(operation: Operation[..., Any]) -> int:
    return 201 if re.fullmatch(r"POST (\w+|.*/log)", operation.route) else 200


def takes_a_query(operation: Operation[..., Any]) -> bool:
    """Otherwise a body, which is why a read that takes lists is a POST."""
    return operation.route.startswith("GET ")


class OperationSchema(AutoSchema):
    def get_operation(self, path: str, path_regex: str, path_prefix: str, method: str, registry: Any) -> Any:
        operation: Operation[..., Any] = vars(type(self.view))["operations"][method]
        bearer = {"type": "http", "scheme": "bearer"}
        registry.register_on_missing(ResolvedComponent("token", ResolvedComponent.SECURITY_SCHEMA, bearer, "token"))
        arguments, required = dict(operation.schema["properties"]), operation.schema.get("required", [])
        places = dict.fromkeys(arguments if takes_a_query(operation) else (), "query")
        places |= dict.fromkeys(re.findall(r"{(\w+)}", path), "path")
        refusals = _REFUSALS | ({} if operation.reads else {"409": "wrong_state or conflict"})
        entry = {
            "operationId": operation.name,
            "summary": operation.doc.partition(". ")[0].rstrip("."),
            "description": f"{operation.doc} Needs the {operation.by} role.",
            "tags": [path.split("/")[2]],
            "security": [{"token": []}],
            "parameters": [
                {"name": name, "in": place, "required": name in required, "schema": arguments.pop(name)}
                for name, place in places.items()
            ],
            "responses": {
                str(success_status(operation)): _json("Done", _result_schema(operation)),
                **{status: _json(meaning, _ERROR) for status, meaning in refusals.items()},
            },
        }
        if arguments:
            needed = [name for name in required if name in arguments]
            body = operation.schema | {"properties": arguments, "required": needed}
            entry["requestBody"] = _json("The arguments", body) | {"required": bool(needed)}
        return entry


def _result_schema(operation: Operation[..., Any]) -> dict[str, Any]:
    schema = schema_of(operation.returns, is_result=True)
    if "brief" in operation.schema["properties"]:
        row = schema["properties"]["results"]["items"]
        row.pop("required", None)
        row["description"] = "With `brief`, a row may have only the fields that identify it."
    return schema


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
