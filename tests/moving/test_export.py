"""Our own export, and the doors of moving."""

import base64
import json
import subprocess

import pytest
from django.apps import apps
from django.forms import model_to_dict

from decisions_app.models import Decision
from gates_app.models import Approval, Build, Learning, Run, Verdict
from packages_app.models import Package
from packages_app.services import discoveries, lifecycle, sections
from tests.support import documents, trackers
from tests.support.imports import DATA, notes_of, queue, run_import
from tests.support.sandbox import COMMAND, Sandbox, wait_for
from throughline_site.core import journal
from throughline_site.core.callers import Role
from throughline_site.core.refusals import Conflict, Forbidden, Invalid
from throughline_site.core.services import create_token
from throughline_site.workspace.models import Link
from throughline_site.workspace.moving import archive, restoring
from throughline_site.workspace.services.moving import export_project, import_records
from throughline_site.workspace.services.records import search
from throughline_site.workspace.thread import work

pytestmark = pytest.mark.django_db(databases="__all__")


def exported(caller):
    return b"".join(export_project(caller)).decode()


@pytest.fixture
def newcomer(stranger):
    return stranger._replace(role=Role.OWNER)


@pytest.fixture
def history(owner, agent, make_package):
    """A project with a past."""
    built = make_package("done", "built", "Añadir\u2028IVA", labels=["tax"])
    make_package("in-progress", "held", depends_on=["built"])
    make_package("ready", "waits", depends_on=["held"])
    run_import(owner, DATA / "beads.jsonl")
    discoveries.record_discovery(agent, "risk", "Floats drift", "Seen.", "held")
    sections.patch_state(owner, "current_focus", "Invoices")
    Decision.add(owner, title="Decimals", context="c", decision="d", revisit_on="2030-01-01")
    run = Run.objects.create(project_id=owner.project_id, key="r1", state="done", root="/elsewhere", pid=4242)
    build = Build.objects.create(run=run, package=built, branch="b", status="done", briefing={"criteria": "x"})
    Verdict.objects.create(build=build, gate="review", base="a", commit="b", verdict="pass", seconds=1.5)
    Learning.objects.create(run=run, tag="naming", findings=[{"message": "m"}])
    Build.objects.update(tokens=5, session="s2")
    work.keep(owner.project_id)
    commit = {
        "commit": "b",
        "how": "trailer",
        "subject": "Add",
        "author": "dev",
        "authored_at": 1,
        "at": run.created_at,
    }
    link = Link.objects.create(project_id=owner.project_id, package="built", build=build, **commit)
    link.files.create(path="tax.py", added=b"\x00\xff", removed=b"")


def test_every_model_is_exported_or_left_out_for_a_reason():
    ours = [
        model._meta
        for model in apps.get_models()
        if model.__module__.startswith("throughline_site") or "_app." in model.__module__
    ]
    decided = {*archive.EXPORTED.values(), *(label for labels in archive.LEFT_OUT.values() for label in labels)}

    assert len(ours) > len(archive.EXPORTED)
    assert [one.label for one in ours if not {one.label, one.app_label} & decided] == [], "add it in moving/archive.py"


@pytest.mark.parametrize("type", archive.EXPORTED)
def test_each_type_can_be_read_back_and_is_documented(type):
    assert restoring.shape_of(type).__struct_fields__
    assert not archive.models()[type]._meta.many_to_many
    assert f"`{type}`" in (DATA.parents[2] / "docs/moving.md").read_text()


def test_an_export_imported_is_the_same_project(owner, newcomer, history):
    first = exported(owner)

    import_records(newcomer, {"x": first})

    assert exported(newcomer) == first
    assert queue(newcomer) == queue(owner) == ["shop-tax"]
    assert search(newcomer, "drift").results == search(owner, "drift").results != []
    old, new = Verdict.objects.order_by("pk")
    assert (new.build.package.key, new.build.package.project_id) == ("built", newcomer.project_id)
    assert model_to_dict(new, exclude=["id", "build"]) == model_to_dict(old, exclude=["id", "build"])
    assert Package.find(newcomer, "held").claims.get().session == "s1"
    assert Package.find(newcomer, "built").label_index.get().name == "tax"
    assert bytes(new.build.link_set.get().files.get().added) == b"\x00\xff"
    assert new.build.work.get().session == "s2"
    assert run_import(newcomer, DATA / "beads.jsonl").records["package"].added == 0


