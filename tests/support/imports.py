"""What the tests of importing share."""

from pathlib import Path

from packages_app import graph
from packages_app.models import Package
from throughline_site.workspace.moving.files import gather
from throughline_site.workspace.services.moving import import_records

DATA = Path(__file__).parents[1] / "data/imports"


def run_import(caller, path, **options):
    return import_records(caller, binary_files=gather(path), **options)


def package(key):
    return Package.objects.get(key=key)


def log_of(key):
    return [*package(key).log_entries.order_by("pk").values_list("entry", flat=True)]


def queue(caller):
    return [one.key for one in graph.ready_queue(caller.project_id)]


def notes_of(summary):
    return "\n".join(f"{note.message}: {', '.join(note.examples)}" for note in summary.notes)
