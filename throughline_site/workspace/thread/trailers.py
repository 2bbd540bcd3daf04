"""The packages that a commit's message names in its trailers, and not those that it only quotes."""

import re
from collections.abc import Iterator

from throughline_site.core.arguments import MAX_NAME

TRAILER = "Throughline-Package:"
_OURS = re.compile(rf"(?i){TRAILER}[ \t]*(\S.{{0,{MAX_NAME - 1}}})")
_ANY = re.compile(r"[A-Za-z0-9-]+[ \t]*:|\(cherry picked from commit ")
_FENCED = re.compile(r"(?ms)^```+[^`\n]*$.*?(?:(^```+$)|\Z)")
_SQUASHED = re.compile(r"(?m)^Squashed commit of the following:$")
_GATHERED = re.compile(r"(?m)^Date: .*\n((?:(?:    .*)?\n)+)")
_DEEPEST_SQUASH = 5


def packages_named(message: str) -> list[str]:
    if TRAILER.lower() not in message.lower():
        return []
    text = "".join(f"{line.rstrip()}\n" for line in message.strip().split("\n"))
    found = filter(None, map(_OURS.fullmatch, _trailers(text, _DEEPEST_SQUASH)))
    return list(dict.fromkeys(id for ids in found for id in re.split(r", +", ids[1])))


def _trailers(message: str, depth: int) -> Iterator[str]:
    """As for git, a quarter of the last paragraph is enough, and the first is the subject.

    A forge's squash and a rebase join whole messages, so a paragraph of nothing else counts anywhere.
    """
    unquoted = _FENCED.sub(lambda fence: fence[1] or fence[0], message)  # one that is left open hides nothing
    paragraphs = re.split(r"\n{2,}", unquoted.strip())[1:]
    for place, paragraph in enumerate(paragraphs, 1):
        lines = [line for line in paragraph.split("\n") if not line[0].isspace()]
        trailers = list(filter(_ANY.match, lines))
        if len(trailers) * (4 if place == len(paragraphs) else 1) >= len(lines):
            yield from trailers
    if depth and (squash := _SQUASHED.search(message)):  # `git merge --squash` indents what it gathers
        for gathered in _GATHERED.findall(message, squash.end()):
            yield from _trailers(re.sub(r"(?m)^    ", "", gathered), depth - 1)
