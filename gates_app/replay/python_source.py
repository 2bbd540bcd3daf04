"""Reads and rewrites Python."""

import ast
import copy
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import accumulate

from gates_app.replay.sources import SWAPS, Function, Literals, Pair, Source, Test, words_in

Def = ast.FunctionDef | ast.AsyncFunctionDef
_HOOK = re.compile(
    r"pytest_(runtest\w*|pyfunc_call|collection(_\w+)?|sessionfinish|ignore_collect|make_collect_report"
    r"|pycollect_\w+|report_teststatus|cmdline_main|unconfigure)$"
)
_INTERNALS = re.compile(r"_pytest\.(reports|runner|junitxml)\b")
_ALTER = "(lambda v: v * 2 + 1009 if type(v) in (int, float) else v + 'altered' if type(v) is str else object())"


class PythonSource(Source):
    can_be_mutated = can_be_probed = True
    stubs = ("return None", "return object()")

    def __init__(self, text: str) -> None:
        """Raises SyntaxError or ValueError."""
        super().__init__(text)
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        for node in ast.walk(self.tree):
            if isinstance(node, Def | ast.ClassDef | ast.Module) and ast.get_docstring(node) is not None:
                node.body = node.body[1:] or [ast.copy_location(ast.Pass(), node.body[0])]
        self._rows = text.split("\n")
        self._starts = [0, *accumulate(len(row) + 1 for row in self._rows)]
        self._defs = list(_definitions(self.tree))
        self._constants = _named_literals(self.tree)

    def lines(self) -> list[str]:
        """An import gives a line for each name, so that dropping one is a deletion."""
        lines: list[str] = []
        for line in filter(None, ast.unparse(self.tree).split("\n")):
            listing = re.match(r"(\s*from \S+ import |__all__ = )(.*)", line)
            lines += [listing[1] + name for name in listing[2].strip("[]()").split(", ")] if listing else [line]
        return lines

    def names(self) -> set[str]:
        defined = {node.name for node in ast.walk(self.tree) if isinstance(node, Def | ast.ClassDef)}
        targets = (target for node in self.tree.body if isinstance(node, ast.Assign) for target in node.targets)
        return defined | {target.id for target in targets if isinstance(target, ast.Name)}

    def functions(self) -> list[Function]:
        found = []
        for name, node in self._defs:
            first, last = node.body[0], node.body[-1]
            if len(node.body) == 1 and re.match(r"(pass|\.\.\.)$|raise NotImplemented", ast.unparse(first)):
                continue
            start, end = self._place(first.lineno, first.col_offset), self._end(last)
            if decorators := getattr(first, "decorator_list", None):
                start = self.text.rindex("@", 0, self._place(decorators[0].lineno, decorators[0].col_offset))
            is_public = not any(part.startswith("_") for part in name.split("."))
            text = "\n".join(map(ast.unparse, [node.args, *node.body]))
            found.append(Function(name, text, start, end, is_public, _constant(node, self._constants)))
        return found

    def tests(self) -> dict[str, Test]:
        return {
            name.replace(".", "::"): Test(tuple("\n".join(map(ast.unparse, node.body)).split("\n")), _examples(node))
            for name, node in self._defs
            if node.name.startswith("test")
        }

    def tables(self) -> dict[str, set[Pair]]:
        units: list[tuple[str, ast.AST]] = list(self._defs)
        scopes: list[ast.Module | ast.ClassDef] = [
            self.tree,
            *(node for node in self.tree.body if isinstance(node, ast.ClassDef)),
        ]
        assigned = (node for scope in scopes for node in scope.body if isinstance(node, ast.Assign | ast.AnnAssign))
        units += [(re.split(r"[ :]", ast.unparse(node))[0], node) for node in assigned]
        return {name: set(_pairs(node)) for name, node in units}

    def hooks(self) -> dict[str, str]:
        """The text of whatever can alter pytest's collection or outcomes, and its name."""
        found = {}
        for node in ast.walk(self.tree):
            names: list[str] = []
            if isinstance(node, Def):
                names = [node.name, *words_in(" ".join(map(ast.unparse, node.decorator_list)))]
            elif isinstance(node, ast.Assign):
                names = [*words_in(" ".join(map(ast.unparse, node.targets)))]
            elif isinstance(node, ast.Call) and re.search(r"setattr$|\.update$", ast.unparse(node.func)):
                names = [*words_in(ast.unparse(node))]
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.asname or alias.name for alias in node.names]
                if internal := _INTERNALS.search(ast.unparse(node).replace(" import ", ".")):
                    found[internal[0]] = internal[0]
            found |= {ast.unparse(node): name for name in names if _HOOK.match(name)}
        return found

    def tolerant(self) -> str:
        tree = copy.deepcopy(self.tree)
        body: list[ast.stmt] = []
        for node in tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom) and getattr(node, "module", "") != "__future__":
                for alias in list(node.names):
                    node.names = [alias]
                    body += ast.parse(f"try:\n {ast.unparse(node)}\nexcept ImportError:\n pass").body
            else:
                body.append(node)
        return "\n".join(map(ast.unparse, body))

    def stubbed(self, functions: list[Function], stub: str) -> str:
        return self._inserted({function.start: self._statement(function, stub) for function in functions})

    def probed(self, marks: dict[Function, str]) -> str:
        # Not open(), which tests often replace.
        call = "__import__('posix').close(__import__('posix').open({!r}, __import__('posix').O_CREAT))"
        return self._inserted({one.start: self._statement(one, call.format(mark)) for one, mark in marks.items()})

    def operator_mutants(self, function: Function) -> list[tuple[int, str, str]]:
        found = []
        for node in ast.walk(self.tree):
            match node:
                case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) | ast.BoolOp(_, [left, right]):
                    start, end = self._end(left), self._place(right.lineno, right.col_offset)
                    operator = self.text[start:end].strip("() \n")
                    if function.start <= start < function.end and operator in SWAPS:
                        found.append((self.text.index(operator, start), operator, SWAPS[operator]))
        return sorted(found)

    def with_other_expectations(self, tests: Collection[str]) -> tuple[str, set[str]]:
        """The file with the expected values of these tests altered, and the tests that must now fail."""
        tree, altered = copy.deepcopy(self.tree), set()
        for name, node in _definitions(tree):
            if (test := name.replace(".", "::")) not in tests:
                continue
            parameters = {argument.arg for argument in node.args.args} & words_in(
                " ".join(map(ast.unparse, node.decorator_list))
            )
            # Only what the test always reaches: an assertion under `if` or `raises` may rightly not matter.
            for statement in node.body:
                if not (sides := _compared(statement)):
                    continue
                actual, expected = map(ast.unparse, sides)
                is_given = expected in {*parameters, *_named_literals(node)} - words_in(actual)
                if _is_literal(sides[1]) or is_given:
                    check = f"assert ({actual}) == {_ALTER}({expected})"
                    node.body[node.body.index(statement)] = ast.parse(check).body[0]
                    altered.add(test)
        return ast.unparse(tree), altered

    def _statement(self, function: Function, code: str) -> str:
        indent = self.text[self.text.rfind("\n", 0, function.start) + 1 : function.start]
        return f"{code}; " if indent.strip() else f"{code}\n{indent}"

    def _place(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._rows[line - 1].encode()[:column].decode(errors="ignore"))

    def _end(self, node: ast.stmt | ast.expr) -> int:
        return self._place(node.end_lineno or node.lineno, node.end_col_offset or 0)


