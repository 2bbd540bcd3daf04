"""A gate in its own process, with real commands."""

import os
import threading
import venv
from contextlib import ExitStack
from functools import partial
from unittest import mock

import psutil
import pytest

from gates_app import confinement, gate_process
from gates_app.agents import process
from gates_app.agents.endings import Interrupted
from gates_app.builds.ledger import Ledger
from gates_app.builds.workshop import Workshop
from gates_app.models import Build, Run
from tests.support.programs import bubblewrap
from tests.support.sandbox import text_of, wait_for


@pytest.fixture
def judge(box, project, make_package):
    box.commit({"src/greeter/__init__.py": "WORD = 'old'\n"})
    box.git("switch", "-qc", "work")
    box.commit({"src/greeter/__init__.py": "WORD = 'new'\n"})
    box.git("switch", "-q", "main")
    agents = dict.fromkeys(("author", "verifier", "reviewer"), "claude")

    def run(gate, command):
        checks = {"setup": "", "test": command}
        row = Run(project=project, pk=1, key="r", root=str(box.repo), checks=checks, agents=agents)
        briefing = {"package_id": "a", "title": "A", "verification_plan": f"$ {command}"}
        build = Build(run=row, pk=1, package=package, head=box.git("rev-parse", "work"), briefing=briefing)
        with ExitStack() as stack:
            return Workshop(Ledger(row), build, stack).judge(gate, box.git("rev-parse", "main"))

    package = make_package("ready")
    with mock.patch.dict(os.environ, box.env, clear=True):
        yield run


def family():
    return psutil.Process().children(recursive=True)


def test_a_command_that_hangs_is_stopped_in_time_for_its_output_to_be_told(judge, monkeypatch):
    monkeypatch.setattr(gate_process, "COMMAND_SHARE", 0)

    hung = judge("ci-checks", "echo test_quince; sleep 600")

    assert (hung.verdict, hung.findings[-1].message.endswith("ran out of time:\ntest_quince")) == ("fail", True)


def test_the_limit_is_on_the_whole_gate(judge, monkeypatch):
    monkeypatch.setattr(gate_process, "COMMAND_SHARE", 1000)
    os.environ["THROUGHLINE_GATE_TIMEOUT"] = "1"
    before = family()

    hung = judge("test-first", "sleep 600")
    with pytest.raises(Interrupted, match="stopped at its limit") as stopped:
        judge("runtime-verify", "\n$ ".join(["sleep 0.5"] * 100))

    assert (hung.verdict, hung.findings[0].rule, stopped.value.cause) == ("fail", "timed-out", "gate-unobservable")
    assert family() == before


def test_an_author_cannot_write_where_a_gate_works_and_a_killed_gate_gives_no_verdict(judge, box):
    bubblewrap()
    told, seen = box.root / "told", []

    def as_an_author():
        folder = wait_for(lambda: text_of(told).strip())
        command = confinement.confiner(box.repo)(["touch", f"{folder}/planted"], [])
        seen.append(process.run(process.Launch(command, box.root, {}), "", 20).errors)
        next(one for one in psutil.Process().children() if gate_process.__name__ in one.cmdline()).kill()

    os.environ["TMPDIR"] = str(box.root)
    (author := threading.Thread(target=as_an_author)).start()
    with pytest.raises(Interrupted, match="was killed") as stopped:
        judge("ci-checks", f"touch own && pwd > {told}; sleep 600")
    author.join()

    assert (stopped.value.cause, "Read-only file system" in seen[0]) == ("transient", True)


def test_a_gate_does_not_outlive_its_runner(judge, monkeypatch):
    monkeypatch.setattr(gate_process, "Order", partial(gate_process.Order, runner=0))

    with pytest.raises(Interrupted, match="was killed"):
        judge("ci-checks", "sleep 20")


def test_a_plan_runs_the_branchs_code_where_the_users_tree_is_installed_as_editable(judge, box):
    venv.create(environment := box.root / "venv", symlinks=True)
    (next(environment.glob("lib/*/site-packages")) / "greeter.pth").write_text(f"{box.repo / 'src'}\n", "utf-8")
    command = f"{environment}/bin/python -c 'import greeter; print(greeter.WORD)'"
    assert process.run(process.Launch(["sh", "-c", command], box.root, {}), "", 20).output == "old\n"

    assert judge("runtime-verify", f"{command}\nnew").verdict == "pass"
