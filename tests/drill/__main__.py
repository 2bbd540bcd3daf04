import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

DISK_BYTES = 1 << 30

parser = argparse.ArgumentParser("python -m tests.drill")
parser.add_argument("--team", action="store_true", help="on PostgreSQL and Redis, with two web processes and a worker")
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
options = parser.parse_args()

if options.disk is None:
    # A small disk of its own, which can be filled without harm. It goes, with every process, when the drill ends.
    with tempfile.TemporaryDirectory(prefix="throughline-drill-") as disk:
        own = ["--perms", "1777", "--size", str(DISK_BYTES), "--tmpfs", disk, "--unshare-pid", "--proc", "/proc"]
        again = [sys.executable, "-m", "tests.drill", *sys.argv[1:], "--disk", disk]
        Path(disk).chmod(0o755)
        sys.exit(os.spawnvp(os.P_WAIT, "bwrap", ["bwrap", "--dev-bind", "/", "/", *own, "--die-with-parent", *again]))

from tests.drill.drill import run  # noqa: E402

report = run(options.disk, options.team, options.faults, options.seed)
print(json.dumps(report, indent=2))
sys.exit(any(report["broken"].values()))
