"""One project with all that a long life leaves in it, newly generated. At the large size:

10,000 packages, 100,000 log lines, 1,000 decisions, 100 runs, 64 TDDs, 10,000 commits, and 1 GB of transcripts.
"""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import psutil

from benchmarks import repository
from benchmarks.measure import PATIENCE_SECONDS, new_project, outside, run_module
from sessions_app.sample_transcripts import Claude
from tests.support.sandbox import wait_for


class World(ExitStack):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale
        self.packages = self.scaled(10_000)

    def scaled(self, large, least=1):
        return max(least, round(large * self.scale))

    @cached_property
    def box(self):
        box = self.enter_context(new_project())
        history = "".join(repository.history(self.scaled(10_000), self.packages)).encode()
        subprocess.run(["git", "fast-import", "--quiet"], cwd=box.repo, env=box.env, input=history, check=True)
        box.git("reset", "-q", "--hard")
        run_module(box, "benchmarks.populate", self.packages)
        box.commit(repository.design_documents(self.scaled(64, least=6)))
        self._write_transcripts(box)
        for command in (("sync",), ("sessions", "index"), ("render",)):
            box.ok(*command)
        os.sync()
        return box

    def _write_transcripts(self, box):
        corpus, options = box.root / "corpus", [f"--megabytes={self.scaled(1000)}", f"--seed={random.randrange(10**6)}"]
        outside(box, sys.executable, Path(__file__).with_name("make_transcripts.py"), corpus, *options)
        box.env |= {"CLAUDE_CONFIG_DIR": str(corpus / "claude"), "CODEX_HOME": str(corpus / "codex")}
        for _ in range(self.scaled(600)):  # the others are months old, and of other folders
            recent = Claude(corpus / "claude", cwd=box.repo, at=time.time() - random.uniform(1, 90) * 86_400)
            recent.reply().wait(900).reply().age()
        self.watched = Claude(corpus / "claude", cwd=box.repo, at=time.time() - 3000)
        self.calls_watched = 0
        for number in range(self.scaled(500)):
            self.append_a_call(f"call {number}")

    def append_a_call(self, description):
        self.watched.ask("Bash", command=description, description=description).answer(f"{description} " * 200)
        self.calls_watched += 1

    def served(self):
        """With a server that has caught up."""
        if not self.box.is_healthy():
            self.box.serve()
        server = psutil.Process(self.box.server.pid)
        wait_for(lambda: server.cpu_percent(1) < 5 and not server.children(), PATIENCE_SECONDS)
        return self.box

    def stopped(self):
        if self.box.is_healthy():
            self.box.ok("stop")
        return self.box
