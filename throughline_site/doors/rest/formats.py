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
from throughline_site.core.refusals import Invalid, Refusal
from throughline_site.doors.http_refusals import Unauthenticated, answer_to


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
    refusal: Refusal
    match error:
        case Refusal():
            refusal = error
        case NotAuthenticated():
            refusal = Unauthenticated("Send `Authorization: Bearer TOKEN`; `throughline token` prints one.")
        case APIException():
            refusal = Invalid(error.detail)
            refusal.http_status = error.status_code
        case DatabaseError():
            refusal = databases.trouble(error)
        case _:
            return None
    status, body, headers = answer_to(refusal)
    return Response(body, status, headers=headers)
