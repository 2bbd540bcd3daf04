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


def measure(name, write):
    with new_project() as box:
        (folder := box.root / "source").mkdir()
        source = write(folder, SIZE)
        commands = (["ready"], ["import", source, "--dry-run"], ["import", source], ["import", source])
        figures = [timed(box, *command) for command in (*commands, ["export"], ["digest", "--since", "30y"])]
        assert len(list(box.repo.glob(".docs/packages/*.md"))) == SIZE
        return [name, *figures], box.ok("export")


def main():
    measured = [measure(name, write) for name, write in trackers.FORMATS.items()]

    def export(folder, size):
        (folder / "export.jsonl").write_text(measured[3][1])
        return folder / "export.jsonl"

    measured.append(measure("Throughline export", export))
    heading = ["Format", "Baseline: `ready`", "Dry run", "Import, with `.docs`", "Repeat", "`export`", "`digest`"]
    print_table(f"{SIZE:,} packages, seconds (of the processor)", heading, [row for row, _ in measured])
