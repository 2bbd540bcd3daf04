"""What keeps a server running, and what tells an operator about it."""

import json
import logging
import plistlib
import shlex
import subprocess
import sys
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from gates_app.builds.worktrees import folder_of
from gates_app.models import Build, Run
from tests.support.sandbox import COMMAND, Http, Sandbox, text_of, wait_for
from throughline_site.core import logs
from throughline_site.doors.server.intake import MOST_MESSAGE_BYTES
from throughline_site.doors.server.service import service_for
from throughline_site.workspace import housekeeping


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("watched").resolve()) as box:
        box.env["THROUGHLINE_METRICS_TOKEN"] = "for-prometheus"
        box.data.mkdir(mode=0o755)
        box.ok("init")
        box.serve("--supervised")
        yield box


def test_readiness_says_what_answers(watched):
    status, answer = Http(watched.port).send("GET", "/ready")

    assert (status, set(answer.values())) == (200, {"ok"})


def test_metrics_need_their_own_token_and_count_requests(watched):
    human = watched.client("human")
    human.call("create_package", id="a", title="T")

    assert [one.send("GET", "/metrics")[0] for one in (Http(watched.port), human)] == [401, 401]
    text = Http(watched.port, "for-prometheus").send("GET", "/metrics")[1]
    families = text_string_to_metric_families(text)
    samples = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert samples["throughline_packages", "draft"] == 1
    assert samples["throughline_request_seconds_count", "mcp", "200"] == 1


def test_a_failed_job_is_listed_and_can_be_retried(watched):
    (watched.repo / ".docs").rename(watched.root / "moved")
    (watched.repo / ".docs").write_text("in the way")
    (job,) = wait_for(lambda: watched.json("workers", "failed")["results"])

    assert "render_checkout" in watched.browser().send("GET", "/workers/")[1]
    (worker,) = watched.json("workers", "list")["results"]
    assert (worker["status"], worker["projects"]) == ("live", [watched.repo.name])
    assert watched.ok("workers", "list").split()[3:7] == ["PROJECTS", "RENDER", "INDEX", "BUILDS"]
    assert watched.json("workers", "retry", job["id"])["failures"] == 0
    (watched.repo / ".docs").unlink()
    wait_for(lambda: not watched.json("workers", "failed")["results"])
    assert "may have succeeded" in watched.run("workers", "retry", job["id"]).stderr


def test_a_push_may_be_longer_than_what_a_page_may_send(watched):
    host, cookie = f"127.0.0.1:{watched.port}", {"Cookie": watched.browser().headers["Cookie"]}

    with connect(f"ws://{host}/live/", origin=f"http://{host}", additional_headers=cookie, proxy=None) as page:
        assert any(len(page.recv(20)) > MOST_MESSAGE_BYTES for _ in range(6))
        page.send("x" * (MOST_MESSAGE_BYTES + 1))
        with pytest.raises(ConnectionClosedError):
            [page.recv(20) for _ in range(6)]


def test_no_one_else_can_read_the_home_and_its_log_has_no_link(watched):
    watched.browser().send("GET", "/")

    assert [path.name for path in watched.data.iterdir() if path.stat().st_mode & 0o077] == []
    assert "tl_" not in text_of(watched.root / "serve.log")
    assert not any(b"for-prometheus" in content for content in watched.files(watched.root).values())


@pytest.mark.parametrize("formatter", [logs.Text, logs.Json])
def test_a_log_line_holds_no_secret(formatter):
    said = f"redis://:hunter2@host/0, Bearer hunter2, password=hunter2 and /login/tl_{'abcd' * 12}/"
    try:
        raise OSError(said)
    except OSError:
        line = formatter().format(logging.LogRecord("a", logging.ERROR, "", 0, "%s", (said,), sys.exc_info()))

    assert ("hunter2" in line, "abcd" in line, "@host/0" in line) == (False, False, True)
    assert formatter is logs.Text or json.loads(line)["level"] == "ERROR"


def test_a_service_is_installed_with_this_shells_settings_and_removed(box):
    (tools := box.root / "bin").mkdir()
    (tools / "systemctl").write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(box.root / "calls"))}\n')
    (tools / "systemctl").chmod(0o755)
    box.env |= {"PATH": f"{tools}:{box.env['PATH']}", "THROUGHLINE_HOME": str(box.root / 'a "100%" home')}

    unit = box.root / box.json("service", "install")["file"]

    assert f'ExecStart="{COMMAND}" "serve" "--supervised"' in unit.read_text()
    assert r'/a \"100%%\" home"' in unit.read_text()
    assert "postgresql://" not in unit.read_text()
    box.ok("service", "uninstall")
    assert not unit.exists()
    assert [line.split()[1] for line in text_of(box.root / "calls").splitlines()] == [
        *("daemon-reload", "enable", "restart", "disable")
    ]


def test_launchd_gets_a_property_list():
    agent = plistlib.loads(service_for("darwin", "worker").content)

    assert (agent["ProgramArguments"], agent["AbandonProcessGroup"]) == ([COMMAND, "worker"], True)


def test_only_old_logs_of_closed_work_and_left_worktrees_are_removed(project, make_package, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cases = {"old": ("done", 31, "done"), "unmerged": ("done", 31, "in-progress"), "new": ("done", 1, "done")}
    for key, (state, days, status) in (cases | {"paused": ("paused", 31, "done")}).items():
        ended_at = timezone.now() - timedelta(days)
        run = Run.objects.create(project=project, key=key, state=state, ended_at=ended_at, root=str(tmp_path))
        Build.objects.create(run=run, package=make_package(status))
        run.log_path.parent.mkdir(parents=True)
        folder_of(run).mkdir(parents=True)

    housekeeping.tidy_machine(0)

    assert [run.key for run in Run.objects.all() if not run.log_path.parent.exists()] == ["old"]
    assert [run.key for run in Run.objects.all() if folder_of(run).exists()] == ["paused"]


def test_the_bus_and_the_dashboard_import_nothing_that_windows_lacks(box):
    """Libraries choose by platform, so only our own modules are denied these."""
    program = """
import builtins, os, signal, sys
OURS, POSIX = ("throughline_site", "gates_app", "sessions_app", "packages_app", "decisions_app"), (
    "fcntl", "grp", "pty", "pwd", "resource", "termios", "tty")
def guarded(name, globals=None, *rest, load=builtins.__import__, **named):
    assert not (name in POSIX and globals and globals["__name__"].startswith(OURS)), (globals["__name__"], name)
    return load(name, globals, *rest, **named)
builtins.__import__ = guarded
import throughline_site.asgi, throughline_site.urls, throughline_site.doors.server.process
import throughline_site.doors.hooks, throughline_site.doors.relay
from throughline_site.doors.cli.root import root
root()
"""
    done = subprocess.run([sys.executable, "-c", program], env=box.env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
