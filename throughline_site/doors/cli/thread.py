"""`throughline why` and `throughline trace`."""

import sys
from pathlib import Path

import click
import msgspec

from throughline_site.core.git import find_repository
from throughline_site.core.local import LocalState
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli import thread_output
from throughline_site.doors.cli.calling import ask_there, caller_here, joined_here, run_there
from throughline_site.doors.cli.output import print_json, report, say, with_json_option
from throughline_site.doors.cli.sessions import catch_up
from throughline_site.workspace.services import thread
from throughline_site.workspace.thread.gaps import BREAKS, OPEN_ENDS
from throughline_site.workspace.thread.views import Trace, Why


@with_json_option
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("path", metavar="PATH[:LINE]")
def why(path: str, as_json: bool) -> None:
    """Show the commits, package, requirement, decisions, sessions and evidence behind a file or a line."""
    if local := joined_here():
        found = _why_there(local, str(Path.cwd() / path))
    else:
        caller = caller_here(thread.why)
        _read_sessions(caller.project_id)
        found = thread.why(caller, str(Path.cwd() / path))
    report(found, thread_output.why_text(found), as_json=as_json)


def _why_there(local: LocalState, target: str) -> Why:
    from throughline_site.workspace.services.laptops import explain_blame
    from throughline_site.workspace.thread.blame import blame

    if not (repository := find_repository(Path.cwd().resolve())):
        raise Invalid(f"{Path.cwd()} is not in a git repository, so its files have no history; run `git init` there.")
    return ask_there(local, explain_blame, blame=msgspec.msgpack.encode(blame(repository, target)))


@with_json_option
@click.command()
@click.option("--format", "shape", type=click.Choice(["markdown", "csv", "json"]), default="markdown")
@click.option("--check", is_flag=True, help="Exit 1 if a thread is broken.")
@click.option("--strict", is_flag=True, help="As --check, and also for work that is still to come.")
@click.option("--allow", multiple=True, type=click.Choice([*BREAKS, *OPEN_ENDS]), help="A rule that does not fail it.")
@click.option("--head", metavar="REF", help="Read this commit and no database, as in a clone with no `init`.")
def trace(shape: str, check: bool, strict: bool, allow: tuple[str, ...], head: str | None, as_json: bool) -> None:
    """Print the matrix of requirements, packages, commits and evidence. Needs no server and no `init`."""
    found = _trace(head)
    if as_json or shape == "json":
        print_json(found)
    elif shape == "csv":
        click.echo(thread_output.trace_csv(found), nl=False)
    else:
        say(thread_output.trace_markdown(found))
    gaps = [(one.id, gap) for one in found.requirements for gap in one.gaps if gap.rule not in allow]
    if failing := [(id, gap) for id, gap in gaps if strict or (check and gap.broken)]:
        click.echo(thread_output.failures_text(failing), err=True)
        sys.exit(1)
    if (check or strict) and not found.requirements:
        raise Invalid("There are no requirements to check; commit a docs/PRD.md or a spec-kit feature first.")


def _trace(head: str | None) -> Trace:
    if head is None and (local := joined_here()):
        return msgspec.convert(run_there(local, thread.trace, {}), Trace)
    if head is None and LocalState.holding(Path.cwd()):
        caller = caller_here(thread.trace)
        _read_sessions(caller.project_id)
        return thread.trace(caller)
    from throughline_site.workspace.thread.clone import trace_clone

    if repository := find_repository(Path.cwd().resolve()):
        return trace_clone(repository, head or "HEAD")
    raise Invalid(f"{Path.cwd()} is not in a git repository; run this in one.")


def _read_sessions(project_id: int) -> None:
    """Before indexing too, which forgets a transcript that has been deleted."""
    from throughline_site.workspace.thread.work import awaits_transcripts, keep

    keep(project_id)
    if awaits_transcripts(project_id):
        catch_up()
