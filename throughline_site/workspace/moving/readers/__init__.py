"""One module for each format, in the order in which they are asked whether they recognise a source."""

from throughline_site.core.refusals import Invalid
from throughline_site.workspace.moving.files import Files, Place, opening
from throughline_site.workspace.moving.incoming import Reader
from throughline_site.workspace.moving.readers import backlog, beads, jucelinux, markdown, task_master

READERS: tuple[Reader, ...] = (jucelinux, backlog, markdown, beads, task_master)


def reader_of(files: Files) -> Reader:
    if not any(content.strip() for content in files.values()):
        raise Invalid("There is nothing to import; name a file that has records, or a folder of Markdown files.")
    if reader := next((one for one in READERS if one.recognises(files)), None):
        return reader
    if "CREATE TABLE" in opening(files):
        raise Place(min(files), 1).refusal("it is SQL", "make a database with `sqlite3 state.db < FILE`, and name that")
    formats = ", ".join(one.NAME for one in READERS)
    raise Place(min(files), 1).refusal("its format is unknown", f"name a Throughline export, or one of: {formats}")
