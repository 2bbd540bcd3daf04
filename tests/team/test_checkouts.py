"""Several machines in one process: each is a home, and a job for one runs at once as that machine."""

import contextlib
import os
from datetime import timedelta
from unittest import mock

import msgspec
import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from decisions_app.models import Mirror
from decisions_app.services.drafts import get_draft, save_answer
from gates_app import confinement
from gates_app.builds import access, lease, supervisor, tails
from gates_app.builds.pipeline import Pipeline
from gates_app.builds.runner import Runner
from gates_app.models import Run
from gates_app.services.runs import cancel_build, get_build_status, pause_build
from gates_app.services.starting import approve_commands, plan_build, resume_build, start_build, submit_branch
from packages_app.services.lifecycle import release_package, set_package_status
from tests.support.documents import CLEAN, PRD, tdd
from throughline_site.core import branches, errands, jobs, team
from throughline_site.core.credentials import caller_with
from throughline_site.core.models import Checkout, Errand, Job, Machine
from throughline_site.core.refusals import Forbidden, NotFound, WrongState
from throughline_site.doors.cli.build_output import run_text
from throughline_site.doors.dashboard.pages.builds import builds
from throughline_site.doors.dashboard.pages.machine import workers
from throughline_site.doors.dashboard.regions import Visit
from throughline_site.workspace import notices
from throughline_site.workspace.context import active_context, context_to_save
from throughline_site.workspace.design.sync import sync_project
from throughline_site.workspace.models import Notice
from throughline_site.workspace.services.design import get_design_brief, sync_documents
from throughline_site.workspace.services.thread import trace, why
from throughline_site.workspace.services.workers import forget_worker, list_workers

pytestmark = pytest.mark.django_db(transaction=True, databases="__all__")
SETTINGS = '[checks]\nsetup = ""\ntest = "true"\ntypecheck = ""\nlint = ""\n[agents]\nauthor = "claude"\n'
ADDRESSES = team.Services("postgresql://team:s%40cret@db.invalid/team", "redis://:other@redis.invalid/0")
calls = []


def where(number: int) -> tuple[str, int]:
    calls.append(number)
    return team.machine_id(), 12 // number


class Office:
    """The test itself is the machine `web`, which has no clone."""

    def __init__(self, box, project):
        self.box, self.project, self.origin = box, project, box.root / "origin.git"
        box.commit(CLEAN | {"throughline.toml": SETTINGS})
        box.git("clone", "-q", "--bare", ".", str(self.origin))
        box.git("remote", "add", "origin", str(self.origin))

    @contextlib.contextmanager
    def on(self, name):
        (home := self.box.root / f"{name}-home").mkdir(exist_ok=True)
        (home / "machine-id").write_text(name)
        team.machine_id.cache_clear()
        try:
            with mock.patch.dict(os.environ, THROUGHLINE_HOME=str(home)):
                yield
        finally:
            team.machine_id.cache_clear()

    def add(self, name, *, has_clone=True):
        folder = self.box.root / name
        with self.on(name):
            Machine.beat(name)
            if has_clone:
                self.box.git("clone", "-q", str(self.origin), str(folder))
                Checkout.objects.create(project=self.project, identity=str(folder), path=str(folder))
        Machine.objects.update(seen_at=timezone.now() + timedelta(hours=1))
        return folder

    def silence(self, name):
        Machine.objects.filter(pk=name).update(seen_at=timezone.now() - timedelta(hours=1))

    def work(self, job):
        if job.task != "gates_app.builds.lease.launch_runner":
            with self.on(job.machine):
                jobs.run(job.pk)

    def merge(self, files):
        self.box.commit(files)
        self.box.git("push", "-q", "origin", "main")
        return self.box.git("rev-parse", "HEAD")

    def sync(self, name):
        with self.on(name):
            sync_project(self.project.pk)
        return Mirror.objects.get().commit


@pytest.fixture
def office(box, project, monkeypatch):
    made = Office(box, project)
    monkeypatch.setattr(team, "services", lambda: ADDRESSES)
    monkeypatch.setattr(jobs, "_wakers", [made.work])
    monkeypatch.setattr("gates_app.agents.roles.preflight", lambda cast: [])
    monkeypatch.setattr(confinement, "available", lambda: "" if team.machine_id() == "bare" else "bubblewrap")
    calls.clear()
    with mock.patch.dict(os.environ, box.env, clear=True), made.on("web"):
        yield made


def start(owner):
    sync_documents(owner)
    approve_commands(owner, plan_build(owner).commands.digest)
    return start_build(owner)