def test_an_export_holds_nothing_of_tokens_approvals_processes_or_other_projects(owner, stranger, history):
    before = exported(owner)
    create_token(owner, "agent", "laptop")
    approval = Approval.objects.create(project_id=owner.project_id, digest="d")
    journal.record(owner, approval, approval.KIND, "d", {})
    sections.patch_state(stranger, "current_focus", "Theirs")

    assert exported(owner) == before
    assert '"pid"' not in before
    assert "/elsewhere" not in before


def test_a_repeat_changes_nothing_and_another_project_is_refused(owner, newcomer, history):
    first = exported(owner)
    import_records(newcomer, {"x": first})
    lifecycle.release_package(newcomer, "held")

    for caller in (newcomer, owner):
        assert import_records(caller, {"x": first.replace("\n", "\r\n")}).records["package"].unchanged == 9
    with pytest.raises(Conflict, match="has work of its own"):
        import_records(owner, {"x": exported(newcomer)})
    assert Package.find(newcomer, "held").status == "ready"


def test_only_an_owner_imports_verdicts(owner, stranger, history):
    with pytest.raises(Forbidden, match="owner"):
        import_records(stranger, {"x": exported(owner)})


def test_a_run_under_way_arrives_halted(owner, newcomer, history):
    Run.objects.update(state="running")

    summary = import_records(newcomer, {"x": exported(owner)})

    assert Run.find(newcomer, "r1").state == "halted"
    assert "halted: r1" in notes_of(summary)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('export":1', 'export":2', "line 1: it is not version 1"),
        ('{"end":', '{"end":1', "cut short"),
        ('"slug":"built"', '"slug":"../built"', "line 2: its fields do not fit.*slug"),
        ('"slug":"built"', '"slug":"built","colour":1', "line 2: .*unknown field `colour`"),
        ('"key":"held"', '"key":"built"', "line 3: it clashes"),
        ('"build":1', '"build":9', r"line \d+: its build is the ref of no build"),
        ('"depends_on":["held"]', '"depends_on":["gone"]', "There is no package gone"),
        ('"depends_on":["built"]', '"depends_on":["waits"]', "cycle"),
    ],
)
def test_a_damaged_export_is_refused_whole(owner, newcomer, history, old, new, message):
    with pytest.raises(Invalid, match=message):
        import_records(newcomer, {"x": exported(owner).replace(old, new, 1)})

    assert not Package.of(newcomer.project_id).exists()


def test_moving_to_a_new_home_whose_documents_are_already_mirrored(wired, tmp_path_factory):
    files = {"docs/adr/0001-x.md": documents.adr(1, "Use decimals"), "docs/tdd/0001-x.md": documents.tdd(1, "Store")}
    wired.commit(files)
    assert "Imported from Backlog.md" in wired.ok("import", DATA / "backlog")
    assert "Totals match" in (wired.repo / ".docs/packages/task-1.md").read_text()
    wired.ok("sync")
    first = wired.ok("export")

    with Sandbox(tmp_path_factory.mktemp("other")) as other:
        other.commit(files)
        assert "run `throughline init`" in other.run("import", "-", stdin=first).stderr
        other.ok("init")
        other.ok("sync")
        other.ok("import", "-", stdin=first)

        assert '"type":"document"' in first
        assert other.ok("export") == first
        assert (other.repo / ".docs/packages/task-1.md").exists()
        other.ok("sync")
        for command in (["decision", "list"], ["package", "list"], ["search", "decimals"]):
            assert other.json(*command) == wired.json(*command)


def test_a_slow_reader_of_the_export_holds_up_no_writer(wired, tmp_path):
    wired.ok("import", trackers.beads(tmp_path, 200))

    with subprocess.Popen([COMMAND, "export"], cwd=wired.repo, env=wired.env, stdout=subprocess.PIPE) as export:
        export.stdout.read(1000)
        wired.ok("add", "Latecomer")
        rest = export.stdout.read()

    assert b"PKG-201" not in rest
    assert json.loads(rest.splitlines()[-1])["end"] > 200


def test_rest_takes_the_files_themselves_and_no_path(wired, tmp_path):
    wired.serve()
    human, source = wired.client("human"), trackers.jucelinux(tmp_path, 2)
    body = {"binary_files": {"state.db": base64.b64encode(source.read_bytes()).decode()}}

    assert human.send("POST", "/api/imports/", {"path": str(source)})[0] == 400
    assert human.send("POST", "/api/imports/", {"files": {str(source): ""}})[0] == 400
    assert wired.client("agent").send("POST", "/api/imports/", body)[0] == 403
    assert human.send("POST", "/api/imports/", body)[1]["records"]["package"]["added"] == 2
    wait_for((wired.repo / ".docs/packages/2.md").exists)
