"""Reads and rewrites Go and Rust, as gofmt and rustfmt lay them out. A rewrite that does not compile blames nobody."""

import re

from gates_app.replay.sources import Function, Source, spaced_operators

_OPAQUE = re.compile(r"""//[^\n]*|/\*[\s\S]*?\*/|'(?:\\.|[^'\\\n])'|"(?:\\[\s\S]|[^"\\])*"|`[^`]*`""")
_BODY = r"\{(?P<body>[^\n]*(?=\}$)|\n[\s\S]*?^(?P=indent)(?=\}))"


class CompiledSource(Source):
    can_be_mutated = True
    stubs = ("the type's zero value",)
    pattern: str

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.bare = _OPAQUE.sub(lambda found: re.sub(r"[^\n]", "_" if found[0][0] != "/" else " ", found[0]), text)
        self._heads = {found.start("body"): found for found in re.finditer(self.pattern + _BODY, self.bare, re.M)}

    def functions(self) -> list[Function]:
        return [
            Function(head["name"], " ".join(self.text[start:end].split()), start, end, bool(head["public"]))
            for head in self._heads.values()
            for start, end in [head.span("body")]
        ]

    def operator_mutants(self, function: Function) -> list[tuple[int, str, str]]:
        return spaced_operators(self.bare, function)


class RustSource(CompiledSource):
    pattern = r"^(?P<indent>[ \t]*)(?P<public>pub )?(?:pub\(\w+\) |async |unsafe )*fn (?P<name>\w+)[^{;]*"

    def stubbed(self, functions: list[Function], stub: str) -> str:
        return self._inserted({one.start: "if true { return Default::default(); }" for one in functions})


class GoSource(CompiledSource):
    pattern = (
        r"^(?P<indent>)func (?:\([^)]*\) )?(?P<name>(?P<public>[A-Z])?\w*)(?:\[[^\]]*\])?"
        r"\((?:[^()]|\([^()]*\))*\) (?P<results>(?:[^{\n]|\{\}(?!$))*)"
    )

    def stubbed(self, functions: list[Function], stub: str) -> str:
        return self._inserted({one.start: f"if true {{ return {self._zeros(one)} }};" for one in functions})

    def _zeros(self, function: Function) -> str:
        results = self._heads[function.start]["results"].strip()
        types = results[1:-1].split(", ") if results.startswith("(") else [results]
        is_named = any(re.match(r"(?!chan )\w+ ", one) for one in types)
        return "" if is_named or not results else ", ".join(f"*new({one})" for one in types)