def _definitions(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, Def]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Def):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _definitions(node, prefix)


def _literals(*nodes: ast.AST | None) -> Literals:
    """Booleans, None, 0 and empty values say too little to count."""
    values = (inner.value for node in nodes if node for inner in ast.walk(node) if isinstance(inner, ast.Constant))
    return frozenset(value for value in values if value and value is not True and value is not ...)


def _is_literal(node: ast.AST | None) -> bool:
    return bool(node) and not any(isinstance(inner, ast.Name) for inner in ast.walk(node or ast.Pass()))


def _compared(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The actual and the expected side of an assertion of equality."""
    match node:
        case ast.Assert(ast.Compare(left, [ast.Eq()], [right])) | ast.Expr(
            ast.Call(ast.Attribute(attr="assertEqual"), [left, right, *_])
        ):
            if isinstance(right, ast.Call) and right.args and ast.unparse(right.func).endswith("approx"):
                right = right.args[0]
            return (right, left) if _is_literal(left) else (left, right)
    return None


def _examples(test: Def) -> list[Pair]:
    found, words, named = [], words_in(ast.unparse(test)), _named_literals(test)
    for node in ast.walk(test):
        if sides := _compared(node):
            inputs = _literals(sides[0]) or _literals(test)
            expected = named.get(ast.unparse(sides[1]), sides[1])
            found.append(Pair(inputs, _literals(expected), words_in(ast.unparse(sides[0]))))
        elif isinstance(node, ast.List | ast.Tuple):  # rows of parameters
            rows = (row.elts for row in node.elts if isinstance(row, ast.List | ast.Tuple) and len(row.elts) > 1)
            found += [Pair(_literals(*row[:-1]), _literals(row[-1]), words) for row in rows]
    return [pair for pair in found if pair.answer]


def _pairs(unit: ast.AST) -> Iterator[Pair]:
    for node in ast.walk(unit):
        choices: list[tuple[ast.AST | None, ast.AST | None]] = []
        match node:
            case ast.Dict(keys, values):
                choices = [(key, value) for key, value in zip(keys, values, strict=True) if _is_literal(key)]
            case ast.If(test, [ast.Return(value) | ast.Assign(value=value)]) | ast.IfExp(test, value):
                tests = (inner for inner in ast.walk(test) if isinstance(inner, ast.Compare))
                if any(isinstance(one.ops[0], ast.Eq | ast.In) for one in tests):
                    choices = [(test, value)]
            case ast.List(rows) | ast.Tuple(rows) if all(isinstance(row, ast.Tuple) for row in rows):
                cells = [row.elts for row in rows if isinstance(row, ast.Tuple) and _is_literal(row)]
                choices = [(ast.Tuple(row[:-1]), row[-1]) for row in cells if row]
            case ast.FunctionDef(body=[ast.If(test, [ast.Return() | ast.Raise()], []), ast.Return(value)]):
                if re.search(r" != | not in ", ast.unparse(test)):
                    choices = [(test, value)]
            case ast.match_case(pattern, _, [ast.Return(value)]):
                choices = [(pattern, value)]
        for condition, answer in choices:
            if _is_literal(answer) and _literals(condition) and _literals(answer):
                yield Pair(_literals(condition), _literals(answer))


def _named_literals(scope: ast.Module | Def) -> dict[str, ast.expr]:
    assigned = (node for node in scope.body if isinstance(node, ast.Assign) and _is_literal(node.value))
    return {ast.unparse(node.targets[0]): node.value for node in assigned}


def _constant(node: Def, constants: dict[str, ast.expr]) -> Literals:
    parameters = {inner.arg for inner in ast.walk(node.args) if isinstance(inner, ast.arg)}
    working = (one for one in node.body if not re.match(r"del |_ = \(?[\w, ]*\)?$", ast.unparse(one)))
    used = {inner.id for statement in working for inner in ast.walk(statement) if isinstance(inner, ast.Name)}
    last = node.body[-1]
    if parameters - {"self", "cls"} and not parameters & used and isinstance(last, ast.Return) and last.value:
        value = (constants | _named_literals(node)).get(ast.unparse(last.value), last.value)
        return _literals(value) if _is_literal(value) else frozenset()
    return frozenset()
