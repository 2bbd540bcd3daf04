"""Generated from the registry and the URLs, so an operation or a page that is added later is tried too.

Every text of the other project, and of a folder that is in no project, holds one word that must never be seen.
"""

import asyncio
import json
import re
import time
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from channels.testing import WebsocketCommunicator
from django.test import Client
from django.urls import get_resolver, resolve

from decisions_app.models import Document, Requirement
from decisions_app.services.decisions import propose_decision, ratify_decision
from gates_app.models import Run
from packages_app.services import discoveries, lifecycle, log, planning, sections
from sessions_app.indexer import Indexer
from sessions_app.sample_transcripts import Claude
from tests.support.people import member, owners_browser
from tests.support.sandbox import CRITERIA
from throughline_site.core import people
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Checkout, Device, Invitation, JournalEntry, Membership, Project, Token
from throughline_site.core.operations import all_operations
from throughline_site.core.services import create_token
from throughline_site.doors.dashboard import live
from throughline_site.doors.dashboard.changes import CLOCK, follower
from throughline_site.doors.http import guarded_sockets
from throughline_site.doors.mcp import calls, catalogue, endpoint
from throughline_site.workspace.attention import attention
from throughline_site.workspace.models import Dismissal, Work
from throughline_site.workspace.moving import archive
from throughline_site.workspace.thread import work

pytestmark = pytest.mark.django_db(databases="__all__")

SECRET, ROLES = "zanzibar", ("agent", "human", "maintainer")
QUERY = "?q=common&days=7&since=7d&status=all"
OPEN_TO_ALL = ("/manifest.json", "/ready", "/sign-in/")


def fill(word, key, root, *, records):
    text, folder = f"common {word}", root / word
    owner = Caller(Project.objects.create(name=word).pk, Role.OWNER, word, "test")
    Checkout.objects.create(project_id=owner.project_id, identity=folder, path=folder, wired=False)  # so nothing runs
    planning.create_package(owner, key, text, goal=text, acceptance_criteria=CRITERIA)
    lifecycle.commit_package(owner, key)
    lifecycle.set_package_status(owner, key, "in-progress")
    log.append_log(owner, key, text)
    sections.patch_state(owner, key, text)
    for _ in range(records):
        decision = propose_decision(owner, text, text, text, revisit_on="2020-01-01")
        discoveries.record_discovery(owner, "blocker", text, text, key)
        Document.add(owner, path=f"{word}{decision.id}.md", kind="tdd", record=key)
        create_token(owner, name=text)
    ratify_decision(owner, 1)
    Requirement.add(owner, key=key, title=text, status="live")
    Run.objects.create(project_id=owner.project_id, key=key, state="halted", halt_cause="transient", halt_detail=text)
    people.add_member(owner, f"{word}-member")
    people.invite(owner, f"{word}-guest")
    session = transcript(root, folder, text)
    return SimpleNamespace(owner=owner, pk=owner.project_id, key=key, number=records, session=session, word=word)


def transcript(root, folder, title):
    """All edit one file, so each gets a warning about the others."""
    return Claude(root, cwd=folder, at=time.time() - 30).title(title).prompt().edit("/shared.py").reply().id


