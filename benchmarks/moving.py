"""Importing 10,000 packages from each format, exporting them, and the digest, each as a whole command."""

import resource
import time

from benchmarks.measure import new_project, print_table
from tests.support import trackers

SIZE = 10_000


def timed(box, *arguments):
    """Seconds on the clock and of the processor, which differ on a busy machine."""

    def now():
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, _, after = now(), box.ok(*arguments), now()
    return f"{after[0] - before[0]:.1f} ({after[1] - before[1]:.1f})"


def measure(name, write, exports):
    """The project from Beads is also imported again, exported and digested."""
    with new_project() as box:
        (folder := box.root / "source").mkdir()
        source = write(folder, SIZE)
        yield f"Import: {name}", timed(box, "import", source)
        assert len(list(box.repo.glob(".docs/packages/*.md"))) == SIZE
        if write is trackers.beads:
            yield "Baseline: `ready`", timed(box, "ready")
            yield "Import: Beads again, unchanged", timed(box, "import", source)
            yield "`digest --since 30y`", timed(box, "digest", "--since", "30y")
            yield "`export`", timed(box, "export")
            exports.append(box.ok("export"))


def main():
    exports = []

    def export(folder, size):
        (folder / "export.jsonl").write_text(exports[0])
        return folder / "export.jsonl"

    formats = trackers.FORMATS | {"Throughline export": export}
    print_table(f"{SIZE:,} packages; an import includes writing .docs", ["Command", "Seconds (of the processor)"], [])
    for name, write in formats.items():
        for row in measure(name, write, exports):
            print(f"| {' | '.join(row)} |", flush=True)
