"""The Builds page, halts on Now and in notices, and the admin's part. No runner is started."""

import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from gates_app.builds import states
from gates_app.builds.halts import Cause, Halt
from gates_app.models import Approval, Learning, Run, Verdict
from gates_app.verdicts import GateFinding, GateResult
from throughline_site.core import credentials
from throughline_site.core.callers import Role
from throughline_site.core.models import Checkout
from throughline_site.workspace import notices
from throughline_site.workspace.models import Notice

pytestmark = pytest.mark.django_db(databases="__all__")
MARKUP = "<script>alert(1)</script>"


def signed_in(role=Role.OWNER, **options):
    client = Client(**options)
    client.get(credentials.issue_login_path(role))
    return client


@pytest.fixture
def run(project, tmp_path, monkeypatch):
    monkeypatch.setenv("THROUGHLINE_HOME", str(tmp_path / "data"))
    return Run.objects.create(project=project, key="20260603-120000", state="running")


@pytest.fixture
def add_build(run, make_package):
    def add():
        columns = {"status": "building", "stage": "review", "head": "a" * 40, "pull_request": "javascript:alert(1)"}
        build = run.builds.create(package=make_package("ready", title=MARKUP), branch=MARKUP, **columns)
        result = GateResult("ci-checks", "fail", [GateFinding("test", MARKUP, MARKUP)], {MARKUP: [{"a": MARKUP}]})
        build.verdicts.create(commit=build.head, **Verdict.columns(result))
        build.log_path.parent.mkdir(parents=True, exist_ok=True)
        build.log_path.write_text(f"The author, codex, started session s-1\n{MARKUP}\nStill at it")
        return build

    return add


@pytest.fixture
def repository(project, box, monkeypatch):
    """Clients that are found and never run."""
    box.commit({"throughline.toml": '[checks]\ntest = "true"\n[agents]\nauthor = "claude"\nreviewer = "codex"\n'})
    for name in ("claude", "codex"):
        (box.home / name).touch(0o755)
    for name, value in (box.env | {"PATH": f"{box.home}:{box.env['PATH']}"}).items():
        monkeypatch.setenv(name, value)
    Checkout.objects.create(project=project, path=str(box.repo))


def test_a_running_build_shows_its_gates_log_and_session_as_text(run, add_build):
    add_build()
    run.learnings.create(tag=MARKUP, packages=[MARKUP], findings=[{"message": MARKUP}])
    browser = signed_in()

    page = browser.get(f"/p/{run.project_id}/builds/").text

    for text in ('class="tag fail"', 'class="tag running"', "about 85%", "Still at it", 'href="/sessions/s-1/"'):
        assert text in page
    assert (MARKUP in page, "javascript:" in page) == (False, False)
    for model in ("run", "build", "verdict", "learning"):
        listed = browser.get(f"/admin/gates_app/{model}/")
        opened = browser.get(f"/admin/gates_app/{model}/{listed.context['cl'].result_list[0].pk}/change/")
        assert (opened.status_code, MARKUP in listed.text + opened.text) == (200, False)


def test_the_queries_do_not_grow_with_the_packages(run, add_build):
    browser, counts = signed_in(), []
    for _ in range(3):
        add_build()
        with CaptureQueriesContext(connection) as queries:
            browser.get(f"/p/{run.project_id}/builds/")
        counts.append(len(queries))

    assert counts[2] <= counts[1]


def test_a_build_is_approved_started_paused_resumed_and_cancelled(project, repository, make_package):
    ids = [make_package("ready").key for _ in range(3)]
    browser, here = signed_in(), f"/p/{project.pk}"
    digest = re.search(r'name="digest" value="(\w+)"', browser.get(f"{here}/new-build/").text)[1]
    form = {"ids": ids[:2], "combined": "true", "max_tokens": "", "max_minutes": "30", "then_open": 1}
    assert browser.post(f"{here}/do/start_build/", form).status_code == 403
    assert signed_in(Role.HUMAN).post(f"{here}/do/approve_commands/", {"digest": digest}).status_code == 403
    browser.post(f"{here}/do/approve_commands/", {"digest": digest})
    assert (Approval.objects.count(), browser.post(f"{here}/do/start_build/").status_code) == (1, 400)

    started = browser.post(f"{here}/do/start_build/", form)

    run = Run.objects.get()
    assert (started.url, run.mode, run.max_minutes, run.builds.count()) == (
        f"{here}/builds/{run.key}/",
        "combined",
        30,
        2,
    )
    for action, state in (("pause", "paused"), ("resume", "queued"), ("cancel", "halted")):
        assert f"/do/{action}_build/" in browser.get(started.url).text
        browser.post(f"{here}/do/{action}_build/", {"id": run.key})
        assert Run.objects.get().state == state
    assert "Build halted" not in browser.get("/").text


