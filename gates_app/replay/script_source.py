"""Reads and rewrites JavaScript and TypeScript, by brackets and patterns. A form that it misses is left unchecked."""

import json
import re

from gates_app.replay.sources import Function, Literals, Pair, Source, Test, spaced_operators, words_in

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\[\s\S]|[^`\\])*`"""
_REGEX = r"(?:(?<=[(,=:!&|?])|(?<=[(,=:!&|?n] ))/(?![/*])(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\n\[])+/"
_OPAQUE = re.compile(rf"(?P<comment>//[^\n]*|/\*[\s\S]*?\*/)|{_STRING}|{_REGEX}")
_LITERAL = rf"(?:{_STRING}|(?<![\w.$])-?\d+(?:\.\d+)?)"
_HEAD = re.compile(
    r"\bfunction\b\s*\*?\s*(?P<declared>[\w$]+)\s*(?:<[^(]*>)?\("
    r"|(?P<assigned>[\w$]+)\s*[=:]\s*(?:async\s*)?(?:function\b\s*\*?\s*)?(?:\(|(?P<lone>[\w$]+)(?=\s*=>))"
    r"|^[ \t]*(?:(?:static|async|get|set|public|private|protected)\s+)*(?P<method>[\w$#]+)\s*\(",
    re.MULTILINE,
)
_KEYWORDS = {"if", "for", "while", "switch", "catch", "with", "return", "function", "constructor"}


class ScriptSource(Source):
    can_be_mutated = can_be_probed = True
    stubs = ("null", "{}")

    def __init__(self, text: str) -> None:
        super().__init__(text)
        # Both keep every position: `code` has no comments, and `bare` has nothing inside its strings either.
        self.code = _OPAQUE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found["comment"] else found[0], text)
        self.bare = _OPAQUE.sub(lambda found: f'"{"_" * (len(found[0]) - 2)}"', self.code)
        self._closing: dict[int, int] = {}
        opened = []
        for bracket in re.finditer(r"[(){}\[\]]", self.bare):
            if bracket[0] in "({[":
                opened.append(bracket.start())
            elif opened:
                self._closing[opened.pop()] = bracket.start()

    def lines(self) -> list[str]:
        lines: list[str] = []
        for line in filter(None, map(str.strip, self.code.split("\n"))):
            is_listing = re.match(r"(import|export|module\.exports =) \{[\w\s,$]*\}", line)
            lines += re.findall(r"[^\s,]+", line) if is_listing else [line]
        return lines

    def names(self) -> set[str]:
        defined = re.findall(r"(?m)(?:\bclass|^(?:export )?(?:const|let|var)) ([\w$]+)", self.bare)
        return {*defined, *(function.name for function in self.functions())}

    def functions(self) -> list[Function]:
        found = []
        exported = words_in(
            " ".join(re.findall(r"(?:\bexport|\bexports\s*=)\s*(\{[^}(]*\}|[\w$]+;?$)", self.bare, re.M))
        )
        for head in _HEAD.finditer(self.bare):
            name = head["declared"] or head["assigned"] or head["method"]
            after = head.end() if head["lone"] else self._closing.get(head.end() - 1, len(self.bare)) + 1
            joint = re.compile(r"\s*(?::[^={};\n]+)?(=>)?\s*").match(self.bare, after)
            if name in _KEYWORDS or not joint:
                continue
            start = joint.end()
            if self.bare[start : start + 1] == "{" and start in self._closing:
                start, end = start + 1, self._closing[start]
            elif joint[1]:
                end = self._expression_end(start)
            else:
                continue
            before = self.bare[self.bare.rfind("\n", 0, head.start()) + 1 : head.start()]
            is_exported = re.match(r"export\b|(module\.)?exports\.", before) or (name in exported and before[:1] != " ")
            parameters, body = head["lone"] or self.bare[head.end() : after - 1], self.code[start:end]
            is_constant = parameters.strip() and re.fullmatch(rf"\s*(return\s+)?{_LITERAL};?\s*", body)
            constant = _literals(body) if is_constant else frozenset()
            is_public = bool(is_exported) and not name.startswith("_")
            found.append(Function(name, " ".join(f"{parameters} {body}".split()), start, end, is_public, constant))
        return found

    def tests(self) -> dict[str, Test]:
        found = {}
        for call in re.finditer(r'\b(?:test|it)(?:\.\w+)?(\()\s*("_*")\s*,', self.bare):
            end = self._closing.get(call.start(1), call.end())
            body = self.code[call.end() : end]
            examples = []
            for line in re.findall(r"\b(?:assert|expect)\b[^;\n]*", body):
                if len(values := re.findall(_LITERAL, line)) > 1:
                    examples.append(Pair(_literals(" ".join(values[:-1])), _literals(values[-1]), words_in(line)))
            title = re.sub(r"\\(.)", r"\1", self.code[call.start(2) + 1 : call.end(2) - 1])
            lines = tuple(filter(None, (re.sub(r"[\s;]+", " ", line).strip() for line in body.split("\n"))))
            found[title] = Test(lines, [pair for pair in examples if pair.answer])
        return found

    def tables(self) -> dict[str, set[Pair]]:
        units = {function.name: self.code[function.start : function.end] for function in self.functions()}
        for table in re.finditer(r"(?m)^(?:export )?(?:const|let|var) ([\w$]+)\s*=\s*(?:new Map\(|\{)", self.bare):
            units[table[1]] = self.code[table.end() : self._closing.get(table.end() - 1, table.end())]
        forms = (
            rf"\bif\s*\(([^\n]*?[^!=]==[^\n]*?)\)\s*\{{?\s*return\s+({_LITERAL})\s*[;}}\n]",
            rf"\bif\s*\(([^\n]*?!==?[^\n]*?)\)\s*\{{?\s*(?:return|throw)\b[^\n]*\s*\}}?\s*return\s+({_LITERAL});?\s*$",
            rf"(?:(?<=\[)|(?<=\],))\s*\[\s*({_LITERAL}),\s*({_LITERAL})\s*\]",
            rf"((?:[\w.$]+\s*===?\s*{_LITERAL}\s*(?:&&\s*)?)+)\?\s*({_LITERAL})\s*:",
            rf"({_LITERAL})\s*:\s*(?:return\s+)?({_LITERAL})\s*(?=[,;}}\n]|$)",
        )
        tables = {}
        for name, text in units.items():
            pairs = {Pair(_literals(key), _literals(value)) for form in forms for key, value in re.findall(form, text)}
            keyed = re.findall(rf"(?:^|[{{,])\s*([A-Za-z_]\w*)\s*:\s*({_LITERAL})\s*(?=[,}}]|$)", text)
            pairs |= {Pair(frozenset([key]), _literals(value)) for key, value in keyed}
            tables[name] = {pair for pair in pairs if pair.inputs and pair.answer}
        return tables

    def tolerant(self) -> str:
        def dynamic(found: re.Match[str]) -> str:
            return f"const {found[1].replace(' as ', ': ')} = await import({found[2]}).catch(() => ({{}}));"

        return re.sub(r"""(?m)^import\s*(\{[^}]*\})\s*from\s*(["']\.[^"']*["']);?""", dynamic, self.text)

    def stubbed(self, functions: list[Function], stub: str) -> str:
        insertions = {}
        for function in functions:
            if self._has_block(function):
                insertions[function.start] = f"return {stub};"
            else:
                insertions |= {function.start: f"true ? {stub} : (", function.end: ")"}
        return self._inserted(insertions)

    def probed(self, marks: dict[Function, str]) -> str:
        insertions = {}
        for function, mark in marks.items():
            # Behind eval, it suits modules of both kinds and needs no type declarations.
            call = f'eval("process").getBuiltinModule("fs").writeFileSync({json.dumps(mark)}, "")'
            if self._has_block(function):
                insertions[function.start] = f"{call};"
            else:
                insertions |= {function.start: f"({call}, ", function.end: ")"}
        return self._inserted(insertions)

    def operator_mutants(self, function: Function) -> list[tuple[int, str, str]]:
        return spaced_operators(self.bare, function)

    def _has_block(self, function: Function) -> bool:
        return self.bare[function.start - 1] == "{"

    def _expression_end(self, place: int) -> int:
        while place < len(self.bare) and self.bare[place] not in ",;)]}":
            if self.bare[place] == "\n" and not self.bare[place + 1 : place + 2].isspace():
                break
            place = self._closing.get(place, place) + 1
        return place


def _literals(text: str) -> Literals:
    """Numbers are kept as text, since an object's keys are."""
    values = (found[1:-1] if found[0] in "\"'`" else found for found in re.findall(_LITERAL, text))
    return frozenset(value for value in values if value not in ("", "0"))
