import json
import subprocess
import sys

from tests.support import programs
from tests.support.sandbox import IN_TEAM_MODE


def test_nothing_is_lost_under_one_fault_of_each_kind():
    programs.bubblewrap()
    programs.from_npm("claude")
    options = ["--team", "--faults=6"] if IN_TEAM_MODE else ["--faults=2"]

    done = subprocess.run([sys.executable, "-m", "tests.drill", *options], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["acknowledged writes"] > 0
