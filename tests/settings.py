"""The product's settings, pointed at a throwaway home before they are read.

With TEST_MODE=team, the tests and their sandboxes run on PostgreSQL and Redis.
"""

import atexit
import os
import shutil
import tempfile

from tests.support.sandbox import IN_TEAM_MODE
from tests.support.services import shared_team

_scratch = tempfile.mkdtemp(prefix="throughline-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("THROUGHLINE_")]:
    del os.environ[_name]
for _name in ("CLAUDE_PROJECTS_DIR", "CLAUDE_SESSION_FILE"):
    os.environ.pop(_name, None)
os.environ.update(THROUGHLINE_HOME=_scratch, CLAUDE_CONFIG_DIR=f"{_scratch}/claude", CODEX_HOME=f"{_scratch}/codex")
if IN_TEAM_MODE:
    os.environ.update(shared_team().new_environment())

from throughline_site.settings import *  # noqa: E402, F403

if IN_TEAM_MODE:
    DATABASES["sessions"]["TEST"] = {"NAME": "test_sessions"}  # noqa: F405
