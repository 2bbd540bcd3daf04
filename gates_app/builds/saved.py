"""Edits a committed text file, and leaves it in the encoding and the line ends that it was saved with."""

import codecs
import re
from collections.abc import Callable

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def edited(content: bytes, edit: Callable[[str], str]) -> bytes:
    """`edit` takes and gives text whose lines end in LF."""
    mark = next(filter(content.startswith, _MARKS), b"")
    encoding = _MARKS.get(mark, "utf-8")
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    saved = content.removeprefix(mark).decode(encoding, errors)
    end = found[0] if (found := re.search(r"\r\n?|\n", saved)) else "\n"
    text = re.sub(r"\r\n?", "\n", saved)
    if (changed := edit(text)) == text:
        return content
    return mark + changed.replace("\n", end).encode(encoding, errors)
