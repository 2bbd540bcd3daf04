import subprocess
from pathlib import Path

import pytest

from decisions_app.documents.outline import decode, read_outline
from gates_app.builds import commits, lease
from gates_app.builds.briefings import steps_in
from gates_app.builds.halts import NEXT_ACTIONS, Cause, Halt, Stopped
from gates_app.builds.learnings import recorded_in
from gates_app.builds.ledger import Ledger
from gates_app.builds.merges import settle_merged
from gates_app.builds.saved import edited
from gates_app.ci_checks import missing_programs
from gates_app.models import Learning, Run
from gates_app.verdicts import GateResult
from packages_app.designs.notes import read_learnings
from packages_app.models import Package
from packages_app.services.lifecycle import set_package_status
from tests.support.sandbox import CRITERIA
from throughline_site.core.branches import BadSettings, GitFailed
from throughline_site.core.globs import meet
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import WrongState


@pytest.mark.parametrize("cause", Cause)
def test_each_cause_has_a_next_action_and_is_documented(cause):
    assert NEXT_ACTIONS[cause]
    assert len(cause) <= Run._meta.get_field("halt_cause").max_length  # which only PostgreSQL enforces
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


@pytest.mark.parametrize(
    ("checks", "missing"),
    [
        ({"test": "no-such-runner -q", "lint": "no-such-runner"}, ["no-such-runner"]),
        ({"setup": "make install", "test": "no-such-runner"}, []),
        ({"test": "own -q", "lint": "cd src && own", "typecheck": ""}, []),
        ({"test": "A=1 own", "lint": "./scripts/lint"}, []),
    ],
)
def test_a_check_that_could_never_start_is_known_before_an_author_is_paid(tmp_path, checks, missing):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/own").touch(0o700)

    assert missing_programs(tmp_path, checks) == missing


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


@pytest.mark.parametrize("way", ["squash", "merge", "rebase"])
@pytest.mark.parametrize("later", [{}, {"b.py": ""}, {"a.py": "1\n2\n3\n"}], ids=["as judged", "new file", "same file"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_later_commits_are_not_verified_however_the_branch_lands(
    box, project, owner, make_package, way, later, is_deleted
):
    package = make_package("ready")
    box.git("switch", "-qc", "work")
    box.commit({"a.py": "1\n"}), box.commit({"a.py": "1\n2\n"})
    head = box.git("rev-parse", "HEAD")
    judged = {"branch": "work", "head": head, "verified_commit": head, "briefing": {"criteria": CRITERIA}}
    Run.objects.create(project=project, key="r").builds.create(package=package, status="done", **judged)
    if later:
        box.commit(later)
    box.git("switch", "-q", "main")
    box.commit({"before.py": ""})
    box.git(
        *{"squash": ["merge", "--squash", "work"], "merge": ["merge", "work"], "rebase": ["cherry-pick", "..work"]}[way]
    )
    box.git("commit", "-q", "--allow-empty", "-m", "Land")
    box.commit({"after.py": ""})
    if is_deleted:
        box.git("branch", "-D", "work")

    settle_merged(owner, box.repo, box.git("rev-parse", "HEAD"))

    package.refresh_from_db()
    is_like_later_work_on_main = (way, is_deleted) == ("rebase", True) and "b.py" in later
    assert package.verified == (not later or is_like_later_work_on_main)
    assert package.status == ("ready" if is_deleted and way != "merge" and "a.py" in later else "done")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_known_learning_is_reinforced_and_a_new_one_added(project, newline):
    run = Run.objects.create(project=project, key="r")

    def learning(tag, path, severity):
        return Learning(
            run=run,
            tag=tag,
            packages=["a", "b"],
            findings=[{"rule": "", "path": path, "message": "M", "severity": severity}],
        )

    text = recorded_in(recorded_in("", learning("slow", "a.py", "minor")), learning("loud", "a.py", "minor"))

    saved = text.replace("slow\n", "Slow\n").replace("\n", newline).encode()
    text = edited(saved, lambda known: recorded_in(known, learning("slow", "b.py", "blocker"))).decode()

    outline = read_outline(decode(text.encode()))
    assert [(one.id, one.files) for one in read_learnings(outline)] == [
        ("L-001", ["a.py", "b.py"]),
        ("L-002", ["a.py"]),
    ]
    assert "minor\N{EN DASH}blocker" in outline.sections[1].text
    assert (outline.sections[1].bullets[-1].text, text.count(newline)) == (
        "Recurred again: a, b (run r)",
        text.count("\n"),
    )


def test_unreadable_settings_do_not_let_a_package_be_done(box, project, agent, make_package):
    package = make_package("in-progress")
    Checkout.objects.create(project=project, identity=str(box.repo), path=str(box.repo))
    box.commit({"throughline.toml": 'require_gates = true\nnorms = "one"'})

    with pytest.raises(BadSettings, match="norms"):
        set_package_status(agent, package.key, "done")
