"""`throughline`: gathers the commands, and turns refusals into exit statuses."""

import gc
import sys
from collections.abc import Iterator
from functools import cache

import click

from throughline_site.core import config
from throughline_site.core.markdown import printable
from throughline_site.core.refusals import Refusal

SECTIONS = {
    "Set up": ("init", "join", "bootstrap", "doctor", "token", "tokens", "render"),
    "Run the server": ("serve", "worker", "login", "stop", "restart", "demo"),
    "Keep it running": ("backup", "restore", "service", "workers"),
    "Work with others": ("invite", "members"),
    "Use it from a phone": ("pair", "devices", "notices"),
    "Plan and work": ("add", "plan", "commit", "ready", "claim", "package", "log", "decision", "discovery", "section"),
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
    "workers": "See workers, their queues and failed jobs.",
    "members": "List, add and remove members; change their roles; reset a password.",
    "tokens": "List and revoke tokens.",
}


class Root(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(90)) for name in names])


@cache
def root() -> Root:
    import django

    config.check()
    django.setup()
    from throughline_site.core.operations import all_operations
    from throughline_site.doors.cli import authoring, bootstrap, demo, lint, notices, phases, serving, sessions, setup
    from throughline_site.doors.cli.backups import backup, restore
    from throughline_site.doors.cli.builds import approve, build, resume, status
    from throughline_site.doors.cli.digest import digest
    from throughline_site.doors.cli.gate import gate
    from throughline_site.doors.cli.joining import join
    from throughline_site.doors.cli.moving import export, import_
    from throughline_site.doors.cli.operations import command_of
    from throughline_site.doors.cli.service import install, uninstall
    from throughline_site.doors.cli.thread import trace, why

    top = Root(
        "throughline",
        [
            *setup.COMMANDS,
            *serving.COMMANDS,
            join,
            bootstrap.bootstrap,
            lint.lint,
            backup,
            restore,
            build,
            status,
            gate,
            why,
            trace,
            phases.critique,
            phases.propose,
            digest,
            import_,
            export,
            demo.demo,
            notices.notices,
            *(click.Group(name, help=text) for name, text in GROUPS.items()),
        ],
        help="One shared state for you and your coding agents. Start with `throughline init` in a repository.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    click.version_option(config.VERSION, message="throughline %(version)s")(top)
    own = {"sessions": (sessions.index,), "run": (approve, resume), "service": (install, uninstall)}
    for name, commands in (own | authoring.COMMANDS).items():
        for command in commands:
            top.commands[name].add_command(command)  # type: ignore[attr-defined]
    for operation in all_operations().values():
        if operation.command and operation.command not in top.commands:  # `status` has its own, which can follow
            group = top.commands.get(operation.command.rpartition(" ")[0], top)
            assert isinstance(group, click.Group)
            group.add_command(command_of(operation))
    return top


def command_names(group: click.Group, prefix: str = "") -> Iterator[str]:
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from command_names(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def is_ours(name: str) -> bool:
    return any(name in names for names in SECTIONS.values())


def run(arguments: list[str]) -> None:
    try:
        if arguments[:1] == ["lint"]:
            from throughline_site.doors.cli.lint import lint

            gc.disable()
            lint.main(arguments[1:], prog_name="throughline lint", help_option_names=["-h", "--help"])
        if arguments[:1] == ["gate"]:
            from throughline_site.doors.cli.gate import gate

            gate.main(arguments[1:], prog_name="throughline gate", help_option_names=["-h", "--help"])
        problem = _run_with_django(arguments)
    except Refusal as refusal:
        problem = refusal.coded
    except OSError as error:
        problem = f"{error.filename or 'A file'} could not be used: {error.strerror or error}."
    click.echo(printable(problem), err=True)
    sys.exit(2)


def _run_with_django(arguments: list[str]) -> str:
    """Returns only to say why the database failed."""
    from django.db import DatabaseError

    from throughline_site.core import databases

    try:
        gc.disable()  # what loading makes lives to the end, so looking through it now and at exit is wasted
        top = root()
        gc.freeze()
        gc.enable()
        top.main(arguments, prog_name="throughline")
    except DatabaseError as error:
        return databases.trouble(error, named=True)
