import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest
from django.db import OperationalError, connections
from django.test import Client
from django.test.utils import CaptureQueriesContext

from decisions_app.models import Document, Requirement
from decisions_app.services.decisions import propose_decision, ratify_decision
from packages_app.models import Package
from packages_app.services.discoveries import record_discovery
from sessions_app.indexer import Indexer
from sessions_app.sample_transcripts import Claude
from tests.support.sandbox import Http, text_of, wait_for
from throughline_site.core import credentials, journal
from throughline_site.core.callers import Role

pytestmark = pytest.mark.django_db(databases="__all__")


def signed_in(role, **options):
    client = Client(**options)
    client.get(credentials.issue_login_path(role))
    return client


@pytest.fixture
def claude(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    return lambda: Claude(tmp_path, at=time.time() - 30)


def test_nothing_is_visible_or_possible_without_a_link(client, make_package):
    package = make_package(title="Quince")
    paths = [
        "/",
        "/search/hits/?q=quince",
        "/usage/",
        "/sessions/a/report.md",
        f"/p/{package.project_id}/board/",
        "/nowhere/",
    ]

    answers = [*map(client.get, paths), client.post(f"/p/{package.project_id}/do/commit_package/", {"id": package.key})]

    assert {(answer.status_code, "Quince" in answer.text) for answer in answers} == {(403, False)}
    assert client.get("/manifest.json").json()["display"] == "standalone"


@pytest.mark.parametrize(
    ("role", "address"), [(Role.HUMAN, "127.0.0.1"), (Role.HUMAN, "192.0.2.7"), (Role.OWNER, "192.0.2.7")]
)
def test_a_phone_or_any_browser_in_the_clear_is_a_human_and_no_more(make_package, role, address, settings):
    settings.SECURE_SSL_REDIRECT = False  # a team has no page in the clear
    phone, package = signed_in(role, REMOTE_ADDR=address, HTTP_X_FORWARDED_PROTO="https"), make_package()

    phone.post(f"/p/{package.project_id}/do/commit_package/", {"id": package.key})

    assert Package.objects.get().status == "ready"
    for answer in (phone.get(path, follow=True) for path in ("/admin/", "/devices/")):
        assert (answer.status_code, "Only the owner's browser can open this page" in answer.text) == (403, True)
    assert [phone.post(path, {"id": 1}).status_code for path in ("/devices/pair/", "/do/revoke_device/")] == [403, 403]
    assert phone.post(f"/p/{package.project_id}/do/create_token/").status_code == 404


def test_a_form_needs_its_csrf_token_and_works_without_script(project):
    browser = signed_in(Role.OWNER, enforce_csrf_checks=True)
    page = browser.get(f"/p/{project.pk}/new-package/")
    form = {"title": "What I typed", "depends_on": "ghost", "then_open": "1"}
    assert browser.post(f"/p/{project.pk}/do/add_package/", form).status_code == 403
    form["csrfmiddlewaretoken"] = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]

    refused = browser.post(f"/p/{project.pk}/do/add_package/", form)
    made = browser.post(f"/p/{project.pk}/do/add_package/", form | {"depends_on": ""})

    assert (refused.status_code, "What I typed</textarea>" in refused.text) == (404, True)
    assert made.url == f"/p/{project.pk}/packages/PKG-1/"
    assert "unsafe" not in page["Content-Security-Policy"]


@pytest.mark.parametrize(
    "query", ["cursor=x", "cursor=1.2.3", "status=%00&priority=9&label=%27", "log=x&history=-1", "days=x&q=%22"]
)
def test_an_odd_address_is_never_a_server_error(make_package, query):
    browser, here = signed_in(Role.OWNER), f"/p/{make_package().project_id}"
    paths = [
        f"{here}/{path}/"
        for path in ("board", "graph", "packages/p1", "packages/ghost", "decisions", "decisions/9", "discoveries")
    ]

    paths += [
        f"{here}/{path}/" for path in ("requirements", "requirements/a/%00", "documents", "documents/9", "drafts")
    ]
    paths += [f"{here}/{path}/" for path in ("builds", "builds/ghost", "builds/%00", "new-build")]

    for path in [*paths, "/history/", "/usage/", "/search/", "/sessions/ghost/", "/p/99999999999999999999/board/"]:
        assert (path, browser.get(f"{path}?{query}").status_code in (200, 400, 404, 409)) == (path, True)


def test_the_pinned_session_opens_first(claude, monkeypatch):
    pinned, _active = claude().reply().age(), claude().reply()
    Indexer().index_all()
    monkeypatch.setenv("CLAUDE_SESSION_FILE", str(pinned.path))

    assert signed_in(Role.OWNER).get("/sessions/").url == f"/sessions/{pinned.id}/"


