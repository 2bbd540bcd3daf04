"""Markdown as HTML that can neither run nor make the browser fetch anything."""

import posixpath
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

from django.utils.safestring import SafeString

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?\n)---[ \t]*\n", re.DOTALL)
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_FIELD = re.compile(r"[*_]*[A-Z][\w -]{0,24}[*_]*:")


@cache
def parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable("image")


def as_html(tokens: list[Any], top_heading: int) -> SafeString:
    levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
    for token in tokens:
        token.attrs.pop("style", None)  # a table's alignment, which the content policy forbids
        if token.type == "table_open":  # it scrolls by itself on a phone, so the keyboard must reach it
            token.attrs["tabindex"] = "0"
        if token.type.startswith("heading_"):  # below the page's own headings
            token.tag = f"h{min(top_heading + levels.index(token.tag), 6)}"
        for link in token.children or ():
            if link.type == "link_open":
                link.attrs["rel"] = "noopener noreferrer nofollow"
    return SafeString(f'<div class="prose">{parser().renderer.render(tokens, parser().options, {})}</div>')


def file_as_html(text: str, path: str, pages: Mapping[str, str]) -> SafeString:
    """Without its title, which the page has. `pages` gives the address of each file that has one."""
    front = _FRONT_MATTER.match(text)
    tokens = parser().parse(text[front.end() :] if front else text)
    if tokens and tokens[0].tag == "h1":
        del tokens[:3]
    for token in tokens:
        # A file's lines are wrapped by hand, so only those of a header are kept apart.
        is_header = all(map(_FIELD.match, token.content.split("\n")[:2]))
        for child in token.children or ():
            if child.type == "softbreak" and not is_header:
                child.type, child.content = "text", " "
            elif child.type == "link_open" and not _ELSEWHERE.match(child.attrs["href"]):
                name = unquote(child.attrs.pop("href").partition("#")[0])
                if page := pages.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), name)).lstrip("/")):
                    child.attrs["href"] = page
    return as_html(tokens, 2)
