"""`throughline`: loads the command that is named, and turns refusals into exit statuses."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pkgutil import resolve_name
from typing import NoReturn

import click

from throughline_site.core import config
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Refusal

# The commands with code of their own, as module:name in this package. All others are derived from operations.
WRITTEN = {
    **{name: f"setup:{name}" for name in ("init", "doctor", "render", "mcp", "hook")},
    **{name: f"serving:{name}" for name in ("serve", "worker", "stop", "restart", "login", "pair")},
    **{name: f"{name}:{name}" for name in ("bootstrap", "demo", "digest", "gate", "lint", "notices")},
    "adr index": "authoring:index_adrs",
    "adr new": "authoring:new_adr",
    "adr promote": "authoring:promote_decision",
    "backup": "backups:backup",
    "build": "builds:build",
    "critique": "phases:critique",
    "design new": "authoring:new_tdd",
    "export": "moving:export",
    "import": "moving:import_",
    "join": "joining:join",
    "propose": "phases:propose",
    "restore": "backups:restore",
    "run approve": "builds:approve",
    "run resume": "builds:resume",
    "service install": "service:install",
    "service uninstall": "service:uninstall",
    "sessions index": "sessions:index",
    "status": "builds:status",
    "trace": "thread:trace",
    "why": "thread:why",
}
WITHOUT_DJANGO = ("lint", "gate")

# These two only arrange the help. A command that they leave out is listed under "More".
SECTIONS = {
    "Set up": ("init", "join", "bootstrap", "doctor", "token", "tokens", "render"),
    "Run the server": ("serve", "worker", "login", "stop", "restart", "demo"),
    "Keep it running": ("backup", "restore", "service", "workers"),
    "Work with others": ("invite", "members"),
    "Use it from a phone": ("pair", "devices", "notices"),
    "Plan and work": (
        "add",
        "queue",
        "plan",
        "commit",
        "ready",
        "claim",
        "package",
        "log",
        "decision",
        "discovery",
        "section",
    ),
    "Design": ("lint", "sync", "design", "adr", "draft", "critique", "propose"),
    "Build": ("build", "status", "run", "gate"),
    "Look things up": ("why", "trace", "digest", "context", "state", "search", "history", "sessions"),
    "Move in and out": ("import", "export"),
    "For clients to start": ("mcp", "hook"),
}
GROUPS = {
    "package": "Create, edit, move and list packages of work.",
    "log": "Read a package's log, or add to it.",
    "decision": "Propose, ratify, supersede and list decisions.",
    "discovery": "Record, close and list discoveries.",
    "section": "Read and write free sections, such as current_focus.",
    "design": "Start a TDD, and see requirements, coverage and the design brief.",
    "adr": "Write a decision record, and keep their index.",
    "draft": "Save and resume an interview for a PRD or a TDD.",
    "run": "Pause, resume and cancel builds; approve their commands; read reports and learnings.",
    "sessions": "What Claude Code and Codex sessions did and are doing, in any folder.",
    "devices": "List and revoke the browsers and phones that can open the dashboard.",
    "service": "Have systemd or launchd keep the server running.",
    "workers": "See workers, their queues and failed jobs, or forget a retired one.",
    "members": "List, add and remove members; change their roles; reset a password.",
    "tokens": "List and revoke tokens.",
}

Offer = tuple[str, Callable[[], click.Command]]  # a command's words, and what loads it


class Root(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        more = tuple(name for name in self.commands if not _has_heading(name))
        for heading, names in (SECTIONS | {"More": more}).items():
            if names:
                with formatter.section(heading):
                    formatter.write_dl([(name, self.commands[name].get_short_help_str(90)) for name in names])


@cache
def root() -> Root:
    """With every command, which is slow: for the help, for completion, and for a name that is not known."""
    return _tree(_offers())


def root_for(arguments: list[str]) -> Root:
    for words, load in _offers():
        if arguments[: len(words.split())] == words.split():
            return _tree([(words, load)])
    return root()


def command_names(group: click.Group, prefix: str = "") -> Iterator[str]:
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from command_names(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def is_ours(name: str) -> bool:
    return _has_heading(name) or any(words.split()[0] == name for words, _ in _offers())


def run(arguments: list[str]) -> None:
    gc.disable()  # what loading makes lives to the end, so looking through it now and at exit is wasted
    name = arguments[0] if arguments else ""
    with refusing():
        if name == "--version":
            _start(_tree([]), arguments)
        if name in WITHOUT_DJANGO:
            _start(_tree([(name, partial(_written, name))]), arguments)

        from django.db import DatabaseError

        from throughline_site.core import databases

        try:
            _start(root_for(arguments), arguments)
        except DatabaseError as error:
            raise databases.trouble(error, named=True) from None


@contextmanager
def refusing() -> Iterator[None]:
    """Ends the process with one sentence and exit status 2, for whatever a person can mend."""
    try:
        yield
        return
    except Refusal as refusal:
        problem = refusal.coded
    except OSError as error:
        problem = f"{error.filename or 'A file'} could not be used: {error.strerror or error}."
    click.echo(printable(problem), err=True)
    sys.exit(2)


def _start(top: Root, arguments: list[str]) -> NoReturn:
    gc.freeze()
    if arguments[:1] != ["lint"]:  # it is brief, and keeps all that it reads
        gc.enable()
    top.main(arguments, prog_name="throughline")


def _offers() -> Iterator[Offer]:
    """Operations come last, since finding them imports their modules."""
    import django

    config.check()
    django.setup()
    yield from ((words, partial(_written, words)) for words in WRITTEN)

    from throughline_site.core.operations import discover_operations
    from throughline_site.doors.cli.operations import command_of

    for operation in discover_operations():
        if operation.command and operation.command not in WRITTEN:
            yield operation.command, partial(command_of, operation)


def _written(words: str) -> click.Command:
    command: click.Command = resolve_name(f"{__package__}.{WRITTEN[words]}")
    return command


def _tree(offers: Iterable[Offer]) -> Root:
    top = Root(
        "throughline",
        help="One shared state for you and your coding agents. Start with `throughline init` in a repository.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    click.version_option(config.VERSION, message="throughline %(version)s")(top)
    for words, load in offers:
        name = words.rpartition(" ")[0]
        group = top.commands.setdefault(name, click.Group(name, help=GROUPS.get(name))) if name else top
        assert isinstance(group, click.Group)
        group.add_command(load())
    return top


def _has_heading(name: str) -> bool:
    return any(name in names for names in SECTIONS.values())
