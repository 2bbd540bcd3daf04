import time

from packages_app.services.lifecycle import release_package, set_package_status
from throughline_site.workspace.attention import attention


def test_only_edits_outside_the_paths_while_the_package_is_held_are_drift(machine, agent, make_package):
    claude = machine.claude(cwd="/shop", at=time.time() - 60).edit("/shop/before.py").wait(120)
    holder = agent._replace(session=claude.id, worktree="/shop")
    set_package_status(holder, make_package("ready", paths_glob=["src/tax"]).key, "in-progress")
    for path in ("src/tax/a.py", "tests/test_a.py", "web/a.test.ts", "../tmp/x", ".claude/worktrees/w/src/tax/b.py"):
        claude.edit(f"/shop/{path}")
    claude.edit("/shop/refused.py", error=True)
    claude.ask("Edit", file_path="/shop/unanswered.py", old_string="a", new_string="b")
    assert machine.warnings(claude) == []

    (warning,) = machine.show(claude.edit("/shop/web/a.ts").edit("/shop/web/b.ts")).warnings

    assert (warning.kind, warning.package, warning.path, warning.count) == ("drift", "p1", "/shop/web/b.ts", 2)
    assert [one.key for _, one in attention(None).warnings] == [warning.key]
    release_package(holder, "p1")  # before the times that the edits bear
    assert machine.warnings(claude) == []


def test_a_package_that_declares_no_paths_cannot_be_left(machine, agent, make_package):
    codex = machine.codex(cwd="/shop", at=time.time() + 60).patch("web/a.ts")
    holder = agent._replace(session=codex.id)
    set_package_status(holder, make_package("ready", paths_glob=["src"]).key, "in-progress")
    assert machine.warnings(codex) == ["drift"]

    set_package_status(holder, make_package("ready").key, "in-progress")

    assert machine.warnings(codex) == []
