"""Puts people's and agents' text into generated Markdown so that it stays text."""

import re

import msgspec

# Terminals obey control characters, and the direction marks can make text read as something else.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Claude Code reads the file that an @path names, even in a quote. A previewer runs HTML and fetches images.
# Backslash pairs are matched first, so that text cannot escape our escape.
_ACTIVE = re.compile(r"\\.|(@|<(?=[A-Za-z/!?])|!(?=\[))")


class Markdown(msgspec.Struct):
    markdown: str


def printable(text: str) -> str:
    return _INVISIBLE.sub("\ufffd", "\n".join(text.splitlines()))


def escape(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], printable(text))


def clip(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else f"{text[: limit - 1].rstrip()}…"


def inline(text: str, limit: int | None = None) -> str:
    """As part of one line."""
    return escape(clip(" ".join(text.split()), limit))


def quote(text: str, limit: int | None = None) -> str:
    """As a block quote, which no heading or code fence inside it can leave."""
    return "\n".join(f"> {line}".rstrip() for line in escape(clip(text.strip(), limit)).split("\n"))


def labelled(fields: dict[str, str], limit: int | None = None) -> list[str]:
    """A block for each field that has text."""
    return [f"**{label}**\n{quote(text, limit)}" for label, text in fields.items() if text.strip()]
