"""The runner's decisions, in this process and with real git. The author and the gates' verdicts are stand-ins."""

import os
import re
import subprocess
from unittest import mock

import msgspec
import pytest

from decisions_app.documents import layout
from gates_app import gate_process
from gates_app.authors import Authored
from gates_app.builds import workshop
from gates_app.builds.commits import read_file
from gates_app.builds.consent import approve, commands_of
from gates_app.builds.outcomes import untold_outcome
from gates_app.builds.report import run_report
from gates_app.builds.runner import Runner
from gates_app.builds.views import run_view
from gates_app.gates import GATES
from gates_app.models import Run
from gates_app.services.runs import pause_build
from gates_app.services.starting import plan_build, resume_build, start_build, submit_branch
from gates_app.verdicts import GateFinding, GateResult
from packages_app.models import Package
from packages_app.services import lifecycle, planning
from sessions_app.models import Session
from tests.support import documents
from tests.support.builds import pull_requests, stand_in_forges
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Forbidden, Invalid, WrongState
from throughline_site.doors.cli.build_output import run_text
from throughline_site.workspace.services.design import sync_documents

SETTINGS = (
    '[checks]\nsetup = ""\ntest = "true"\ntypecheck = ""\nlint = ""\n[agents]\nauthor = "claude"\nreviewer = "codex"\n'
)
TDD_PATH = "docs/tdd/0001-notes.md"


def fault(gate="review", **more):
    return GateResult(gate, "fail", [GateFinding("rule", "notes.py", "Wrong.", **more)])


class Desk:
    """An author runs the next of `edits`, or adds a line. A gate gives the next of its `results`, or passes."""

    def __init__(self, box, owner):
        self.box, self.owner = box, owner
        self.edits, self.tasks, self.orders, self.results = [], [], [], {gate: [] for gate in GATES}
        self.baselines, self.on_base = [], GateResult("ci-checks", "pass")

    def author(self, agent, folder, briefing, task, **options):
        self.tasks.append(task)
        edit = self.edits.pop(0) if self.edits else f"echo {len(self.tasks)} >> {briefing.package_id}.py"
        subprocess.run(["sh", "-c", edit], cwd=folder, check=True)
        return Authored("ok")

    def judge(self, order, folder, seconds):
        if order.base == order.head:
            self.baselines.append(order.head)
            return self.on_base
        self.orders.append(order)
        result = (self.results[order.gate] or [None]).pop(0)
        return result or GateResult(order.gate, "pass")

    def work(self):
        Run.objects.filter(state="queued").update(state="running", pid=os.getpid())
        Runner(Run.objects.latest("pk")).work()
        return run_view(Run.objects.latest("pk"))

    def build(self, **options):
        start_build(self.owner, **options)
        return self.work()

    def recover(self):
        resume_build(self.owner)
        return self.work()

    def merge_tdd(self, text):
        self.box.commit({"docs/PRD.md": documents.PRD, TDD_PATH: text})
        sync_documents(self.owner)

    def changed(self, order):
        return self.box.git("diff", "--name-only", order.base, order.head).split()


@pytest.fixture
def desk(box, project, owner, monkeypatch):
    box.commit({"throughline.toml": SETTINGS})
    programs = stand_in_forges(box)
    for name in ("claude", "codex"):  # found, and never run
        (programs / name).touch(0o755)
    Checkout.objects.create(project=project, identity=str(box.repo), path=str(box.repo))
    made = Desk(box, owner._replace(session="s1"))
    monkeypatch.setattr(workshop, "author", made.author)
    monkeypatch.setattr(gate_process, "judge", made.judge)
    with mock.patch.dict(os.environ, box.env, clear=True):
        approve(owner, commands_of(box.repo))
        yield made


def test_attempts_are_counted_for_each_gate_and_step(desk):
    desk.merge_tdd(documents.tdd())
    desk.results["review"] = [*[fault()] * 3, None, *[fault()] * 4]
    desk.results["ci-checks"] = [fault("ci-checks")] * 3

    halted = desk.build()

    assert (halted.halt_cause, halted.halt.gate, halted.packages[0].reworks) == ("rework-budget-exhausted", "review", 9)
    desk.results["review"] = [fault()]
    assert desk.recover().state == "done"