def test_an_errand_runs_once_on_its_machine_and_leaves_no_row(office):
    office.add("a")

    assert errands.call("a", where, 4) == ("a", 3)
    with pytest.raises(WrongState, match=r"a failed \(ZeroDivisionError\)"):
        errands.call("a", where, 0)
    assert (calls, Errand.objects.count(), Job.objects.count()) == ([4, 0], 0, 0)


def test_an_errand_that_was_taken_given_up_or_abandoned_is_never_run(office, monkeypatch):
    office.add("a")
    monkeypatch.setattr(jobs, "_wakers", [])
    monkeypatch.setattr(errands, "START_SECONDS", 0)
    with pytest.raises(WrongState, match="nothing was done"):
        errands.call("a", where, 1)
    row = {"machine": "a", "function": f"{__name__}.where"}
    Errand.objects.create(**row, arguments={"number": 2}, is_taken=True)
    Errand.objects.create(**row, arguments={"number": 3}, asked_at=timezone.now() - timedelta(hours=1))
    Errand.objects.create(**row, arguments={"number": 4})

    with office.on("a"):
        for id in [Job.objects.get().subject, *Errand.objects.values_list("pk", flat=True)] * 2:
            errands.carry_out(id)

    assert calls == [4]


def test_an_errand_whose_machine_dies_says_that_it_may_have_been_done(office, monkeypatch):
    office.add("a")
    monkeypatch.setattr(jobs, "_wakers", [lambda job: Errand.objects.update(is_taken=True)])
    monkeypatch.setattr(errands, "FINISH_SECONDS", 0)

    with pytest.raises(WrongState, match="see whether it was done"):
        errands.call("a", where, 1)
    with transaction.atomic(), pytest.raises(RuntimeError, match="write lock"):
        errands.call("a", where, 1)


def test_what_needs_a_checkout_is_answered_by_a_machine_that_has_one(office, agent):
    office.add("a")

    assert sync_documents(agent).changed == len(CLEAN)
    assert "# Design brief" in get_design_brief(agent).markdown
    assert trace(agent).requirements[0].id == "FR-1"
    assert why(agent._replace(worktree="/laptop/shop"), "/laptop/shop/docs/PRD.md:1").commits[0].subject == "Change"
    with pytest.raises(NotFound, match="There is no file"):
        why(agent, "absent.py")


def test_a_clone_without_a_live_worker_is_never_chosen(office, agent):
    office.add("idle", has_clone=False)
    office.add("a")
    office.silence("a")
    Checkout.objects.create(project=office.project, machine="laptop", identity="/shop", path="/shop")

    with pytest.raises(WrongState, match="no machine with a live worker has one"):
        sync_documents(agent._replace(worktree="/shop"))


def test_a_build_goes_to_a_free_machine_and_needs_the_approval_for_its_sandbox(office, owner, stranger):
    office.add("a")
    office.add("bare")
    cancel_build(owner, start(owner).id)
    Run.objects.create(project_id=stranger.project_id, key="1", machine="a")

    with pytest.raises(Forbidden, match="without a sandbox"):
        start_build(owner)
    assert (plan_build(owner).machine, start(owner).machine) == ("bare", "bare")
    assert {*Job.objects.values_list("machine", "queue")} == {("a", "builds"), ("bare", "builds")}

    cancel_build(owner)
    office.silence("bare")
    assert (plan_build(owner).problems, start_build(owner).machine) == ([], "a")


@pytest.mark.parametrize(("meanwhile", "is_taken"), [("the other ends", True), ("it is cancelled", False)])
def test_a_build_waits_its_turn_on_a_busy_machine(office, owner, stranger, monkeypatch, meanwhile, is_taken):
    def sleep(seconds):
        slept.append(get_build_status(owner).run.state)
        if len(slept) == 1:
            other.update(state="running")
        elif meanwhile == "the other ends":
            other.update(state="done")
        else:
            cancel_build(owner)

    office.add("a")
    first = Run.objects.create(project_id=stranger.project_id, key="1", machine="a")
    other, slept, run = Run.objects.filter(pk=first.pk), [], start(owner)
    assert "It starts when a has finished" in run_text(msgspec.to_builtins(run))
    assert "It starts when a has finished" in builds.render(Visit(owner, {"project": owner.project_id}, {})).html
    assert not get_build_status(stranger).run.machine_is_busy
    monkeypatch.setattr(supervisor, "time", mock.Mock(sleep=sleep))

    with office.on("a"):
        assert supervisor._take(Run.find(owner, None)) == is_taken

    assert (slept, get_build_status(owner).run.state) == (["queued"] * 2, "running" if is_taken else "halted")