def test_the_number_of_queries_does_not_grow_with_the_data(human, make_package, claude):
    def add_data():
        for status in ("draft", "ready", "in-progress", "done"):
            package = make_package(
                status, labels=["a"], depends_on=["p1"] * (status == "draft" and Package.objects.exists())
            )
            record_discovery(human, "blocker", "T", "B", package.key)
            propose_decision(human, "T", "C", "D")
            Requirement.add(human, key=package.key, title="T", status="live")
            Document.add(human, path=package.key, kind="tdd", record=package.key, designed={package.key: "", "p1": ""})
        session = claude().edit("/a.py").run("make").run("make").run("make")
        Indexer().index_all()
        return session.id

    def queries(path):
        with (
            CaptureQueriesContext(connections["default"]) as bus,
            CaptureQueriesContext(connections["sessions"]) as index,
        ):
            assert browser.get(path).status_code == 200
        return len(bus) + len(index)

    browser, here, session = signed_in(Role.OWNER), f"/p/{human.project_id}", [add_data(), add_data()][0]
    paths = ["/", f"/sessions/{session}/", "/history/", "/usage/", "/search/?q=t"]
    paths += [
        f"{here}/{path}/"
        for path in ("board", "graph", "packages/p1", "decisions", "decisions/1", "discoveries", "sections")
    ]
    paths += [f"{here}/{path}/" for path in ("requirements", "requirements/p1", "documents", "documents/1")]
    few = {path: min(queries(path), queries(path)) for path in paths}
    for _ in range(4):
        add_data()

    assert [path for path in paths if min(queries(path), queries(path)) > few[path]] == []


def test_lan_prints_a_code_that_pairs_once_and_https_through_a_proxy_is_recognised(alone):
    alone.serve("--lan")
    link = wait_for(lambda: re.search(r"Pair a phone.*(http://(\S+?)/login/\S+)", text_of(alone.root / "serve.log")))

    phone = alone.browser(link[1], Host=link[2])

    assert "█" in text_of(alone.root / "serve.log")
    assert [phone.send("GET", path)[0] for path in ("/", "/devices/")] == [200, 403]
    assert Http(alone.port).send("GET", link[1][link[1].index("/login") :])[0] == 403
    owner = alone.browser(X_Forwarded_Proto="https", X_Forwarded_For="192.0.2.7")
    assert all("Secure" in cookie for cookie in owner.response.headers.get_all("Set-Cookie"))
    assert [owner.send("GET", "/admin/", X_Forwarded_Proto=scheme)[0] for scheme in ("https", "http")] == [200, 302]
    token = re.search(r"throughline_csrf=(\w+)", owner.headers["Cookie"])[1]
    code = owner.send("POST", "/devices/pair/", X_CSRFToken=token, Origin=f"https://127.0.0.1:{alone.port}")[1]
    assert ('class="qr"' in code, f'data-copy="https://127.0.0.1:{alone.port}/login/' in code) == (True, True)


def test_pairing_behind_a_proxy_needs_an_address_that_the_server_answers_to(wired):
    assert "ALLOWED_HOSTS=desk.example" in wired.run("pair", "--url", "https://desk.example").stderr
    wired.ok("restart", THROUGHLINE_ALLOWED_HOSTS="desk.example")

    for url in ("desk.example", "ftp://desk.example", "https://desk.example/bus", "https://a b"):
        assert "a scheme and a host" in wired.run("pair", "--url", url).stderr
    assert "ALLOWED_HOSTS=other.example" in wired.run("pair", "--url", "https://other.example").stderr
    link = wired.json("pair", "--url", "https://desk.example/")["url"]

    assert link.startswith("https://desk.example/login/")


def test_set_up_counts_a_phone_however_it_was_paired():
    assert "1 paired" in signed_in(Role.HUMAN).get("/setup/").text


def test_only_what_can_be_edited_has_a_form(human, make_package):
    browser, here = signed_in(Role.OWNER), f"/p/{make_package('ready').project_id}"
    ratify_decision(human, propose_decision(human, "T", "C", "D").id)

    for answer in (browser.get(f"{here}/{path}/edit/") for path in ("packages/p1", "decisions/1")):
        assert (answer.status_code, "to be edited" in answer.text) == (409, True)


def test_a_conflict_over_a_missing_section_is_a_refusal(project):
    form = {"section": "ghost", "content": "Text", "was_content": "0", "expected_version": 2}

    answer = signed_in(Role.OWNER).post(f"/p/{project.pk}/do/patch_state/", form, HTTP_HX_REQUEST="true")

    assert (answer.status_code, "no section ghost" in answer.text) == (422, True)


def test_a_notice_holds_no_text_of_anyones_and_is_never_repeated(wired):
    heard = []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        assert wired.ok("notices") == "Notices are off."
        assert wired.run("notices", "nonsense").returncode == 2
        wired.ok("notices", f"json://127.0.0.1:{service.server_port}")
        wired.ok("discovery", "record", "blocker", "Quince", "Medlar")
        wired.serve()
        wait_for(lambda: len(heard) == 2)
        wired.ok("restart")
        wired.ok("decision", "propose", "Quince", "C", "D")
        wait_for(lambda: len(heard) == 3)
        service.shutdown()

    assert heard == ["Notices are on.", "A blocker was recorded in my répo", "A decision was proposed in my répo"]


def test_a_form_is_told_that_the_database_failed(make_package):
    package, client = make_package(), signed_in(Role.OWNER)

    with mock.patch.object(journal, "record", side_effect=OperationalError("database or disk is full")):
        answer = client.post(f"/p/{package.project_id}/do/commit_package/", {"id": "p1"}, HTTP_HX_REQUEST="true")

    package.refresh_from_db()
    assert (answer.status_code, "disk is full" in answer.text, package.status) == (422, True, "draft")
