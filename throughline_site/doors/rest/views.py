"""One DRF view for each path, with a method for each operation on it."""

import re
from collections.abc import Callable
from typing import Any, cast

import msgspec
from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from throughline_site.core.callers import Caller
from throughline_site.core.operations import Operation
from throughline_site.core.paging import Page
from throughline_site.core.refusals import Invalid
from throughline_site.doors.rest.schema import OperationSchema, success_status, takes_a_query


def view_of(operations: dict[str, Operation[..., Any]]) -> Callable[..., HttpResponseBase]:
    handlers = {method.lower(): _handler(operation) for method, operation in operations.items()}
    view = type("OperationView", (APIView,), {"operations": operations, "schema": OperationSchema(), **handlers})
    return cast(type[APIView], view).as_view()


def _handler(operation: Operation[..., Any]) -> Callable[..., Response]:
    in_query = takes_a_query(operation)

    def handle(self: APIView, request: Request, **in_path: str) -> Response:
        sent: Any = request.query_params.dict() if in_query else request.data
        if not in_query and request.query_params:
            raise Invalid("This route takes its arguments in a JSON body, not in the query string.")
        fixed = {name: _typed(value, operation.schema["properties"][name]) for name, value in in_path.items()}
        if differing := [name for name in fixed if sent.get(name, fixed[name]) != fixed[name]]:
            raise Invalid(f"`{differing[0]}` differs from the one in the path; leave it out.")
        result = operation.run(cast(Caller, request.auth), {**sent, **fixed}, from_text=in_query)
        if isinstance(result, Page) and result.next:
            result = msgspec.structs.replace(
                result, next=replace_query_param(request.build_absolute_uri(), "cursor", result.next)
            )
        return Response(result, success_status(operation))

    return handle


def _typed(text: str, schema: dict[str, Any]) -> str | int:
    return int(text) if schema.get("type") == "integer" and re.fullmatch(r"[0-9]{1,18}", text) else text