@pytest.fixture
def world(tmp_path, monkeypatch):
    for name in ("HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    theirs, ours = fill(SECRET, "k2", tmp_path, records=2), fill("shop", "k1", tmp_path, records=1)
    loose = transcript(tmp_path, tmp_path / f"{SECRET}-loose", f"common {SECRET}")
    Indexer().index_all()
    return SimpleNamespace(ours=ours, theirs=theirs, loose=loose)


def arguments_for(operation, side):
    named = {"digest": "0" * 64, "key": "0" * 16, "query": "common", "person": "shop-member"}
    named |= {"id": side.session} if "session" in operation.name else {}

    def value(name, field):
        if "enum" in field:
            return field["enum"][0]
        if field.get("type") == "array":
            return [value(name, field["items"])]
        if field.get("type") == "object":
            return {one: value(one, field["properties"][one]) for one in field.get("required", ())}
        return side.number if field.get("type") == "integer" else named.get(name, side.key)

    wanted = {*operation.schema.get("required", ()), *({"id", "ids"} & operation.schema["properties"].keys())}
    return {name: value(name, operation.schema["properties"][name]) for name in wanted}


def by_rest(world, token, _browser, operation, arguments):
    if not operation.route:
        return None
    method, template = operation.route.split()
    client, path = Client(HTTP_AUTHORIZATION=f"Bearer {token}"), f"/api/{template.format(**arguments)}/"
    answer = (
        client.get(path, arguments)
        if method == "GET"
        else client.generic(method, path, json.dumps(arguments), "application/json")
    )
    return answer.status_code, answer.text


def mcp(token, method, **params):
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json", "accept": "application/json"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    client, answer = endpoint._admit_and_answer({"method": "POST", "client": ("127.0.0.1", 0)}, headers, body)
    return answer if isinstance(answer, dict) else {"result": calls.call_tool(client, answer.name, answer.arguments)}


def by_mcp(world, token, _browser, operation, arguments):
    result = mcp(token, "tools/call", name=operation.name, arguments=arguments)["result"]
    text = result["content"][0]["text"]
    return (403 if text.startswith(("forbidden", "not_found: There is no tool")) else 200), text


def by_form(world, _token, browser, operation, arguments):
    prefix = "" if operation.machine_wide else f"/p/{world.ours.pk}"
    answer = browser.post(f"{prefix}/do/{operation.name}/", arguments)
    assert operation.form or answer.status_code == 404
    return (answer.status_code, answer.text) if operation.form else None


def state_of(side):
    rows = [list(model.objects.filter(project=side.pk).values()) for model in (Token, Membership, Invitation)]
    return b"".join(archive.lines(side.pk)), rows, list(Dismissal.objects.all())


@pytest.mark.parametrize("door", [by_rest, by_mcp, by_form])
@pytest.mark.parametrize("role", ROLES)
def test_every_operation_keeps_to_the_role_and_the_project(world, role, door):
    browser = member(world.ours.owner, "ada", role)
    token = create_token(world.ours.owner, "agent" if role == "agent" else "human", person="ada").token
    held = Role.HUMAN if role == "maintainer" and door is not by_form else Role(role)
    before, allowed = state_of(world.theirs), set()

    for operation in all_operations().values():
        for side in (world.theirs, world.ours):
            changes = JournalEntry.objects.count()
            if answer := door(world, token, browser, operation, arguments_for(operation, side)):
                status, text = answer
                assert (operation.name, status < 500, SECRET in text.lower()) == (operation.name, True, False)
                if not held.covers(operation.by):
                    assert (operation.name, status, JournalEntry.objects.count()) == (operation.name, 403, changes)
                allowed |= {operation.name} if status < 400 else set()

    assert state_of(world.theirs) == before
    assert not Device.objects.exclude(revoked_at=None).exists()
    assert {"append_log", "resolve_discovery"} <= allowed
    assert ("ratify_decision" in allowed or "reaffirm_decision" in allowed) == (role != "agent")
    assert ("remove_member" in allowed) == (held is Role.MAINTAINER)


def test_no_form_reaches_a_project_of_which_one_is_no_member(world):
    browser, before = member(world.ours.owner, "ada", "maintainer"), state_of(world.theirs)

    for name, operation in all_operations().items():
        answer = browser.post(f"/p/{world.theirs.pk}/do/{name}/", arguments_for(operation, world.theirs))
        assert (name, answer.status_code, SECRET in answer.text) == (name, 404, False)
    for key in attention((world.theirs.pk,)).dismissable - attention((world.ours.pk,)).dismissable:
        assert browser.post("/do/dismiss_warning/", {"key": key}).status_code == 404

    assert state_of(world.theirs) == before
    assert browser.post("/do/dismiss_warning/", {"key": attention((world.ours.pk,)).halts[0][0]}).status_code == 302


def test_a_role_in_one_project_gives_nothing_in_another(world):
    browser = member(world.ours.owner, "ada", "maintainer")
    people.add_member(world.theirs.owner, "ada", "agent")

    for name, operation in all_operations().items():
        if operation.form and operation.by is not Role.AGENT:
            answer = browser.post(f"/p/{world.theirs.pk}/do/{name}/", arguments_for(operation, world.theirs))
            assert (name, answer.status_code) == (name, 403)


def test_every_resource_keeps_to_the_project(world):
    token = create_token(world.ours.owner, "human", person="shop-member").token
    names = [*catalogue.RESOURCES, *(f"{kind}/{id}" for kind in catalogue.TEMPLATES for id in ("k2", 2))]

    text = json.dumps([mcp(token, "resources/read", uri=catalogue.SCHEME + name) for name in names])

    assert ("common shop" in text, SECRET in text) == (True, False)


def test_a_claim_that_names_another_projects_session_gets_nothing_of_it(world):
    for session in (world.theirs.session, world.ours.session):
        lifecycle.release_package(world.ours.owner, "k1")
        lifecycle.claim_next(world.ours.owner._replace(session=session))

    work.keep(world.ours.pk)

    assert list(Work.objects.values_list("title", flat=True)) == ["common shop"]


def routes(resolver=None, prefix="/"):
    for one in (resolver or get_resolver()).url_patterns:
        route = prefix + str(one.pattern)
        yield from routes(one, route) if hasattr(one, "url_patterns") else [route]


def addresses(world):
    """Each route, with the ids of either project, in either project."""
    found = set()
    for route in routes():
        route = re.sub(r"\(\?P<\w+>[^)]*\)", "core", route).replace(".*", "nowhere").replace("/?", "")
        for project, side in ((world.ours, world.ours), (world.ours, world.theirs), (world.theirs, world.theirs)):
            for session in (side.session, world.loose):
                path = route.replace("<number:project>", str(project.pk)).replace("<number:id>", str(side.number))
                path = re.sub(r"<.*?>", session if "sessions/" in route else side.key, path)
                found.add(path.replace("^", "").replace("$", ""))
    return sorted(found)


@pytest.mark.parametrize("role", ["agent", "maintainer", "of no project"])
def test_no_page_shows_a_member_anything_of_another_project(world, role):
    browser = member(world.ours.owner, "ada", role if role in ROLES else "human")
    if role not in ROLES:
        people.remove_member(world.ours.owner, "ada")
    shown = ""

    for path in addresses(world):
        answer = browser.get(path + QUERY, follow=True)
        assert (path, answer.status_code < 500, SECRET in answer.text.lower()) == (path, True, False)
        if path.startswith((f"/p/{world.theirs.pk}/", "/admin/", "/devices/", "/workers/", "/setup/")):
            assert (path, answer.status_code in (403, 404, 405)) == (path, True)
        shown += answer.text

    assert ("common shop" in shown) == (role in ROLES)
    assert browser.post("/devices/pair/").status_code == 403


def test_no_page_shows_anything_to_a_browser_that_has_not_signed_in(world, client):
    for path in addresses(world):
        answer = client.get(path + QUERY, follow=True)
        assert (path, answer.status_code in (401, 403, 404, 405)) == (path, path not in OPEN_TO_ALL)
        assert not re.search(f"{SECRET}|shop", answer.text)


def test_the_owner_sees_what_members_do_not(world):
    browser = owners_browser()

    for path in ("/", "/search/hits/", "/history/", "/usage/", f"/sessions/{world.ours.session}/report.md"):
        assert (path, SECRET in browser.get(path + QUERY).text) == (path, True)


def test_the_badge_counts_only_ones_own_projects(world):
    page = member(world.ours.owner, "ada").get("/").text

    assert int(re.search(r'class="count">(\d+)', page)[1]) == attention((world.ours.pk,)).count < attention(None).count


@pytest.fixture
def socket(monkeypatch):
    """Real sockets, whose queries run on the test's own connection. The follower polls nothing for them."""
    here = SimpleNamespace(submit=lambda call, *given: asyncio.ensure_future(sync_to_async(call)(*given)))
    monkeypatch.setattr(live, "_thread", here)
    monkeypatch.setattr(live, "CLOCK_SPREAD_SECONDS", 0)
    monkeypatch.setattr(live, "_renderer", SimpleNamespace(submit=lambda kind, render: here.submit(render)))
    monkeypatch.setattr("channels.db.close_old_connections", lambda: None)
    monkeypatch.setattr(follower, "page_opened", lambda page, _: follower.pages.add(page))
    monkeypatch.setattr(follower, "pages", set())
    live._attention_as_of.cache_clear()

    def open_socket(browser, path):
        headers = {"host": "localhost", "origin": "http://localhost"}
        headers["cookie"] = "; ".join(f"{name}={one.value}" for name, one in browser.cookies.items())
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        made = WebsocketCommunicator(guarded_sockets(), f"/live{path}{QUERY}", pairs)
        made.scope["client"] = ("127.0.0.1", 0)
        return made

    return open_socket


async def first_pushes(socket):
    """None if it is refused. The badge is every page's last region."""
    if not (await socket.connect(20))[0]:
        return None
    pushes = [await socket.receive_json_from(20)]
    while pushes[-1]["id"] != "badge":
        pushes.append(await socket.receive_json_from(20))
    return json.dumps(pushes)


def test_no_socket_shows_a_member_another_project_even_while_the_owner_has_the_page_open(world, socket):
    owner, ada = owners_browser(), member(world.ours.owner, "ada", "maintainer")
    paths = [path for path in addresses(world) if path.endswith("/") and hasattr(resolve(path).func, "live_regions")]

    async def heard(path):
        sockets = [socket(browser, path) for browser in (owner, ada, Client())]
        pushes = [await first_pushes(one) for one in sockets]
        for one in sockets:
            await one.disconnect()
        return pushes

    found = {path: async_to_sync(heard)(path) for path in paths}

    for path, (owners, adas, nobodys) in found.items():
        is_closed = path.startswith((f"/p/{world.theirs.pk}/", "/devices/", "/workers/", "/setup/"))
        assert (path, bool(owners), adas is None, nobodys) == (path, True, is_closed, None)
        assert (path, SECRET in (adas or "")) == (path, False)
    assert (SECRET in found["/"][0], "common shop" in found["/"][1]) == (True, True)


def test_two_members_of_one_role_share_no_render_of_their_own_things(world, socket):
    browsers = [
        member(side.owner, name) for side, name in ((world.theirs, "bo"), (world.ours, "cy"), (world.ours, "ada"))
    ]
    create_token(world.ours.owner, name=SECRET, person="cy")

    async def heard(path, *browsers):
        sockets = [socket(browser, path) for browser in browsers]
        await asyncio.gather(*(one.send_input({"type": "websocket.connect"}) for one in sockets))
        await asyncio.gather(*(one.receive_output(20) for one in sockets))
        pushes = [await one.receive_from(20) for one in sockets]
        await asyncio.gather(*(one.disconnect() for one in sockets))
        return [SECRET in one for one in pushes]

    assert async_to_sync(heard)("/", *browsers[:2]) == [True, False]
    assert async_to_sync(heard)(f"/p/{world.ours.pk}/people/", *browsers[1:]) == [True, False]


def test_a_removed_members_socket_gets_nothing_that_is_written_afterwards(world, socket):
    ada = member(world.ours.owner, "ada")

    def remove_and_write():
        people.remove_member(world.ours.owner, "ada")
        planning.create_package(world.ours.owner, "later", f"common {SECRET}")

    async def heard():
        await first_pushes(page := socket(ada, f"/p/{world.ours.pk}/board/"))
        await sync_to_async(remove_and_write)()
        await page.send_to("shown")
        await follower._tell({CLOCK}, time.monotonic())
        messages = [await page.receive_output(20) for _ in range(2)]
        await page.disconnect()
        return [one.get("text") or one["code"] for one in messages]

    assert async_to_sync(heard)() == ["{}", live.SHUT_OUT]
