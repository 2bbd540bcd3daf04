"""JSON in, JSON out, and every error as {"error", "code"}."""

from typing import IO, Any

import msgspec
from django.db import DatabaseError
from rest_framework.exceptions import APIException, NotAuthenticated
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.response import Response

from throughline_site.core import databases
from throughline_site.core.json_input import read_json
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Invalid, Refusal
from throughline_site.doors.guard import Unauthenticated


class ArgumentsParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            arguments = read_json(stream.read())
        except ValueError as error:
            raise Invalid(f"The body is not JSON that can be read ({error}); send one JSON object.") from None
        if not isinstance(arguments, dict):
            raise Invalid("The body must be one JSON object, with a member for each argument.")
        return arguments


class RecordRenderer(BaseRenderer):
    media_type, format, charset = "application/json", "json", None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return msgspec.json.encode(data)


def present_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, NotAuthenticated):
        error = Unauthenticated("Send `Authorization: Bearer TOKEN`; `throughline token` prints one.")
    if isinstance(error, Refusal):
        status, code, text = error.http_status, error.code, error.coded
    elif isinstance(error, APIException):
        status, code, text = error.status_code, Invalid.code, f"{Invalid.code}: {error.detail}"
    elif isinstance(error, DatabaseError):
        status, code, text = 503, "unavailable", databases.trouble(error)
    else:
        return None
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response({"error": printable(text), "code": code}, status, headers=challenge)
