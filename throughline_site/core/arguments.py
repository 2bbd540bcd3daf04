"""The types that operations declare their arguments with, and the wording when a value does not fit."""

import re
from typing import Annotated, Any

from msgspec import Meta, ValidationError

MAX_TEXT = 100_000
MAX_TITLE = 500
MAX_NAME = 120
MAX_ITEMS = 200
MAX_NUMBER = 2**31 - 1

_RULES: dict[str, str] = {}
_TOO_LONG = {"str": "characters; shorten it, or name a file that holds it", "bytes": "bytes; send less"}


def rule(pattern: str, wording: str) -> str:
    """A pattern for `Meta`, with what a caller is told in its place."""
    known = _RULES.setdefault(f"Expected `str` matching regex {pattern!r}", wording)
    assert known == wording, "An error names only its pattern, so a pattern can have only one wording."
    return pattern


# Neither a database nor a UTF-8 file can hold NUL or half a surrogate pair.
_STORABLE = r"[^\x00\ud800-\udfff]"
CONTROL = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_ANY_TEXT = rule(rf"^{_STORABLE}*$", "must be valid Unicode without NUL characters")
_SOME_TEXT = rule(rf"^(?=\s*\S){_STORABLE}*$", "must not be blank, and must be valid Unicode without NUL characters")
_ONE_LINE = rule(rf"^(?=\s*\S)[^{CONTROL}]*(?!\n)$", "must be one line of text, not blank")
_NAME = rf"(?!\.\.?$)(?!\s)[^{CONTROL}/\\]+(?<!\s)"
_NAME_RULE = "must be one line of text with no slash, no space at either end, and not just . or .."

Text = Annotated[str, Meta(max_length=MAX_TEXT, pattern=_ANY_TEXT)]
Prose = Annotated[str, Meta(max_length=MAX_TEXT, pattern=_SOME_TEXT)]
Title = Annotated[str, Meta(max_length=MAX_TITLE, pattern=_SOME_TEXT)]
Name = Annotated[str, Meta(max_length=MAX_NAME, pattern=rule(rf"^{_NAME}(?!\n)$", _NAME_RULE))]
NameOrBlank = Annotated[str, Meta(max_length=MAX_NAME, pattern=rule(rf"^({_NAME})?(?!\n)$", _NAME_RULE))]
Label = Annotated[str, Meta(max_length=MAX_NAME, pattern=_ONE_LINE)]
Glob = Annotated[str, Meta(max_length=MAX_TITLE, pattern=_ONE_LINE)]
Names = Annotated[list[Name], Meta(max_length=MAX_ITEMS)]
Labels = Annotated[list[Label], Meta(max_length=MAX_ITEMS)]
_CAN_MATCH = rule(
    rf"^(?=\s*\S)(?!\s*(!|~/|[A-Za-z]:[\\/]|/(home|Users|root|tmp|var|mnt|srv|opt)/))(?![^{{]*, )[^{CONTROL}]*(?!\n)$",
    "must be one path or pattern, from the top of the repository and without `!`; give each as an item of its own",
)
Globs = Annotated[list[Annotated[str, Meta(max_length=MAX_TITLE, pattern=_CAN_MATCH)]], Meta(max_length=MAX_ITEMS)]
Number = Annotated[int, Meta(ge=1, le=MAX_NUMBER)]


def given(**values: Any) -> dict[str, Any]:
    """The optional arguments that the caller supplied."""
    return {name: value for name, value in values.items() if value is not None}


def explain(error: ValidationError, schema: dict[str, Any]) -> str:
    """Reword a validation error so that it names the argument and says what would be accepted."""
    problem, place = re.fullmatch(r"(?s)(.*?)(?: - at `\$\.?([\w.\[\]]*)`)?", str(error)).groups("")  # type: ignore[union-attr]
    for step in re.findall(r"\w+", place):
        schema = (schema.get("items") if step.isdecimal() else schema.get("properties", {}).get(step)) or schema
    if field := re.fullmatch(r"(?s)Object (contains unknown|missing required) field `(.*?)`?", problem):
        fault = "is required" if field[1].startswith("missing") else "is not an argument"
        name = f"{place}.{field[2]}".lstrip(".")[:MAX_NAME]
        return f"`{name}` {fault}; the arguments are: {', '.join(schema.get('properties', ())) or 'none'}."
    if "enum" in schema:
        wording = f"must be one of {', '.join(schema['enum'])}"
    elif too_long := re.fullmatch(r"Expected `(\w+)` of length <= (\d+)", problem):
        wording = f"is over the limit of {int(too_long[2]):,} {_TOO_LONG.get(too_long[1], 'items; send fewer')}"
    else:
        wording = _RULES.get(problem) or problem.replace("Expected", "must be").replace(" | null", "").replace("`", "")
    return f"`{place or 'arguments'}` {wording}."
