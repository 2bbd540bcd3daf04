import subprocess
from pathlib import Path

import pytest

from decisions_app.documents.outline import read_outline
from gates_app.builds import commits, lease
from gates_app.builds.briefings import steps_in
from gates_app.builds.halts import NEXT_ACTIONS, Cause, Halt, Stopped
from gates_app.builds.ledger import Ledger
from gates_app.builds.merges import settle_merged
from gates_app.builds.paths import meet
from gates_app.models import Run
from gates_app.verdicts import GateResult
from packages_app.models import Package
from packages_app.services.lifecycle import set_package_status
from tests.support.sandbox import CRITERIA
from throughline_site.core.branches import BadSettings, GitFailed
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import WrongState


@pytest.mark.parametrize("cause", Cause)
def test_each_cause_has_a_next_action_and_is_documented(cause):
    assert NEXT_ACTIONS[cause]
    assert f"`{cause}`" in (Path(__file__).parents[2] / "docs/builds.md").read_text()


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["a.py"], ["b.py"], False),
        (["src"], ["src/a.py"], True),
        (["src/**/*.py"], ["src/a.py"], True),
        (["src/*"], ["lib/*"], False),
        (["src/*"], ["src/deep/*.py"], True),
        ([], ["a.py"], True),
    ],
)
def test_files_meet_where_one_could_be_in_both(ours, theirs, expected):
    assert meet(ours, theirs) is meet(theirs, ours) is expected


def test_a_step_keeps_its_fenced_lines_and_none_of_them_starts_another():
    text = "# T\n\n## Sequencing\n\n1. One\n```\n2. Quoted\n```\n2. Two\n"

    assert steps_in(read_outline(text)) == ["One\n```\n2. Quoted\n```", "Two"]


def test_a_branch_is_never_rewound_nor_moved_under_its_checkout(box):
    start = box.git("rev-parse", "HEAD")
    one, other = (commits.commit_files(box.repo, start, {name: b""}, name) for name in ("one", "other"))
    commits.advance(box.repo, "work", one)

    with pytest.raises(Halt, match="does not follow"):
        commits.advance(box.repo, "work", other)
    with pytest.raises(GitFailed):
        commits.advance(box.repo, "main", one)

    assert box.git("rev-parse", "main", "work").split() == [start, one]


def test_a_stopped_run_takes_no_verdict(project, make_package):
    run = Run.objects.create(project=project, key="r", state="paused")
    build = run.builds.create(package=make_package("ready"), branch="b")

    with pytest.raises(Stopped):
        Ledger(run).record(build, GateResult("review", "pass"), "", 0, 1)

    assert not build.verdicts.exists()


def test_a_runner_that_keeps_dying_is_not_started_again(project, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    run = Run.objects.create(project=project, key="r", state="running", launches=lease.MOST_LAUNCHES)

    lease.launch_runner(run.pk)

    run.refresh_from_db()
    assert (run.state, run.halt_cause) == ("halted", Cause.RUNNER)


def test_an_agent_cannot_close_a_package_that_a_build_holds(agent, make_package):
    package = make_package("in-progress")
    package.change(agent, holder=f"{Package.BUILD_HOLDER}r")

    with pytest.raises(WrongState, match="when its branch is merged"):
        set_package_status(agent, package.key, "done")


@pytest.mark.parametrize(
    ("criteria", "later", "expected"),
    [(CRITERIA, {}, ("done", True)), (CRITERIA, {"b.py": ""}, ("done", False)), ("Other", {}, ("ready", False))],
    ids=["as judged", "more code", "other criteria"],
)
def test_a_merge_verifies_only_what_was_judged(box, project, owner, make_package, criteria, later, expected):
    package = make_package("ready")
    box.git("switch", "-qc", "work")
    box.commit({"a.py": ""})
    head = box.git("rev-parse", "HEAD")
    judged = {"branch": "work", "head": head, "verified_commit": head, "briefing": {"criteria": criteria}}
    Run.objects.create(project=project, key="r").builds.create(package=package, status="done", **judged)
    if later:
        box.commit(later)

    settle_merged(owner, box.repo, box.git("rev-parse", "HEAD"))

    package.refresh_from_db()
    assert (package.status, package.verified) == expected


def test_unreadable_settings_do_not_let_a_package_be_done(box, project, agent, make_package):
    package = make_package("in-progress")
    Checkout.objects.create(project=project, identity=str(box.repo), path=str(box.repo))
    box.commit({"throughline.toml": 'require_gates = true\nnorms = "one"'})

    with pytest.raises(BadSettings, match="norms"):
        set_package_status(agent, package.key, "done")
