import shutil
import sqlite3
import threading
from contextlib import closing

import psycopg
import pytest

from sessions_app.sample_transcripts import Claude
from tests.support.sandbox import Http, Sandbox, wait_for
from tests.support.services import shared_team


def another_home(box, name, **addresses):
    empty = dict.fromkeys(("THROUGHLINE_DATABASE_URL", "THROUGHLINE_REDIS_URL"), "")
    box.env |= empty | addresses | {"THROUGHLINE_HOME": str(box.root / name)}
    box.data = box.root / name


def titles(box):
    return [row["title"] for row in box.json("package", "list", "--limit", "1000")["results"]]


def test_a_backup_moves_a_running_home_to_a_team_and_back(tmp_path):
    with Sandbox(tmp_path, team={}) as box:
        box.ok("init")
        box.serve()
        token = box.ok("token", "--role", "human")
        human = Http(box.port, token)
        human.call("create_package", id="a", title="Count the quinces", paths_glob=["cart/**"])
        human.call("propose_decision", title="Cents", context="C", decision="D")
        box.ok("log", "add", "a", "Found a medlar")
        transcript = Claude(box.home / ".claude", cwd=box.repo).prompt()
        exported = box.ok("export")
        box.ok("backup", tmp_path / "embedded")
        box.kill()

        for name, source, addresses in (("team", "embedded", shared_team().new_environment()), ("back", "team", {})):
            another_home(box, f"{name}-home", **addresses)
            shutil.rmtree(box.repo / ".docs")
            assert box.json("restore", tmp_path / source) == {"projects": [box.repo.name], "replaced": None}

            assert box.ok("export").splitlines()[1:] == exported.splitlines()[1:]
            assert "quinces" in box.hook() + (box.repo / ".docs/state.md").read_text()
            assert [hit["kind"] for hit in box.json("search", "medlar")["results"]] == ["log"]
            sessions = box.json("sessions", "list")["sessions"]
            assert [(one["id"], one["project"]) for one in sessions] == [(transcript.id, box.repo.name)]
            box.ok("backup", tmp_path / name)
            box.serve()
            assert Http(box.port, token).call("propose_decision", title="T", context="C", decision="D")["id"] == 2
            with box.relay() as relay:
                assert relay.call("record_discovery", kind="risk", title="T", body="B")["id"] == 1
            box.kill()
        assert (tmp_path / "team").stat().st_mode & 0o077 == 0


def test_a_backup_taken_under_writes_is_of_one_moment(wired):
    wired.serve()
    human, stop = wired.client("human"), threading.Event()

    def write():
        for number in range(900):
            if not stop.is_set():
                human.call("create_package", id=f"p{number}", title="T")

    human.call("create_package", id="first", title="T")
    (writer := threading.Thread(target=write)).start()
    wired.ok("backup", wired.root / "backup")
    stop.set()
    writer.join()

    with closing(sqlite3.connect(wired.root / "backup")) as copy:
        packages = set(copy.execute("SELECT key FROM packages_app_package"))
        assert packages == set(copy.execute("SELECT subject FROM core_journalentry WHERE kind = 'package'"))
        assert ("first",) in packages


def test_a_restore_keeps_what_it_replaces_and_starts_the_server_again(wired):
    wired.ok("add", "Before")
    wired.ok("backup", wired.root / "backup")
    wired.ok("add", "After")
    wired.serve()

    kept = wired.json("restore", wired.root / "backup")["replaced"]

    assert (titles(wired), wired.is_healthy()) == (["Before"], True)
    wired.ok("restore", kept)
    assert titles(wired) == ["Before", "After"]


def test_a_damaged_database_is_kept_and_replaced(tmp_path):
    box = Sandbox(tmp_path, team={})
    box.ok("init")
    box.ok("add", "Saved")
    box.ok("backup", tmp_path / "backup")
    for file in box.data.glob("throughline.sqlite3*"):
        file.write_bytes(b"damaged" * 1000)

    kept = box.json("restore", tmp_path / "backup")["replaced"]

    assert titles(box) == ["Saved"]
    assert (tmp_path / kept).read_bytes().startswith(b"damaged")


