"""The product's settings, pointed at a throwaway home before they are read."""

import atexit
import os
import shutil
import tempfile

_scratch = tempfile.mkdtemp(prefix="throughline-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("THROUGHLINE_")]:
    del os.environ[_name]
for _name in ("CLAUDE_PROJECTS_DIR", "CLAUDE_SESSION_FILE"):
    os.environ.pop(_name, None)
os.environ.update(THROUGHLINE_HOME=_scratch, CLAUDE_CONFIG_DIR=f"{_scratch}/claude", CODEX_HOME=f"{_scratch}/codex")

from throughline_site.settings import *  # noqa: E402, F403