def test_an_author_on_a_machine_with_no_server_gets_its_tools_from_the_teams_address(office, owner, monkeypatch):
    office.add("a")
    run = Run.find(owner, start(owner).id)
    with access.mcp_server_for(run) as server:
        assert server is None
    monkeypatch.setenv("THROUGHLINE_PUBLIC_URL", "https://team.invalid")

    with access.mcp_server_for(run) as server:
        token = server["headers"]["Authorization"].split()[1]
        assert (server["url"], caller_with(token, "mcp").role) == ("https://team.invalid/mcp/", "agent")

    assert caller_with(token, "mcp") is None


def test_a_retired_machine_is_forgotten_and_returns_with_its_projects_if_it_is_back(office, owner):
    def listed():
        return {one.id: one.projects for one in list_workers(owner).results}

    office.add("a")
    office.add("b")
    start(owner)
    with pytest.raises(WrongState, match="stop its worker"):
        forget_worker(owner, "a")
    office.silence("a")
    with pytest.raises(WrongState, match="run cancel"):
        forget_worker(owner, "a")
    cancel_build(owner)
    assert workers.render(Visit(owner, {}, {})).html.count(">Forget<") == 1

    forget_worker(owner, "a")

    assert (listed(), Job.objects.filter(machine="a").count()) == ({"b": ["shop"]}, 0)
    with pytest.raises(NotFound):
        forget_worker(owner, "a")
    office.add("a", has_clone=False)
    assert listed() == {"a": ["shop"], "b": ["shop"]}


def test_only_its_own_machine_revives_or_resumes_a_run_and_any_can_cancel_it(office, owner):
    office.add("a")
    office.add("b")
    start(owner)
    Run.objects.update(state="running", heartbeat_at=timezone.now() - timedelta(hours=1))

    with office.on("b"):
        lease.launch_runner(Run.objects.get().pk)
        assert (lease.revive_runners(), Run.objects.get().launches) == ([], 0)
        assert resume_build(owner, pause_build(owner).id).machine == "a"
    with office.on("a"):
        assert len(lease.revive_runners()) == 1
    assert not get_build_status(owner).run.machine_is_silent

    office.silence("a")
    silent = get_build_status(owner).run
    assert "Its machine, a, is silent" in run_text(msgspec.to_builtins(silent))
    assert "The machine a is silent" in builds.render(Visit(owner, {"project": owner.project_id}, {})).html
    with pytest.raises(WrongState, match="the machine a, which is silent"):
        resume_build(owner)
    assert cancel_build(owner).halt_cause == "cancelled"
    assert start_build(owner).machine == "b"


def test_a_lost_database_halts_nothing_and_the_log_reaches_other_machines(office, owner, monkeypatch):
    def lose_it(pipeline):
        pipeline.ledger.log(pipeline.build, "Begun")
        raise OperationalError("the connection is closed")

    office.add("a")
    start(owner)
    Run.objects.update(state="running", pid=os.getpid())
    monkeypatch.setattr(Pipeline, "carry_out", lose_it)
    monkeypatch.setattr("gates_app.builds.runner.preflight", lambda cast: [])

    with office.on("a"), pytest.raises(OperationalError):
        Runner(Run.objects.get()).work()

    assert Run.objects.get().state == "running"
    assert tails.tail_of(Run.objects.get().builds.get()).text.endswith("Begun\n")


def test_a_branch_that_was_pushed_from_elsewhere_can_be_submitted(office, owner, agent):
    office.add("a")
    cancel_build(owner, start(owner).id)
    office.box.git("switch", "-qc", "mine")
    office.box.commit({"notes.py": "x = 1\n"})

    with pytest.raises(NotFound, match="push it"):
        submit_branch(agent, "TDD-0001", "mine")
    office.box.git("push", "-q", "origin", "mine")

    assert submit_branch(agent, "TDD-0001", "mine").packages[0].commit == office.box.git("rev-parse", "mine")


def test_neither_a_stale_clone_nor_an_unpushed_merge_moves_the_mirror(office):
    ahead, _ = office.add("a"), office.add("b")
    office.sync("b")
    merged = office.merge({"docs/tdd/0002-b.md": tdd(2, "B")})
    office.box.git("pull", "-q", cwd=ahead)
    office.box.git("commit", "-q", "--allow-empty", "-m", "Not pushed", cwd=ahead)
    office.origin.rename(office.box.root / "offline")

    assert [office.sync(name) for name in "abab"] == [merged] * 4
    office.silence("a")
    assert office.sync("b") == merged
    Checkout.objects.filter(machine="a").update(wired=False)
    assert office.sync("b") == merged


