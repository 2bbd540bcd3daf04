"""From a requirement to a verified build by the real clients, through a forge's squash, and back from a line."""

import shutil

from gates_app.briefing import AUTHOR
from tests.support import documents
from tests.support.answers import authored
from tests.support.builds import new_shop, plan, writes
from tests.support.scripted_model import Turn, shell


def test_why_names_every_link_after_a_squash_that_drops_the_trailers(tmp_path):
    design = documents.tdd(refs="FR-1", header="PRD-rev: abc1234\nADR constraints: 0001")
    design = design.replace("1. Store a note.\n2. List them.", "1. Scale a note.")
    design = design.replace("Run `notes add milk`: stdout is `1`.", f"```\n{plan('notes')}\n```")
    with new_shop(tmp_path) as shop:
        shop.commit(documents.CLEAN | {documents.TDD_PATH: design})
        shop.git("push", "-q", "origin", "main")
        shop.ok("sync")
        shop.crew.scripts = {(AUTHOR, "TDD-0001"): [[Turn(calls=[shell(writes("notes"))]), authored("claude")]]}
        shop.serve()
        (built,) = shop.build()["packages"]
        assert built["status"] == "done"
        shop.ok("trace")  # as the server does by itself, within seconds

        squash = shop.git(
            "commit-tree", f"{built['branch']}^{{tree}}", "-p", "main", "-m", "Notes (#1)", cwd=shop.origin
        )
        shop.git("update-ref", "refs/heads/main", squash, cwd=shop.origin)
        for folder in (shop.origin, shop.repo):
            shop.git("branch", "-D", built["branch"], cwd=folder)
        shop.git("pull", "-q", "--prune", "origin", "main")
        shop.ok("sync")
        shop.kill()
        shop.git("update-ref", "-d", f"refs/remotes/origin/{built['branch']}")
        shop.git("reflog", "expire", "--expire=now", "--all")
        shop.git("gc", "-q", "--prune=now")
        shop.ok("sessions", "index")
        assert shop.json("why", "notes.py")["sessions"][0]["indexed"]
        for transcripts in (*shop.home.glob("*claude/projects"), *shop.home.glob("*codex/sessions")):
            shutil.rmtree(transcripts)
        shop.ok("sessions", "index")

        found, trace = shop.json("why", "notes.py:2"), shop.json("trace", "--check")

    assert [(one["id"], one["how"]) for one in found["commits"]] == [(squash, "content")]
    assert [(one["id"], one["status"], one["verified"]) for one in found["packages"]] == [("TDD-0001", "done", True)]
    assert [one["id"] for one in found["requirements"]] == ["FR-1"]
    assert [one["title"] for one in found["decisions"]] == ["Keep one file"]
    sessions = [(one["role"], one["provider"], one["tokens"] > 0, one["indexed"]) for one in found["sessions"]]
    assert sessions == [("author", "claude", True, False), ("reviewer", "codex", True, False)]
    assert [(one["gate"], one["verdict"]) for one in found["evidence"]] == [
        (gate, "pass") for gate in ("test-first", "ci-checks", "runtime-verify", "review")
    ]
    assert (found["notes"], [one["state"] for one in trace["requirements"]]) == ([], ["whole", "open", "retired"])
