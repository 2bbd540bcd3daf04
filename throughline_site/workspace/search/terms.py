"""What a person typed, as the terms that both engines look for."""

import re
import unicodedata
from typing import NamedTuple

from throughline_site.core.markdown import printable

MAX_TERMS, SNIPPET_WORDS = 32, 16
_SHORTEST_PREFIX = 3
_ENDING = re.compile(r"(?<=[a-z]{4})(ies|ing|e[sd]?|y)$|(?<=[a-z]{2}x)es$|(?<=[a-z]{2}[a-rt-z])s$", re.IGNORECASE)

# These scripts put no space between words, so each character is indexed as one and searched as a phrase.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
GAP = "\u200b"


class Term(NamedTuple):
    text: str  # its words must follow one another
    is_beginning: bool = False


def terms_in(query: str) -> list[Term]:
    """Every word, and every "quoted phrase", must match. Nothing is an operator."""
    typed = re.findall(r'"([^"]*)"|([^\s"]+)', printable(query).replace("\ufffd", " "))
    terms = [(phrase, word) for phrase, word in typed if re.search(r"[^\W_]", phrase or word)][:MAX_TERMS]
    return [Term(tokenizable(phrase)) if phrase else _as_beginning(word) for phrase, word in terms]


def tokenizable(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(rf"{GAP}\g<0>{GAP}", unicodedata.normalize("NFC", text))


def _as_beginning(word: str) -> Term:
    """A word matches those that begin with it, less its ending. A stemmed index would miss half-typed words."""
    if not re.search(rf"[^\W\d_]{{{_SHORTEST_PREFIX}}}$", word) or _UNSPACED.match(word[-1]):
        return Term(tokenizable(word))
    return Term(tokenizable(_ENDING.sub("", word)), is_beginning=True)