def test_a_forced_push_is_followed_and_a_fork_is_not(office):
    first = office.box.git("rev-parse", "HEAD")
    fork = office.add("fork")
    office.box.git("clone", "-q", "--bare", str(office.origin), "../fork.git")
    office.box.git("remote", "set-url", "origin", "../fork.git", cwd=fork)
    merged = office.merge({"docs/tdd/0002-b.md": tdd(2, "B")})
    office.add("a")
    other = office.add("b")

    assert [office.sync(name) for name in ("a", "fork", "b")] == [merged] * 3

    office.box.git("push", "-qf", "origin", f"{first}:main", cwd=other)
    assert [office.sync(name) for name in "bab"] == [first] * 3


def test_a_sync_that_another_machine_overtakes_starts_again(office, monkeypatch):
    office.add("a")
    merged = office.merge({"docs/tdd/0002-b.md": tdd(2, "B")})
    office.add("b")
    overtakers = ["b"]
    monkeypatch.setattr(
        "throughline_site.workspace.design.sync.lint", lambda _: overtakers and office.sync(overtakers.pop()) and []
    )

    assert office.sync("a") == merged
    assert Mirror.objects.get().machine == "b"


@pytest.mark.parametrize("settings", ["require_gates = true", "require_gates = "])
def test_a_machine_without_a_clone_still_requires_the_gates(office, agent, make_package, settings):
    clone = office.add("a")
    one, other = make_package("in-progress"), make_package("in-progress")
    with pytest.raises(WrongState, match="not known yet"):
        set_package_status(agent, one.key, "done")
    office.sync("a")
    set_package_status(agent, one.key, "done")

    office.merge({"throughline.toml": settings})
    office.box.git("fetch", "-q", cwd=clone)
    office.sync("a")

    with pytest.raises(WrongState, match="requires the gates"):
        set_package_status(agent, other.key, "done")


def test_a_draft_knows_the_revision_of_the_prd_without_a_clone(office, agent):
    office.add("a")
    first = sync_documents(agent).commit
    save_answer(agent, "tdd-author", "Scope", "Which?", "All of it.")
    before = get_draft(agent, "tdd-author")

    office.merge({"docs/PRD.md": f"{PRD}\nMore.\n"})
    sync_documents(agent)

    assert before.prd_rev_at_start == first
    assert get_draft(agent, "tdd-author") != before


def test_a_notice_that_two_machines_find_at_once_is_kept_once(office, monkeypatch):
    create = Notice.objects.bulk_create
    monkeypatch.setattr(jobs, "_wakers", [])
    monkeypatch.setattr(notices, "addresses", lambda: ["json://unused"])
    monkeypatch.setattr(notices, "_needs", lambda: [("halt 1", "A build halted")])
    monkeypatch.setattr(Notice.objects, "bulk_create", lambda *a, **k: [create(*a, **k), create(*a, **k)])

    notices.request_if_needed()

    assert Notice.objects.count() == 1


def test_agents_get_the_teams_addresses_under_no_name(office):
    secret = {"DATABASE_URL": f"{ADDRESSES[0]}?x=1", "PGPASSWORD": "s@cret", "REDISCLI_AUTH": "other"}
    os.environ.update(secret, THROUGHLINE_REDIS_URL=ADDRESSES[1], USER="other")

    assert confinement.clean_environment().keys() & {*secret, "THROUGHLINE_REDIS_URL", "USER"} == {"USER"}


@pytest.mark.parametrize(("worktree", "is_the_same"), [("/srv/shop", False), ("laptop-0a1b:/srv/shop", True)])
def test_a_path_is_one_worktree_only_on_one_machine(office, agent, make_package, worktree, is_the_same):
    key, later = make_package("ready").key, agent._replace(session="s2", worktree=worktree)
    with office.on("a"):
        set_package_status(agent._replace(worktree=worktree), key, "in-progress")
        assert "This worktree's package" in active_context(agent.project_id, "s2", worktree)

    with office.on("b"):  # a laptop's calls may come through any web process
        assert ("This worktree's package" in active_context(agent.project_id, "s2", worktree)) == is_the_same
        assert (context_to_save(agent.project_id)["leads"][0]["worktree"] == worktree) == is_the_same
        with contextlib.nullcontext() if is_the_same else pytest.raises(Forbidden, match="held by session s1"):
            release_package(later, key)


def test_git_is_not_asked_about_the_gates_under_the_write_lock(office, agent, make_package, monkeypatch):
    office.add("a")
    key, held, integration = make_package("in-progress").key, [], branches.integration
    monkeypatch.setattr(
        branches, "integration", lambda root: held.append(connection.in_atomic_block) or integration(root)
    )

    with office.on("a"):
        assert set_package_status(agent, key, "done").status == "done"
    assert held == [False]
