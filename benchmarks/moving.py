"""Importing each format, with the writing of `.docs`, and exporting, each as a whole command."""

from benchmarks.figures import Figure, under
from benchmarks.measure import milliseconds, new_project
from tests.support import trackers


def measure(world):
    exported = []

    def own_export(folder, size):
        (folder / "export.jsonl").write_text(exported[0])
        return folder / "export.jsonl"

    for name, write in (trackers.FORMATS | {"export": own_export}).items():
        with new_project() as box:
            (folder := box.root / "source").mkdir()
            source = write(folder, world.packages)
            yield Figure("Import", "Command", milliseconds(box.ok, "import", source), target=under(10_000), member=name)
            assert len(list(box.repo.glob(".docs/packages/*.md"))) == world.packages
            if write is trackers.beads:
                yield Figure("Import the same again", "Command", milliseconds(box.ok, "import", source))
                yield Figure("Export", "Command", milliseconds(lambda box=box: exported.append(box.ok("export"))))
