"""Times every feature through each of its doors, at three sizes, and prints the table of docs/performance.md."""

import argparse
import sys
import time
import traceback
from importlib import import_module

from benchmarks.figures import SIZES, table
from benchmarks.world import World

PARTS = (
    *("operations", "throughput", "pages", "hooks", "server", "trackers", "sessions"),
    *("design", "thread", "moving", "gates", "builds", "soak"),
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--part", action="append", choices=PARTS, help="only this part; repeat it for several")
parser.add_argument("--size", action="append", choices=SIZES, help="only this size; repeat it for several")
parser.add_argument("--each", action="store_true", help="give each operation and page a row of its own")
options = parser.parse_args()

by_size, failed = {size: [] for size in options.size or SIZES}, False
for size, figures in by_size.items():
    with World(SIZES[size]) as world:
        for part in options.part or PARTS:
            print(f"{time.strftime('%X')} {size}: {part}", file=sys.stderr)
            try:
                for figure in import_module(f"benchmarks.{part}").measure(world):
                    print(" ", figure, file=sys.stderr)
                    figures.append(figure)
            except Exception:  # the other parts are worth an hour
                traceback.print_exc()
                failed = True
print(table(by_size, each=options.each))
sys.exit(failed or any(figure.misses for figure in by_size.get("large", ())))
