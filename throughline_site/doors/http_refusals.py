"""The few refusals that only HTTP has, and the one answer that every HTTP door gives to any refusal."""

from typing import NamedTuple

from throughline_site.core import config
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Invalid, Refusal

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}


class Unauthenticated(Refusal):
    code, http_status = "forbidden", 401


class TooLarge(Invalid):
    http_status = 413

    def __init__(self) -> None:
        super().__init__(config.TOO_LARGE)


class Busy(Refusal):
    code, http_status = "busy", 429


class Answer(NamedTuple):
    status: int
    body: dict[str, str]
    headers: dict[str, str]


def answer_to(refusal: Refusal) -> Answer:
    body = {"error": printable(refusal.coded), "code": refusal.code}
    return Answer(refusal.http_status, body, _HEADERS.get(refusal.http_status, {}))