@pytest.mark.parametrize(
    ("edits", "region", "cause", "kept"),
    [
        (["seq 61 > big.py", "seq 60 > fix.py"], 2, None, ["fix.py"]),
        (["seq 90 > fix.py; seq 500 > test_fix.py"], 30, None, ["fix.py", "test_fix.py"]),
        (["seq 91 > big.py"] * 2, 30, "rework-scope-exceeded", ["docs/tdd/BLOCKERS.md"]),
    ],
)
def test_an_oversized_rework_is_discarded_and_not_counted(desk, make_package, edits, region, cause, kept):
    make_package("ready", id="a")
    desk.edits, desk.results["review"] = ["seq 900 > a.py", *edits], [fault(region_lines=region)]

    run = desk.build()

    assert (run.halt_cause, run.packages[0].reworks) == (cause, 0 if cause else 1)
    assert desk.box.git("diff", "--name-only", "main", run.packages[0].branch).split() == ["a.py", *kept]


def test_recovering_merges_the_integration_branch_and_judges_only_the_packages_own_work(desk, make_package):
    for id in "abc":
        make_package("ready", id=id)
    desk.results["runtime-verify"] = [None, GateResult("runtime-verify", "blocked")]
    assert desk.build().halt_cause == "verify-unobservable"
    desk.box.commit({"later.py": ""})
    desk.orders.clear()

    run = desk.recover()

    assert [desk.changed(order) for order in desk.orders] == [["b.py"]] * len(GATES) + [["c.py"]] * len(GATES)
    listed = [desk.box.git("ls-tree", "--name-only", one.branch).split()[:-1] for one in run.packages]
    assert listed == [["a.py"], ["a.py", "b.py", "later.py"], ["a.py", "b.py", "c.py", "later.py"]]


def test_a_conflict_halts_until_a_person_merges(desk, make_package):
    make_package("ready", id="a")
    desk.results["runtime-verify"] = [GateResult("runtime-verify", "blocked")]
    branch = desk.build().packages[0].branch
    desk.box.commit({"a.py": "theirs\n"})

    halted = desk.recover()
    desk.box.git("switch", "-q", branch)
    desk.box.git("merge", "-q", "-Xours", "main")
    desk.box.git("switch", "-q", "main")

    assert (halted.halt_cause, halted.halt.detail[-6:]) == ("resume-blocked-integration-conflict", ": a.py")
    assert (desk.recover().state, desk.orders[-1].base) == ("done", desk.box.git("rev-parse", "main"))


def test_a_pause_keeps_its_base(desk, make_package):
    make_package("ready")
    start_build(desk.owner)
    pause_build(desk.owner)
    desk.box.commit({"later.py": ""})

    assert (desk.recover().state, desk.orders[-1].base) == ("done", desk.box.git("rev-parse", "main^"))


def test_a_structural_halt_waits_for_a_revised_tdd_and_keeps_the_steps_that_stand(desk):
    desk.merge_tdd(documents.tdd())
    desk.results["review"] = [None, fault(structural=True)]
    assert desk.build().halt_cause == "structural-finding"
    with pytest.raises(WrongState, match="merge a revised TDD"):
        resume_build(desk.owner)
    desk.box.commit({"docs/tdd/BLOCKERS.md": "# Implementation blockers\n- [ ] **other.md** (2026-06-03): Stuck\n"})
    desk.merge_tdd(documents.tdd().replace("List them.", "Count them."))

    (built,) = desk.recover().packages

    assert [task.partition(": ")[2] for task in desk.tasks] == ["Store a note.", "List them.", "Count them."]
    assert "Count them." in desk.orders[-1].briefing.design_text
    assert "Status: implemented" in desk.box.git("show", f"{built.branch}:{TDD_PATH}")
    blockers = desk.box.git("show", f"{built.branch}:docs/tdd/BLOCKERS.md")
    assert ("[x] **0001-notes.md" in blockers, "[ ] **other.md" in blockers) == (True, True)


