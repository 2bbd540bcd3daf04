"""Reads JSON that someone else sent. Its shape is checked first, since parsing can take 30 times its size."""

import json
from itertools import accumulate
from math import isfinite
from typing import Any

from throughline_site.core.refusals import Invalid

MAX_DEPTH, MAX_VALUES = 64, 250_000

_STEPS = {**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", -1)}
_NOT_BRACKETS = bytes(set(range(256)) - _STEPS.keys())


def read_json(body: bytes) -> Any:
    """Raises `Invalid` beyond a limit, and `ValueError` for what is not JSON."""
    if b"\0" in body[:4]:  # other parsers would take it for UTF-16, whose shape is not checked here
        raise Invalid("The JSON is not in UTF-8; send it as that.")
    if len(body) > MAX_VALUES or body.count(b"[") + body.count(b"{") > MAX_DEPTH:
        _check_shape(body)
    return _decoder.decode(body.decode().removeprefix("\ufeff"))


def _check_shape(body: bytes) -> None:
    most_quotes = 4 * MAX_VALUES  # a name and a text for each
    pieces = body.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', most_quotes + 1)
    outside_texts = b"".join(pieces[::2])
    brackets = outside_texts.translate(None, _NOT_BRACKETS)
    if len(pieces) > most_quotes + 1 or outside_texts.count(b",") >= MAX_VALUES or len(brackets) > 2 * MAX_VALUES:
        raise Invalid(f"The JSON is over the limit of {MAX_VALUES:,} values; send less at once.")
    if max(accumulate(map(_STEPS.__getitem__, brackets)), default=0) > MAX_DEPTH:
        raise Invalid(f"The JSON is nested over the limit of {MAX_DEPTH} levels; send something flatter.")


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
