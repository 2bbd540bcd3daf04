"""Indexing transcripts from the command line."""

import sys
from contextlib import ExitStack
from typing import Any

import click

from sessions_app.models import Session, Source
from throughline_site.core.running import announced_server
from throughline_site.doors.cli.output import report, with_json_option
from throughline_site.doors.server.database import open_database


@with_json_option
@click.command()
def index(as_json: bool) -> None:
    """Read what is new in Claude Code's and Codex's transcripts. A running server does this by itself."""
    open_database()
    problems = [*_index(), *Source.here().exclude(problem="").values_list("problem", flat=True)]
    count = Session.here().count()
    text = f"{count:,} sessions are indexed." + " Some files are not; `throughline doctor` says why." * bool(problems)
    report({"sessions": count, "problems": problems}, text, as_json=as_json)


def catch_up() -> None:
    if announced_server() is None:
        _index()


def _index() -> list[str]:
    from sessions_app.indexer import Indexer

    with ExitStack() as stack:
        bars: list[Any] = []

        def show(done: int, total: int) -> None:
            if not bars:
                bar = click.progressbar(length=total, label="Indexing", file=sys.stderr, hidden=not sys.stderr.isatty())
                bars.append(stack.enter_context(bar))
            bars[0].update(done - bars[0].pos)

        return Indexer().index_all(show)