@pytest.mark.parametrize(
    ("mark", "encoding", "end"),
    [("", "utf-8", "\r\n"), ("\ufeff", "utf-16-le", "\r\n"), ("\ufeff", "utf-16-be", "\n"), ("", "cp1252", "\r")],
)
def test_a_blocker_is_added_and_ticked_as_the_file_was_saved(desk, make_package, mark, encoding, end):
    make_package("ready", id="a")
    earlier = f"{mark}# Blockers{end}- [ ] **café** (2026-06-03): Stuck{end}"
    desk.box.commit({layout.BLOCKERS: earlier.encode(encoding)})
    desk.results["review"] = [fault()] * 4
    desk.build()

    content = read_file(desk.box.repo, desk.recover().packages[0].branch, layout.BLOCKERS)

    assert re.fullmatch(re.escape(f"{earlier}- [x] **a** (") + rf"[^\r\n]+Wrong\.{end}", content.decode(encoding))


def test_a_redrafted_package_voids_the_gates_that_read_it(desk, make_package):
    make_package("ready", id="a", verification="$ old")
    desk.results["runtime-verify"] = [GateResult("runtime-verify", "blocked")]
    passed = [gate.name for gate in desk.build().packages[0].gates if gate.verdict == "pass"]
    lifecycle.redraft_package(desk.owner, "a")
    planning.update_package(desk.owner, "a", verification="$ new")
    lifecycle.commit_package(desk.owner, "a")
    desk.orders.clear()

    kept = [name for name in passed if not GATES[name].reads_design]
    verdicts = {gate.name: gate.verdict for gate in resume_build(desk.owner).packages[0].gates}
    assert "ci-checks" in kept
    assert verdicts == {name: "pass" if name in kept else "pending" for name in GATES}
    assert desk.work().state == "done"
    assert [order.gate for order in desk.orders] == [name for name in GATES if name not in kept]
    assert {order.briefing.verification_plan for order in desk.orders} == {"$ new"}


def test_the_conversation_that_started_a_run_is_told_each_outcome_once(desk, make_package):
    make_package("ready", id="a"), make_package("ready", id="b")
    minor = GateResult("review", "pass", [GateFinding("review", "a.py", "Hm.", "minor", tags=["slow-path"])])
    desk.results |= {"review": [minor, minor], "runtime-verify": [None, GateResult("runtime-verify", "blocked")]}
    start_build(desk.owner)
    assert untold_outcome("s1") == ""

    desk.work()
    told = [untold_outcome(session) for session in ("", "s2", "s1", "s1")]
    desk.recover()

    assert [bool(text) for text in told] == [False, False, True, False]
    assert "halted with verify-unobservable in b at runtime-verify" in told[2]
    assert "2 of 2" in (done := untold_outcome("s1"))
    assert "slow-path" in done


def test_the_report_traces_the_requirements(desk):
    desk.merge_tdd(documents.tdd())
    grades = {"requirements": [{"requirement": "FR-2", "grade": "unverified-gap"}]}
    desk.results["review"] = [None, GateResult("review", "pass", evidence=grades)]
    desk.build()

    assert re.search("Builds FR-1, FR-2, (?s:.*)FR-2: unverified-gap", run_report(Run.objects.get()))


def test_the_plan_shows_verification_commands_as_a_person_committed_them(desk, make_package, agent):
    package = make_package("ready", verification="Run it:\n$ greet Ada\nHello\n$ leave")
    package.change(agent, verification="$ other")

    assert plan_build(desk.owner).packages[0].commands == ["greet Ada", "leave"]


@pytest.mark.django_db(databases="__all__")
@pytest.mark.parametrize(("provider", "reviewer"), [("codex", "claude"), ("claude", "codex"), (None, "codex")])
def test_a_submitted_branch_is_not_reviewed_by_the_client_that_wrote_it(desk, make_package, agent, provider, reviewer):
    make_package("in-progress", id="a")
    if provider:
        counts = "started_at ended_at modified_at recency agent_count tool_calls all_agent_context skipped_lines"
        Session.objects.create(id=agent.session, provider=provider, **dict.fromkeys(counts.split(), 0))
    desk.box.git("switch", "-qc", "mine")
    desk.box.commit({"a.py": ""})

    submit_branch(agent, "a", "mine")

    assert (desk.work().agents["reviewer"], desk.orders[-1].agents["reviewer"]) == (reviewer, reviewer)


@pytest.mark.django_db(databases="__all__")
def test_a_submitted_branch_with_no_change_is_refused(desk, make_package, agent):
    make_package("in-progress", id="a")
    desk.box.git("switch", "-qc", "mine")
    desk.box.git("commit", "-q", "--allow-empty", "-m", "Done")

    with pytest.raises(Invalid, match="has no change"):
        submit_branch(agent, "a", "mine")

    assert not Run.objects.exists()


