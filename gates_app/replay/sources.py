"""What the checks need to know of a source file, in any language that we can read."""

import re
from typing import NamedTuple

Literals = frozenset[object]


class Function(NamedTuple):
    name: str  # with its classes
    text: str  # without comments or layout, so that it differs only when the code does
    start: int  # where its statements begin and end, in characters
    end: int
    is_public: bool
    constant: Literals = frozenset()  # what it returns, if it ignores its parameters

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Pair(NamedTuple):
    """Literal inputs and the literal answer that a test expects, or that code gives, for them."""

    inputs: Literals
    answer: Literals
    words: frozenset[str] = frozenset()


class Test(NamedTuple):
    body: tuple[str, ...]
    examples: list[Pair]


def is_script(path: str) -> bool:
    return bool(re.search(r"\.[cm]?[jt]sx?$", path))


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w$]+", text))


def is_subsequence(part: "list[str] | tuple[str, ...]", whole: "list[str] | tuple[str, ...]") -> bool:
    remaining = iter(whole)
    return all(line in remaining for line in part)


class Source:
    """A language that we cannot parse: its lines, and the names that look like definitions."""

    can_be_mutated = False
    can_be_probed = False
    stubs: tuple[str, ...] = ()

    def __init__(self, text: str) -> None:
        self.text = text

    def lines(self) -> list[str]:
        return [line.rstrip() for line in self.text.split("\n") if line.strip() and not line.lstrip().startswith("//")]

    def names(self) -> set[str]:
        return set(re.findall(r"\b(?:func(?: \([^)]*\))?|fn|def|function|class|struct|enum|type) (\w+)", self.text))

    def functions(self) -> list[Function]:
        return []

    def tests(self) -> dict[str, Test]:
        """Go's and Rust's, as their formatters lay them out."""
        found = re.findall(r"(?ms)^([ \t]*)(?:func|(?:async )?fn) (\w+)\([^\n]*\{\n(.*?)^\1\}", self.text)
        return {name: Test(tuple(map(str.strip, body.splitlines())), []) for _, name, body in found}

    def tables(self) -> dict[str, set[Pair]]:
        return {}

    def tolerant(self) -> str:
        """A test file that still loads when a name that it imports is missing."""
        return self.text

    def stubbed(self, functions: list[Function], stub: str) -> str:
        return self._inserted({function.start: stub for function in functions})

    def probed(self, marks: dict[Function, str]) -> str:
        """Each function creates its file when it is called."""
        return self.text

    def operator_mutants(self, function: Function) -> list[tuple[int, str, str]]:
        """A place, what is there and what to put instead."""
        return []

    def _inserted(self, insertions: dict[int, str]) -> str:
        text = self.text
        for place in sorted(insertions, reverse=True):
            text = text[:place] + insertions[place] + text[place:]
        return text


SWAPS = {"+": "-", "-": "+", "*": "/", "<": ">=", ">": "<=", "<=": ">", ">=": "<", "==": "!=", "!=": "=="}
SWAPS |= {"===": "!==", "!==": "===", "and": "or", "or": "and", "&&": "||", "||": "&&"}


def spaced_operators(bare: str, function: Function) -> list[tuple[int, str, str]]:
    """The mutants of a function in text that has no comments, and nothing inside its strings."""
    found = re.compile(r"(?<= )[-+*<>=!&|]+(?= )").finditer(bare, function.start, function.end)
    return [(one.start(), one[0], SWAPS[one[0]]) for one in found if one[0] in SWAPS]
