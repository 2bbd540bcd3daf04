"""Every action, and what a push may and may not do, in real Chromium."""

import re
import time

import pytest
from playwright.sync_api import expect

from sessions_app.sample_transcripts import Claude
from tests.dashboard.keys import answer, press
from tests.support.sandbox import CRITERIA, Http


def test_a_package_from_draft_to_abandoned(site, size):
    page = site.open("/p/1/board/", size)
    status = page.locator(".heading")
    press(page, "Draft the first one")
    page.get_by_label("Title").fill("Charge tax")
    page.get_by_label("Depends on").fill("ghost")
    press(page, "Create draft")
    expect(page.get_by_role("alert")).to_contain_text("There is no package ghost")
    expect(page.get_by_label("Title")).to_have_value("Charge tax")
    page.get_by_label("Depends on").fill("")
    press(page, "Create draft")

    press(page, "Commit")
    expect(page.get_by_role("alert")).to_contain_text("needs more than 30")
    press(page, "Edit")
    page.get_by_label("Acceptance criteria").fill(f"- **{CRITERIA}**")
    press(page, "Save")
    expect(page.locator(".prose li strong")).to_have_text(CRITERIA)
    for button in ("Commit", "Return to draft", "Commit"):
        press(page, button)
    expect(status).to_contain_text("Ready")
    site.agent.call("claim_next")
    press(page, "Release")
    expect(status).to_contain_text("Ready")
    press(page, "Change")
    page.get_by_label("Labels").fill("billing")
    press(page, "Save")
    expect(page.locator("#properties dl")).to_contain_text("billing")
    page.get_by_label("Add to the log").fill("A note")
    press(page, "Add")
    expect(page.locator("#log li").first).to_contain_text("A note")
    expect(page.get_by_label("Add to the log")).to_have_value("")
    answer(page, "Abandon", "Changed plan")
    expect(page.locator("#log")).to_contain_text("Abandoned: Changed plan")
    press(page, "Reopen")
    expect(status).to_contain_text("Draft")


def test_an_edit_conflict_shows_both_versions_and_loses_neither(site, size):
    site.human.call("create_package", id="a", title="T", goal="First")
    page = site.open("/p/1/packages/a/edit/", size)
    page.get_by_label("Goal").fill("Mine")
    site.human.call("update_package", id="a", goal="Theirs", out_of_scope="Their scope")

    press(page, "Save")
    expect(page.get_by_role("alert").locator("pre")).to_have_text(["Theirs", "Mine", "Their scope"])
    press(page, "Save")

    expect(page.locator("#texts .prose")).to_have_text(["Mine", "Their scope"])
    expect(page.locator("#history pre").first).to_have_text("Theirs")


def test_decisions_are_proposed_edited_ratified_rejected_and_superseded(site, size):
    site.human.call(
        "ratify_decision", id=site.human.call("propose_decision", title="Old", context="C", decision="D")["id"]
    )
    page = site.open("/p/1/decisions/", size)
    press(page, "Propose")
    for field in ("title", "context", "decision"):
        page.locator(f"[name={field}]").fill("New")
    press(page, "Propose")
    press(page, "Edit")
    page.get_by_label("Revisit").fill("2027-06-01")
    press(page, "Save")
    press(page, "Ratify")
    expect(page.locator(".heading")).to_contain_text("Ratified")

    page.goto("/p/1/decisions/1/")
    press(page, "Supersede…")
    press(page, "Supersede")
    expect(page.locator("#chain li")).to_contain_text(["Superseded by 2", "Ratified"])

    page.goto("/")
    site.agent.call("propose_decision", title="Doubtful", context="C", decision="D")
    answer(page, "Reject", "Too soon")
    expect(page.locator("#all-clear")).to_be_visible()
    assert site.json("decision", "show", 3)["rejection"] == "Too soon"


