"""`import` and `export`."""

import gc
import gzip
import sys
from io import BytesIO
from pathlib import Path

import click

from throughline_site.core.callers import Caller
from throughline_site.core.local import LocalState
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli import output
from throughline_site.doors.cli.calling import ask_there, caller_here, joined_here, render_unless_served
from throughline_site.workspace.moving.summary import Summary
from throughline_site.workspace.services.moving import export_project, import_records

_STDIN = "standard input"
_MOST_SENT_BYTES = 10 << 20  # in Base64, it fits a request


@output.with_json_option
@click.command("import", help=import_records.doc, epilog="Give - as the PATH to read one file from standard input.")
@click.argument("path", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option("--prefix", default="", help="Put this before each package's id, to keep two sources apart.")
def import_(path: Path, dry_run: bool, prefix: str, as_json: bool) -> None:
    if local := joined_here():
        summary = _import_there(local, _files_at(path), prefix=prefix, dry_run=dry_run)
        output.report(summary, _as_text(summary), as_json=as_json)
    else:
        import_for(caller_here(import_records), path, dry_run=dry_run, prefix=prefix, as_json=as_json)


def import_for(caller: Caller, path: Path, *, dry_run: bool = False, prefix: str = "", as_json: bool = False) -> None:
    gc.disable()  # nearly all that an import makes lives to its end
    summary = import_records(caller, binary_files=_files_at(path), prefix=prefix, dry_run=dry_run)
    output.report(summary, _as_text(summary), as_json=as_json)
    if not dry_run:
        render_unless_served(caller)


def _files_at(path: Path) -> dict[str, bytes]:
    from throughline_site.workspace.moving.files import gather, read_whole, within_memory

    with within_memory():
        return {_STDIN: read_whole(_STDIN, sys.stdin.buffer)} if str(path) == "-" else gather(path)


def _import_there(local: LocalState, files: dict[str, bytes], **options: object) -> Summary:
    if sum(len(name) + len(content) for name, content in files.items()) > _MOST_SENT_BYTES:
        raise Invalid(f"A laptop can send {_MOST_SENT_BYTES >> 20} MiB; import it in parts, or on the server.")
    return ask_there(local, import_records, binary_files=files, **options)


@click.command(help=export_project.doc)
def export() -> None:
    if local := joined_here():
        from throughline_site.workspace.services.laptops import get_packed_export

        with gzip.open(BytesIO(ask_there(local, get_packed_export).gzip)) as lines:
            sys.stdout.buffer.writelines(lines)
    else:
        sys.stdout.buffer.writelines(export_project(caller_here(export_project)))
    sys.stdout.buffer.flush()


def _as_text(summary: Summary) -> str:
    rows = [[kind, one.added, one.updated, one.unchanged] for kind, one in summary.records.items()]
    blocks = [
        f"Dry run of {summary.format}: nothing was changed." if summary.dry_run else f"Imported from {summary.format}.",
        output.columns(["", "ADDED", "UPDATED", "UNCHANGED"], rows) if rows else "It holds no records.",
    ]
    for note in summary.notes:
        more = f", and {note.count - len(note.examples):,} more" * (note.count > len(note.examples))
        blocks.append(f"{note.message}:\n  {', '.join(note.examples)}{more}")
    return "\n\n".join(blocks)