def test_what_cannot_be_built_is_refused_before_anything_runs(desk, make_package):
    make_package("ready", id="a", paths_glob=["a.py"])
    make_package("ready", id="b", paths_glob=["*.py"])
    make_package("ready", id="c", depends_on=["a"])

    with pytest.raises(WrongState, match="waits for a"):
        start_build(desk.owner, ["c"])
    with pytest.raises(WrongState, match="may touch the same files"):
        start_build(desk.owner, parallel=True)
    desk.box.commit({"throughline.toml": SETTINGS.replace('lint = ""', 'lint = "true"')})
    with pytest.raises(Forbidden, match="has not approved"):
        start_build(desk.owner)

    assert not Run.objects.exists()


@pytest.mark.parametrize("parallel", [False, True])
def test_a_check_that_fails_on_the_base_halts_before_any_agent_starts(desk, make_package, parallel):
    packages = [make_package("ready", id=id, paths_glob=[f"{id}.py"]) for id in "ab"]
    desk.on_base = fault("ci-checks")

    halted = desk.build(parallel=parallel)
    desk.box.commit({"not-the-fix.py": ""})

    assert (halted.halt_cause, halted.halt.detail[-6:]) == ("base-failed", "Wrong.")
    assert "before any change.\n> Wrong." in run_report(Run.objects.get())
    assert (desk.recover().halt_cause, desk.tasks, desk.orders) == ("base-failed", [], [])
    assert {Package.objects.get(pk=one.pk).status for one in packages} == {"ready"}


def test_recovering_with_the_same_base_leaves_its_fault_to_the_author_and_the_gate(desk, make_package):
    make_package("ready", id="a"), make_package("ready", id="b")
    desk.on_base = fault("ci-checks")
    desk.results["ci-checks"] = [fault("ci-checks")]
    desk.build()

    run = desk.recover()

    assert (run.state, [one.reworks for one in run.packages], len(desk.baselines)) == ("done", [1, 0], 1)


def test_a_failed_setup_halts_with_its_output(desk, make_package):
    make_package("ready")
    desk.box.commit({"throughline.toml": SETTINGS.replace('setup = ""', 'setup = "echo no network; false"')})
    approve(desk.owner, commands_of(desk.box.repo))

    failed = desk.build()

    assert (failed.halt_cause, failed.halt.detail[-11:]) == ("setup-failed", "\nno network")


