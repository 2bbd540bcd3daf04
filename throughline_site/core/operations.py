"""The registry. A use case is declared once, and every door is derived from the declaration."""

import inspect
from collections.abc import Callable, Iterator, Set
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

import msgspec
from django.apps import apps
from django.db import transaction

from throughline_site.core import team
from throughline_site.core.arguments import explain
from throughline_site.core.callers import Caller, Role
from throughline_site.core.placing import Placement
from throughline_site.core.refusals import Forbidden, Invalid
from throughline_site.core.schemas import schema_of

P = ParamSpec("P")
R = TypeVar("R")

AGENTS = frozenset({Role.AGENT})
HUMANS = frozenset({Role.HUMAN})
BOTH = AGENTS | HUMANS

_registry: dict[str, "Operation[..., Any]"] = {}


@dataclass(eq=False, kw_only=True)
class Declaration:
    by: Role  # the lowest role that may call it
    reads: bool = False
    # Its doors.
    tool_for: Set[Role] = frozenset()  # the roles that get it as an MCP tool
    asked_tool: bool = False  # agents get it too, but `init` does not allow it, so their client asks each time
    route: str = ""  # its method, and its path under /api/
    command: str = ""  # its words after `throughline`
    form: bool = False  # the dashboard's forms may post to it
    # How it runs.
    machine_wide: bool = False  # its command needs no project, and its caller has EVERY_PROJECT
    atomic: bool = True  # if not, it opens its own transaction, so that it holds no lock while it waits for git
    runs_commands: bool = False  # so it is refused to a caller on plain HTTP from another machine
    on: Placement | None = None  # picks a machine with a checkout. To any but this one, the call goes as an errand.


class operation(Declaration):
    """Declares a use case. The function's signature is its schema, and its docstring its help text."""

    def __call__(self, function: Callable[Concatenate[Caller, P], R]) -> "Operation[P, R]":
        declared: Operation[P, R] = Operation(function, **vars(self))
        _registry[declared.name] = declared
        return declared


@dataclass(eq=False)
class Operation(Declaration, Generic[P, R]):
    function: Callable[Concatenate[Caller, P], R]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def doc(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def returns(self) -> Any:
        return inspect.signature(self.function).return_annotation

    @property
    def waits(self) -> bool:
        """For git or another machine, so its tool calls run on a side thread."""
        return self.on is not None

    @cached_property
    def arguments(self) -> type[msgspec.Struct]:
        _caller, *parameters = inspect.signature(self.function).parameters.values()
        fields: list[Any] = []
        for one in parameters:
            if one.kind is one.VAR_KEYWORD:  # **fields: Unpack[a TypedDict of optional arguments]
                shared = one.annotation.__args__[0].__annotations__
                fields += [(name, annotation, None) for name, annotation in shared.items()]
            else:
                fields.append(
                    (one.name, one.annotation, msgspec.NODEFAULT if one.default is one.empty else one.default)
                )
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return schema_of(self.arguments)

    def __call__(self, caller: Caller, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.run(caller, dict(zip(self.arguments.__struct_fields__, args, strict=False), **kwargs))

    def run(self, caller: Caller, arguments: object, *, from_text: bool = False, is_errand: bool = False) -> R:
        """Check the role and the arguments, then do the work in one transaction.

        `from_text` is for doors where every value arrives as text, such as a query string.
        """
        caller.require(self.by, self.name)
        if self.runs_commands and caller.exposed:
            raise Forbidden(f"{self.name} runs commands, so it needs HTTPS; use that, or the server's own machine.")
        try:
            checked = msgspec.structs.asdict(msgspec.convert(arguments, self.arguments, strict=not from_text))
        except msgspec.ValidationError as error:
            raise Invalid(explain(error, self.schema)) from None
        except UnicodeError:
            raise Invalid("An argument is not valid Unicode; send it as UTF-8.") from None
        if self.on and not is_errand and (machine := self.on(caller, checked)) != team.machine_id():
            from throughline_site.core import errands

            result = errands.call(machine, run_errand, self.name, caller, arguments, from_text)
            return cast(R, msgspec.convert(result, self.returns))
        function: Callable[..., R] = self.function
        if self.reads:
            return function(caller, **checked)
        with transaction.atomic() if self.atomic else nullcontext():
            return function(caller._replace(operation=self.name), **checked)


def run_errand(name: str, caller: Caller, arguments: Any, from_text: bool) -> Any:
    return all_operations()[name].run(caller, arguments, from_text=from_text, is_errand=True)


def discover_operations() -> Iterator[Operation[..., Any]]:
    """Imports the apps' services a module at a time, lowest layer first, so that a search can stop early."""
    seen = 0
    for module in _services_modules():
        import_module(module)
        declared = list(_registry.values())
        yield from declared[seen:]
        seen = len(declared)


def _services_modules() -> Iterator[str]:
    for app in apps.get_app_configs():
        if found := find_spec(f"{app.name}.services"):
            yield found.name
            yield from (one.name for one in iter_modules(found.submodule_search_locations or [], f"{found.name}."))


@cache
def all_operations() -> dict[str, Operation[..., Any]]:
    return {one.name: one for one in sorted(discover_operations(), key=lambda one: one.name)}