def test_the_admin_builds_and_pauses_through_the_operations(project, repository, make_package):
    browser, package = signed_in(), make_package("ready")
    digest = re.search(r'name="digest" value="(\w+)"', browser.get(f"/p/{project.pk}/new-build/").text)[1]
    browser.post(f"/p/{project.pk}/do/approve_commands/", {"digest": digest})

    browser.post("/admin/packages_app/package/", {"action": "start_build", "_selected_action": package.pk})
    browser.post("/admin/gates_app/run/", {"action": "pause_build", "_selected_action": Run.objects.get().pk})

    assert Run.objects.get().state == "paused"


def test_a_phone_in_the_clear_can_pause_but_not_resume(run, settings):
    settings.SECURE_SSL_REDIRECT = False  # a team has no page in the clear
    phone = signed_in(Role.HUMAN, REMOTE_ADDR="192.0.2.7")

    phone.post(f"/p/{run.project_id}/do/pause_build/")
    refused = phone.post(f"/p/{run.project_id}/do/resume_build/")

    assert (refused.status_code, "needs HTTPS" in refused.text, Run.objects.get().state) == (403, True, "paused")


def test_a_halt_is_on_now_and_in_one_notice_until_it_is_dismissed(run, add_build, owner):
    add_build()
    notices.set_addresses(["json://127.0.0.1:9"])  # nothing here runs the job that would send
    states.halt(owner, run, Halt(Cause.STRUCTURAL, "Quince", "review"))
    browser = signed_in()

    now, halt = browser.get("/").text, browser.get(f"/p/{run.project_id}/builds/{run.key}/").text
    notices.request_if_needed(), notices.request_if_needed()

    assert "Structural finding in p1" in now
    assert [text for text in ("Quince", "package-p1.log", "Revise the design") if text not in halt] == []
    assert [notice.text for notice in Notice.objects.all()] == ["A build halted (structural-finding) in shop"]
    browser.post("/do/dismiss_warning/", {"key": re.search(r'id="halt-(\w+)"', now)[1]})
    assert "Build halted" not in browser.get("/").text


def test_a_later_run_settles_a_halt(run, owner):
    states.halt(owner, run, Halt(Cause.SETUP, "No npm"))
    Run.objects.create(project=run.project, key="later", state="done")

    assert "Build halted" not in signed_in().get("/").text


def test_learnings_that_are_not_ticked_are_dismissed(run):
    run.learnings.create(tag="a", findings=[{"message": "M"}])

    answer = signed_in().post(f"/p/{run.project_id}/do/review_learnings/", HTTP_HX_REQUEST="true")

    assert (answer["X-Done"], Learning.objects.get().status) == ("Dismissed", "dismissed")


def test_a_ticked_learning_is_committed_on_a_branch_of_its_own(run, repository, box):
    Run.objects.update(root=str(box.repo))
    finding = {"rule": "review", "path": "a.py", "message": "Quince"}
    ticked, _ = (run.learnings.create(tag=tag, packages=["a", "b"], findings=[finding]) for tag in ("slow", "loud"))
    browser = signed_in()
    assert f'name="accept" value="{ticked.pk}"' in browser.get(f"/p/{run.project_id}/builds/").text

    browser.post(f"/p/{run.project_id}/do/review_learnings/", {"accept": ticked.pk})

    assert [one.status for one in Learning.objects.all()] == ["accepted", "dismissed"]
    assert re.findall("## .*", box.git("show", f"docs/learnings/{run.key}:docs/tdd/LEARNINGS.md")) == ["## L-001: slow"]


def test_the_form_shows_a_plans_commands_as_text(project, repository, make_package):
    make_package("ready", verification=f"$ echo '{MARKUP}'")

    assert "echo &#x27;&lt;script&gt;" in signed_in().get(f"/p/{project.pk}/new-build/").text