def test_blockers_and_warnings_are_dealt_with_on_now(site, size):
    site.human.call("create_package", id="a", title="T")
    page = site.open("/", size)

    site.agent.call("record_discovery", kind="blocker", title="No key", body="B")
    expect(page).to_have_title("(1) Now · Throughline")
    answer(page, "Resolve", "Issued one")
    expect(page.locator("#all-clear")).to_be_visible()
    site.agent.call("record_discovery", kind="blocker", title="Too big", body="B")
    answer(page, "Absorb", "a")
    expect(page.locator("#all-clear")).to_be_visible()
    Claude(site.home / ".claude", at=time.time() - 20).run("make").run("make").run("make")
    press(page, "Dismiss")

    expect(page.locator("#all-clear")).to_be_visible()
    assert [one["status"] for one in site.json("discovery", "list")["results"]] == ["resolved", "absorbed"]


def test_sections_are_written_and_a_new_one_never_overwrites_an_old_one(site, size):
    page = site.open("/p/1/sections/", size)
    press(page, "Edit current_focus")
    page.locator(":popover-open textarea").fill("Invoices")
    press(page, "Save")
    expect(page.locator(".prose")).to_have_text("Invoices")

    press(page, "New section")
    page.keyboard.type("current_focus")
    page.keyboard.press("Tab")
    page.keyboard.type("Other")
    press(page, "Save")

    expect(page.get_by_role("alert")).to_contain_text("already a section current_focus")
    press(page, "Save")
    expect(page.locator("#new-section")).not_to_contain_class("htmx-request")
    page.get_by_label("Name").fill("roadmap")
    press(page, "Save")
    expect(page.locator(".prose")).to_have_text(["Invoices", "Other"])


def test_a_push_disturbs_no_focus_scroll_popover_or_half_typed_form(site, size):
    site.human.call("create_package", id="a", title="T", goal="Long.\n\n" * 60)
    site.human.call("update_package", id="a", title="Renamed")
    page = site.open("/p/1/packages/a/", size)
    page.get_by_text("What it replaced").click()
    note = page.get_by_label("Add to the log")
    note.fill("Half typ")
    place = note.bounding_box()["y"]

    site.ok("package", "edit", "a", "--out-of-scope", "Pushed\n\nfrom a command")
    expect(page.locator("#texts")).to_contain_text("from a command")
    page.keyboard.type("ed")
    assert (note.input_value(), round(note.bounding_box()["y"] - place)) == ("Half typed", 0)
    expect(page.locator("#history pre")).to_be_visible()

    press(page, "Abandon…")
    page.keyboard.type("Because")
    site.human.call("abandon_package", id="a", reason="Someone else did")
    expect(page.locator("#log")).to_contain_text("Someone else did")
    expect(page.get_by_label("Why will it not be built?")).to_be_focused()
    expect(page.get_by_label("Why will it not be built?")).to_have_value("Because")


def test_a_session_page_follows_its_transcript_except_while_paused_and_holds_no_one_up(site, size):
    claude = Claude(site.home / ".claude", at=time.time() - 20).run("ls")
    site.ok("sessions", "index")
    paused, other = (site.open(f"/sessions/{claude.id}/", size) for _ in "ab")
    press(paused, "Pause updates")
    press(other, "Shells")

    for calls in (2, 3):
        claude.run(f"cat {calls}")
        expect(other.locator("#shells li")).to_have_count(calls)
    expect(other.locator("#shells")).to_be_visible()
    expect(paused.locator("#shells li")).to_have_count(1)
    press(paused, "Pause updates")

    expect(paused.locator("#shells li")).to_have_count(3)


def test_a_lost_connection_is_shown_and_the_page_catches_up(site, size):
    page = site.open("/p/1/board/", size)
    site.kill()
    expect(page.locator("#connection")).to_contain_text("Connection lost")

    site.ok("add", "Made while it was away")
    site.serve()

    expect(page.locator("main")).to_contain_text("Made while it was away")
    expect(page.locator("#connection")).to_be_hidden()


