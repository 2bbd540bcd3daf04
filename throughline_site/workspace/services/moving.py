"""Operations that move a project in and out. Neither takes a path: a door hands over the files themselves."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from django.db import transaction
from msgspec import Meta

from throughline_site.core.arguments import NameOrBlank
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import operation
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.moving.summary import Notes, Summary


@operation(by=Role.HUMAN, route="POST imports", command="import", atomic=False)
def import_records(
    caller: Caller,
    files: Annotated[dict[str, str], Meta(description="Each file's text, by its name")] | None = None,
    binary_files: Annotated[dict[str, bytes], Meta(description="Each file in Base64, by its name")] | None = None,
    prefix: NameOrBlank = "",
    dry_run: bool = False,
) -> Summary:
    """Import an export, a jucelinux/throughline database, Markdown packages, Backlog.md, Beads or Task Master."""
    from throughline_site.workspace.moving import archive, restoring
    from throughline_site.workspace.moving.files import within_memory
    from throughline_site.workspace.moving.loading import load
    from throughline_site.workspace.moving.readers import reader_of

    given = {name: text.encode(errors="surrogatepass") for name, text in (files or {}).items()} | (binary_files or {})
    source = {name.replace("\\", "/").encode(errors="replace").decode(): one for name, one in given.items()}
    with within_memory():
        if restoring.recognises(source):
            caller.require(Role.OWNER, "Importing an export, with its verdicts and history,")
            if prefix:
                raise Invalid("An export keeps its own ids; leave out the prefix.")
            name, notes = archive.NAME, Notes()
            write = partial(restoring.restore, caller, *restoring.read(source), notes)
        else:
            reader = reader_of(source)
            batch = reader.read(source)
            name, notes, write = reader.NAME, batch.notes, partial(load, caller, batch, reader.NAME, prefix)
        with transaction.atomic():
            records = write()
            transaction.set_rollback(dry_run)
    return Summary(name, dry_run, records, notes.listed())


@operation(by=Role.HUMAN, reads=True, command="export")
def export_project(caller: Caller) -> Iterator[bytes]:
    """Print the whole project as JSON Lines, without tokens or approvals."""
    from throughline_site.workspace.moving import archive

    return archive.lines(caller.project_id)