def test_a_file_that_is_not_a_whole_backup_of_this_version_changes_nothing(wired):
    wired.ok("add", "Kept")
    wired.ok("backup", backup := wired.root / "backup")
    (cut := wired.root / "cut").write_bytes(backup.read_bytes()[:100_000])
    (text := wired.root / "text").write_text("Not a database")
    with closing(sqlite3.connect(backup)) as copy, copy:
        copy.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('core', '0099_later', '2030-01-01')")

    for file, cause in ((cut, "not a whole file"), (text, "not a whole file"), (backup, "newer Throughline")):
        done = wired.run("restore", file)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert "exists" in wired.run("backup", text).stderr
    assert (titles(wired), text.read_text()) == (["Kept"], "Not a database")


def test_a_migration_is_preceded_by_a_backup_that_restores(wired):
    wired.ok("add", "Count the quinces")
    wired.query("DROP TABLE django_session")
    wired.query("DELETE FROM django_migrations WHERE app = 'sessions'")

    wired.ok("add", "Later")

    (backup,) = (wired.data / "backups").iterdir()
    assert backup.name.startswith("before-migration")
    wired.ok("restore", backup)
    assert titles(wired) == ["Count the quinces"]


def sandbox_in(folder, team):
    folder.mkdir()
    return Sandbox(folder, team)


@pytest.mark.parametrize("known", ["maker", "restorer"])
def test_a_restore_on_one_machine_of_a_team_leaves_another_its_checkouts(tmp_path, known):
    addresses = shared_team().new_environment()
    with sandbox_in(tmp_path / "worker", addresses) as worker, sandbox_in(tmp_path / "web", addresses) as web:
        worker.ok("init")
        worker.ok("add", "Kept")
        seen = worker if known == "maker" else web
        seen.serve()
        wait_for(lambda: seen.json("workers", "list")["results"])
        seen.kill()
        with psycopg.connect(addresses["THROUGHLINE_DATABASE_URL"]) as database:
            database.execute("UPDATE core_machine SET seen_at = seen_at - interval '1 hour'")
        worker.ok("backup", tmp_path / "backup")

        web.ok("restore", tmp_path / "backup")

        assert titles(worker) == ["Kept"]


def test_a_folder_that_has_joined_a_server_neither_stops_a_restore_nor_enters_a_backup(tmp_path):
    with sandbox_in(tmp_path / "server", {}) as server, sandbox_in(tmp_path / "laptop", {}) as laptop:
        server.ok("init")
        server.ok("add", "Theirs")
        server.serve()
        joining = ("join", f"http://127.0.0.1:{server.port}", server.ok("token"))
        laptop.ok("init")
        laptop.ok("add", "Mine")
        laptop.ok("backup", tmp_path / "before")
        laptop.ok("init", "--undo")
        laptop.ok(*joining)

        laptop.ok("restore", tmp_path / "before")

        assert (titles(laptop), laptop.is_healthy()) == (["Theirs"], True)
        assert "Mine" not in (laptop.repo / ".docs/state.md").read_text()
        laptop.ok("backup", tmp_path / "after")
        laptop.kill()
        another_home(laptop, "new-home")
        laptop.ok("restore", tmp_path / "after")
        laptop.ok(*joining)


def test_a_restore_that_fails_starts_the_server_again(wired):
    wired.ok("backup", wired.root / "backup")
    wired.ok("add", "Kept")
    wired.serve()
    shutil.rmtree(wired.data / "backups", ignore_errors=True)
    (wired.data / "backups").write_text("in the way")

    assert wired.run("restore", wired.root / "backup").returncode
    assert (titles(wired), wired.is_healthy()) == (["Kept"], True)
