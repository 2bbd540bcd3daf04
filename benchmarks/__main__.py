"""`python -m benchmarks [NAME…]` prints the tables of docs/performance.md."""

import importlib
import sys

NAMES = (
    "throughput",
    "scale",
    "sessions",
    "dashboard",
    "design",
    "gates",
    "builds",
    "hooks",
    "moving",
    "thread",
    "soak",
)

for name in sys.argv[1:] or NAMES:
    importlib.import_module(f"benchmarks.{name}").main()