def test_a_combined_run_survives_its_cap_and_a_failed_push_and_opens_one_request_in_origin(desk, make_package):
    box = desk.box
    make_package("ready", id="a"), make_package("ready", id="b")
    box.git("clone", "-q", "--bare", ".", str(origin := box.root / "origin.git"))
    box.git("remote", "add", "origin", str(origin))
    box.git("remote", "add", "upstream", str(box.root / "upstream.git"))
    (refusal := origin / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    (own_hook := box.repo / ".git/hooks/pre-push").write_text(f"#!/bin/sh\ntouch '{box.root}/hooked'\nexit 1\n")
    refusal.chmod(0o700), own_hook.chmod(0o700)
    desk.results["review"] = [GateResult("review", "pass", tokens=5)]

    causes = [desk.build(combined=True, max_tokens=5).halt_cause]
    resume_build(desk.owner, max_tokens=6)
    causes.append(desk.work().halt_cause)
    refusal.unlink()
    box.commit({"later.py": ""})
    run = desk.recover()

    assert (causes, run.state, len(desk.orders)) == (["over-budget", "publish-failed"], "done", 2 * len(GATES))
    assert [(one["base"], one["repo"]) for one in pull_requests(box)] == [("main", str(origin))]
    assert not (box.root / "hooked").exists()


@pytest.mark.parametrize(("default", "is_named"), [("base", False), ("parent/shop", True)])
def test_origin_is_named_when_gh_has_another_default(desk, make_package, default, is_named):
    make_package("ready")
    desk.box.git("clone", "-q", "--bare", ".", origin := str(desk.box.root / "origin.git"))
    desk.box.git("remote", "add", "origin", origin)
    desk.box.git("config", "remote.origin.gh-resolved", default)

    desk.build()

    assert [one.get("repo") for one in pull_requests(desk.box)] == [origin if is_named else None]


@pytest.mark.parametrize("way", ["--no-ff", "--squash"])
def test_work_that_was_merged_while_halted_is_not_verified_by_recovering(desk, make_package, way):
    package = make_package("ready", id="a")
    desk.results["runtime-verify"] = [GateResult("runtime-verify", "blocked")]
    desk.box.git("merge", way, desk.build().packages[0].branch)
    desk.box.git("commit", "-q", "--allow-empty", "-m", "Land")

    run = desk.recover()
    desk.box.commit({"later.md": ""})
    sync_documents(desk.owner)

    package.refresh_from_db()
    assert (run.state, package.verified) == ("halted", False)


def test_status_and_the_report_ask_only_for_merges_that_are_left(desk, make_package):
    make_package("ready", id="a"), make_package("ready", id="b")
    lower, upper = (one.branch for one in desk.build().packages)
    desk.box.git("merge", lower)

    sync_documents(desk.owner)

    run = Run.objects.get()
    assert re.search(r"a +merged (?s:.*)For you to merge: b\.", run_text(msgspec.to_builtins(run_view(run))))
    assert run_report(run).endswith(f"## Merge plan\n\n1. {upper}: local only")


def test_edits_made_in_the_merge_commit_are_not_verified(desk, make_package):
    package = make_package("ready", id="a")
    desk.box.git("merge", "--no-ff", "--no-commit", desk.build().packages[0].branch)
    desk.box.commit({"a.py": "other\n"})

    sync_documents(desk.owner)

    package.refresh_from_db()
    assert (package.status, package.verified) == ("done", False)


def test_a_verification_plan_written_after_the_gates_is_not_verified(desk, make_package):
    package = make_package("ready", id="a", verification="$ old")
    branch = desk.build().packages[0].branch
    lifecycle.release_package(desk.owner, "a")
    lifecycle.redraft_package(desk.owner, "a")
    planning.update_package(desk.owner, "a", verification="$ new")
    lifecycle.commit_package(desk.owner, "a")
    desk.box.git("merge", branch)

    sync_documents(desk.owner)

    package.refresh_from_db()
    assert not package.verified


def test_a_run_of_all_that_is_ready_takes_the_first_and_counts_the_rest(desk, make_package, monkeypatch):
    monkeypatch.setattr("gates_app.builds.queue.MOST_UNNAMED", 2)
    make_package("in-progress", id="held")
    for id in ("waits", "also-waits"):
        make_package("ready", id=id, depends_on=["held"])
    for id in "abc":
        make_package("ready", id=id)

    plan = plan_build(desk.owner)

    assert ([one.id for one in plan.packages], list(plan.skipped), plan.left) == (
        ["a", "b"],
        ["waits", "also-waits"],
        1,
    )
    assert len(plan_build(desk.owner, ids=list("abc")).packages) == 3


def test_a_stack_is_filled_when_its_dependencies_are_last_in_the_queue(desk, make_package, monkeypatch):
    monkeypatch.setattr("gates_app.builds.queue.MOST_UNNAMED", 3)
    make_package("ready", id="p0", priority=4)
    for number, priority in enumerate((3, 3, 1, 1, 1), 1):
        make_package("ready", id=f"p{number}", priority=priority, depends_on=[f"p{number - 1}"])

    plan = plan_build(desk.owner)

    assert ([one.id for one in plan.packages], plan.left) == (["p0", "p1", "p2"], 3)


@pytest.mark.parametrize("stuck_on", [["later"], ["later", "base"]])
def test_a_stack_is_filled_past_packages_that_cannot_be_built(desk, make_package, monkeypatch, stuck_on):
    monkeypatch.setattr("gates_app.builds.queue.MOST_UNNAMED", 6)
    make_package("ready", id="base")
    make_package("draft", id="later")
    for number in range(6):
        make_package("ready", id=f"stuck{number}", priority=0, depends_on=stuck_on)
    for id in "abc":
        make_package("ready", id=id, depends_on=["base"])
    for id, priority in (("x", 2), ("y", 2), ("z", 1)):
        make_package("ready", id=id, priority=priority, depends_on=list("abc"))

    assert [one.id for one in plan_build(desk.owner).packages] == ["base", *"abczx"]
