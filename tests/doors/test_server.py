import contextlib
import http.client
import itertools
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil

from tests.support.sandbox import Http, text_of, wait_for
from throughline_site import __version__


def test_serve_greets_with_a_link_that_works_once(box):
    box.serve()
    link = wait_for(lambda: re.search(r"http\S+/login/\S+", text_of(box.root / "serve.log")))[0]
    browser = Http(box.port)

    assert browser.send("GET", urlsplit(link).path)[0] == 302
    cookie = re.search(r"throughline_session=\w+", browser.response.getheader("Set-Cookie"))[0]
    for path in ("/admin/", "/api/", "/api/schema/", "/static/admin/css/base.css", "/static/throughline/api.js"):
        assert (path, browser.send("GET", path, Cookie=cookie)[0]) == (path, 200)
    assert browser.send("GET", urlsplit(link).path)[0] == 403
    assert [line.split()[0] for line in text_of(box.root / "serve.log").splitlines()] == ["Throughline", "Log", "Next:"]
    assert box.data.stat().st_mode & 0o077 == 0


def test_a_server_loads_postgresqls_driver_only_for_a_team(box):
    box.serve()
    assert box.browser().send("GET", "/api/")[0] == 200

    libraries = " ".join(one.path for one in psutil.Process(box.server.pid).memory_maps())
    assert ("psycopg" in libraries) == ("THROUGHLINE_DATABASE_URL" in box.env)


def test_a_port_in_use_gets_one_sentence(box):
    with socket.create_server(("127.0.0.1", box.port)):
        done = box.run("serve")

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"port {box.port} (address already in use)" in done.stderr


def test_a_second_server_gets_one_sentence_and_stop_ends_the_first(box):
    box.serve()

    done = box.run("serve", THROUGHLINE_PORT="1")
    assert (done.returncode, done.stderr.count("\n"), "already running" in done.stderr) == (2, 1, True)

    with socket.create_connection(("127.0.0.1", box.port)):  # a client that never says anything
        assert "Stopped" in box.ok("stop", THROUGHLINE_PORT="1")
    assert box.server.wait() == 0
    assert "No server" in box.ok("stop")


def test_restart_keeps_the_options_and_logs_no_login_link(wired):
    wired.serve("--trust-actor-header")

    wired.ok("restart", cwd=wired.root)

    assert wired.pid() != wired.server.pid
    assert Http(wired.port, X_Throughline_Actor="agent").rpc("tools/list")["tools"]
    assert "/login/" not in (wired.data / "logs/server.log").read_text()


def test_serve_replaces_an_older_server(box):
    box.serve()
    older, record = box.server, box.data / "server.json"
    record.write_text(record.read_text().replace(__version__, "0.0.1"))

    box.serve()

    assert older.wait() == 0


def test_a_command_replaces_the_server_before_it_migrates(wired):
    wired.serve()
    wired.query("DROP TABLE django_session")
    wired.query("DELETE FROM django_migrations WHERE app = 'sessions'")

    wired.ok("add", "After the upgrade")

    assert wired.server.wait() == 0
    assert wired.is_healthy()


def test_a_database_from_a_newer_version_is_refused(wired):
    wired.query("INSERT INTO django_migrations (app, name, applied) VALUES ('core', '9999_later', '2030-01-01')")

    assert "newer Throughline" in wired.run("context").stderr


def test_first_commands_may_race_to_make_the_database(box):
    with ThreadPoolExecutor(4) as pool:
        links = list(pool.map(lambda _: box.ok("login"), range(4)))

    assert len(set(links)) == 4


def test_no_acknowledged_write_is_lost_to_a_kill_and_the_files_catch_up(wired):
    wired.ok("add", "Logged")
    wired.serve()
    token, acknowledged = wired.ok("token"), []

    def write(name):
        client = Http(wired.port, token)
        with contextlib.suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
            for number in itertools.count():
                acknowledged.append(client.call("append_log", package_id="PKG-1", entry=f"{name}-{number}")["entry"])

    with ThreadPoolExecutor(3) as pool:
        pool.map(write, "abc")
        wait_for(lambda: len(acknowledged) > 60)
        wired.kill()
    wired.serve()

    stored = [row["entry"] for row in wired.json("log", "show", "PKG-1", "--limit", 1000)["results"]]
    assert set(acknowledged) <= set(stored)
    wait_for(lambda: stored[-1] in text_of(wired.repo / ".docs/packages/pkg-1.md"))


def test_the_server_renders_what_a_command_wrote(wired):
    wired.serve()

    wired.ok("add", "From a terminal")

    assert wait_for(lambda: "From a terminal" in text_of(wired.repo / ".docs/state.md"))


def test_a_start_that_cannot_succeed_leaves_the_running_server_alone(wired):
    wired.ok("restart")
    running = wired.pid()

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert wired.run("restart", THROUGHLINE_PORT=str(taken.getsockname()[1])).returncode == 2
    assert wired.run("serve", "--trust-actor-header", cwd=wired.root).returncode == 2

    assert (wired.pid(), wired.is_healthy()) == (running, True)
