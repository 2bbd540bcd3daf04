"""A team's own settings, on real services. A proxy is played by its headers."""

import re
import subprocess
import sys
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.sandbox import Http, Sandbox
from tests.support.services import shared_team
from throughline_site.core import config
from throughline_site.core.credentials import server_address
from throughline_site.core.refusals import Invalid
from throughline_site.core.running import RunningServer
from throughline_site.doors import guard

PROXY = {"Host": "team.example", "X_Forwarded_For": "192.0.2.7"}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("https").resolve(), shared_team().new_environment()) as box:
        box.env["THROUGHLINE_ALLOWED_HOSTS"] = "team.example"
        box.ok("init")
        box.serve()
        yield box


def test_the_deployment_check_is_clean_with_nothing_silenced(box):
    command = [sys.executable, Path(__file__).parents[2] / "manage.py", "check", "--deploy", "--fail-level", "DEBUG"]

    done = subprocess.run(command, env=box.env, capture_output=True, text=True)

    assert done.stdout + done.stderr == "System check identified no issues (0 silenced).\n"


def test_plain_http_from_elsewhere_is_for_programs_only(box):
    far = box.client("agent", X_Forwarded_Proto="http", **PROXY)

    assert [far.send("GET", path)[0] for path in ("/health", "/ready", "/api/packages/")] == [200] * 3
    assert "markdown" in far.call("get_context")
    for path in ("/", "/sign-in/", "/api/", "/admin/"):
        assert (far.send("GET", path)[0], far.response.getheader("Location")) == (301, f"https://team.example{path}")


@pytest.mark.parametrize(
    ("headers", "is_secure"),
    [({}, False), ({"Host": "localhost"}, False), (PROXY | {"X_Forwarded_Proto": "https"}, True)],
)
def test_cookies_are_secure_except_on_this_machine(box, headers, is_secure):
    browser = box.browser(**headers)

    assert {"Secure" in cookie for cookie in browser.response.headers.get_all("Set-Cookie")} == {is_secure}
    assert browser.send("GET", "/admin/")[0] == 200
    assert bool(browser.response.getheader("Strict-Transport-Security")) == is_secure


def test_a_person_joins_by_command_and_is_throttled_across_web_processes(box, tmp_path):
    link, password = box.ok("invite", "ada"), "a long enough phrase"
    team = {name: value for name, value in box.env.items() if name.endswith("_URL")}

    def post(port, path, **form):
        browser = Http(port, Content_Type="application/x-www-form-urlencoded", Origin=f"http://127.0.0.1:{port}")
        browser.send("GET", path)
        cookie = re.search(r"throughline_csrf=(\w+)", browser.response.getheader("Set-Cookie"))
        return browser.send("POST", path, urlencode(form).encode(), Cookie=cookie[0], X_CSRFToken=cookie[1])[0]

    assert post(box.port, link.removeprefix(f"http://127.0.0.1:{box.port}"), new=password, again=password) == 302
    with Sandbox(tmp_path, team) as other:
        other.serve()
        ports = [box.port, other.port] * 3
        assert [post(port, "/sign-in/", name="ada", password="wrong") for port in ports] == [403] * 5 + [429]
    laptop = Http(box.port, box.ok("token", "--person", "ada", "--expires", "30d"))
    assert re.search(r"agent +ada +agent +20\d\d-", box.ok("tokens", "list"))
    assert laptop.send("GET", "/api/packages/")[0] == 200
    box.ok("members", "remove", "ada")
    assert laptop.send("GET", "/api/packages/")[0] == 401


@pytest.mark.parametrize(
    ("peer", "headers", "is_exposed"),
    [
        ("192.0.2.1", {"host": "127.0.0.1:8765"}, False),
        ("::ffff:192.0.2.1", {"host": "localhost"}, False),
        ("192.0.2.1", {"host": "team.example", "x-forwarded-proto": "https"}, False),
        ("192.0.2.1", {"host": "team.example"}, True),
        ("192.0.2.1", {"host": "localhost", "x-forwarded-proto": "http"}, True),
        ("192.0.2.2", {"host": "localhost"}, True),
        ("192.0.2.2", {"host": "team.example", "x-forwarded-proto": "https"}, True),
    ],
)
def test_only_a_trusted_address_speaks_for_this_machine(settings, peer, headers, is_exposed):
    settings.TRUSTED_PROXIES = [ip_network("192.0.2.1")]

    assert guard.is_exposed({"client": (peer, 0)}, headers) == is_exposed


@pytest.mark.parametrize(
    ("public", "start"), [("", "http://127.0.0.1:8765"), ("HTTPS://Team.example/", "https://team.example")]
)
def test_a_link_names_an_address_that_a_browser_can_open(monkeypatch, public, start):
    monkeypatch.setenv("THROUGHLINE_HOST", "0.0.0.0")
    monkeypatch.setenv("THROUGHLINE_PUBLIC_URL", public)

    assert (server_address(), "team.example" in config.allowed_hosts()) == (start, bool(public))


@pytest.mark.parametrize(
    ("its", "start"),
    [({}, "http://127.0.0.1:9"), ({"THROUGHLINE_PUBLIC_URL": "https://Team.example/"}, "https://team.example")],
)
def test_a_link_names_the_running_servers_address_though_this_shell_lacks_it(monkeypatch, its, start):
    server = RunningServer(1, "0.0.0.0", 9, "", False, [], "", its)
    monkeypatch.setattr("throughline_site.core.credentials.announced_server", lambda: server)

    assert server_address() == start


@pytest.mark.parametrize("name", ["THROUGHLINE_PUBLIC_URL", "THROUGHLINE_TRUSTED_PROXIES"])
@pytest.mark.parametrize("value", ["team.example", "http://team.example", "https://team.example/bus"])
def test_a_bad_address_is_refused(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(Invalid, match=name):
        config.check()


def test_a_person_and_their_token_survive_a_backup(box, tmp_path):
    box.ok("members", "add", "bo")
    token = box.ok("token", "--person", "bo")
    box.ok("backup", file := tmp_path / "state.sqlite3")

    with Sandbox(tmp_path, shared_team().new_environment()) as other:
        other.ok("restore", file)
        other.serve()
        assert Http(other.port, token).send("GET", "/api/packages/")[0] == 200