def test_revoking_a_device_closes_its_page(site, tab, size):
    phone = tab(site.json("pair", "--url", f"http://127.0.0.1:{site.port}")["url"], size)
    expect(phone.locator("body")).to_have_attribute("data-live", "on")
    desk = site.open("/devices/", size)
    press(desk, "Pair a phone")
    expect(desk.locator("#pairing")).to_contain_text(re.compile("serve --lan.*pair --url", re.DOTALL))
    press(desk, "Close")

    desk.locator("li", has_text="Human").get_by_role("button", name="Revoke").press("Enter")

    expect(phone.locator("h1")).to_have_text("Sign in to Throughline")
    press(desk, "More")
    press(desk, "Sign out")
    expect(desk.locator("h1")).to_have_text("Sign in to Throughline")
    desk.get_by_label("Link").fill(site.ok("login"))
    press(desk, "Open")
    expect(desk.locator("h1")).to_have_text("Now")


def test_markup_stays_text_and_long_words_wrap(site, size):
    markup = f'<img src=x onerror="alert(1)"> ![a](http://127.0.0.1:1/a.png) [b](javascript:alert(1)) {"w" * 200}'
    id = '"><img src=x>?#%'
    site.human.call(
        "create_package",
        id=id,
        title=markup,
        goal=f"{markup}\n\n|a|\n|:-:|\n|b|",
        labels=[markup[:100]],
        paths_glob=[markup],
    )
    site.human.call("create_package", id="next", title=markup, depends_on=[id])
    site.agent.call("record_discovery", kind="blocker", title=markup, body=markup, package_id=id)
    site.agent.call("propose_decision", title=markup, context=markup, decision=markup)
    site.human.call("patch_state", section=id, content=markup)
    claude = Claude(site.home / ".claude", cwd=f"/{markup}", at=time.time() - 20).title(markup).edit(markup)
    claude.ask("Agent", description=markup).answer(agentId="a").subagent("a").reply(model=markup)
    site.ok("sessions", "index")
    page = site.open("/p/1/board/", size)
    package = page.locator(".tile").last.get_attribute("href")

    in_project = [
        f"/p/1/{path}/"
        for path in ("board", "graph", "decisions", "decisions/1", "discoveries", "discoveries/1", "sections")
    ]
    for path in [
        "/",
        package,
        f"{package}edit/",
        *in_project,
        "/sessions/",
        f"/sessions/{claude.id}/report/",
        "/history/",
        "/search/?q=img",
    ]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<img src=x")
        found = page.locator("main img, main a[href^=javascript]").count()
        assert (path, found, page.evaluate("document.documentElement.scrollWidth > innerWidth")) == (path, 0, False)


def test_a_new_home_opens_on_the_first_steps_and_follows_init(box, tab):
    box.serve()
    page = tab(box.ok("login"))
    expect(page.locator("h1")).to_have_text("Welcome to Throughline")

    box.ok("init")

    expect(page.locator("#projects-wired")).to_contain_text("start with its context and tools")


@pytest.mark.parametrize(
    ("path", "origin", "signed_in", "status"),
    [
        ("/live/p/1/board/", "own", True, 101),
        ("/live/p/1/board/", "http://127.0.0.1:1", True, 403),
        ("/live/p/1/board/", "", True, 403),
        ("/live/p/1/board/", "own", False, 403),
        ("/live/p/7/board/", "own", True, 403),
        ("/live/admin/", "own", True, 403),
    ],
)
def test_a_socket_needs_our_origin_a_login_and_a_real_project(served, path, origin, signed_in, status):
    client = served.browser() if signed_in else Http(served.port)
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Version": "13"}
    upgrade |= {"Origin": f"http://127.0.0.1:{served.port}" if origin == "own" else origin} if origin else {}

    assert client.send("GET", path, Sec_WebSocket_Key="dGhlIHNhbXBsZSBub25jZQ==", **upgrade)[0] == status
