"""Lint and sync. Lint is beside the cahenesy/throughline plugin's, if its `tdd-lint.sh` is on the PATH."""

import shutil
import subprocess

from benchmarks.figures import Figure, at_most
from benchmarks.measure import median_ms, milliseconds, new_project
from benchmarks.repository import design_documents


def measure(world):
    with new_project() as box:
        box.commit(design_documents(world.scaled(64, least=6)))
        tdds = sorted(box.repo.glob("docs/tdd/0*.md"))

        def their_lint(script):
            for bounds in ([], ["--bounds"]):
                done = subprocess.run(["bash", script, *bounds, *tdds], cwd=box.repo, env=box.env, capture_output=True)
                assert done.returncode in (0, 1), done.stderr

        def sync_an_edit(number):
            box.commit({tdds[-1]: f"{tdds[-1].read_text()}\nEdit {number}.\n"})
            return milliseconds(box.ok, "sync")

        script = shutil.which("tdd-lint.sh")
        peer = (("the plugin's", median_ms(their_lint, script, runs=3)), at_most(0.2)) if script else ()
        yield Figure("Lint the design", "Command", median_ms(box.ok, "lint", runs=7), *peer)
        yield Figure("A first sync", "Command", milliseconds(box.ok, "sync"))
        yield Figure("Sync one changed TDD", "Command", sorted(map(sync_an_edit, range(3)))[1])
        texts = ("--context=It grew.", "--decision=Split it.", "--consequences=Two files.")
        for command in (("design", "new", "Another part"), ("adr", "new", "Split it", *texts), ("adr", "index")):
            yield Figure("Start a document", "Command", milliseconds(box.ok, *command), member=" ".join(command[:2]))
