"""A person acts while something else changes: a push, another's edit, or their own request in flight."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.keys import press
from tests.support.sandbox import CRITERIA


def propose(site, title):
    site.agent.call("propose_decision", title=title, context="C", decision="D")


def statuses(site):
    return [one["status"] for one in site.json("decision", "list")["results"]]


def held(page, pattern):
    """Requests that wait until the test lets them go."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))
    return routes


def test_a_button_that_a_push_put_under_the_pointer_waits_and_focus_stays_in_the_list(site):
    propose(site, "First")
    page = site.open("/")
    page.clock.set_fixed_time("2030-01-01T00:00:00")
    propose(site, "Second")
    propose(site, "Third")
    expect(page.locator("#needs .name")).to_have_text(["First", "Second", "Third"])

    page.locator("#ratify-1 button").click()
    expect(page.get_by_role("link", name="Second")).to_be_focused()
    page.locator("#ratify-2 button").click()
    expect(page.locator("#toast")).to_contain_text("just changed")
    assert statuses(site) == ["ratified", "proposed", "proposed"]

    page.clock.set_fixed_time("2030-01-01T00:00:02")
    page.locator("#ratify-2 button").click()
    expect(page.locator("#needs .name")).to_have_text(["Third"])


def test_a_decision_that_changed_out_of_sight_is_not_ratified_until_it_is_read(site):
    propose(site, "T")
    page = site.open("/")
    site.ok("decision", "edit", 1, "--consequences", "Unread")
    expect(page.locator(".changed")).to_be_visible()

    press(page, "Ratify")
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    assert statuses(site) == ["proposed"]
    reject = page.get_by_role("button", name="Reject…").bounding_box()
    assert page.get_by_role("alert").bounding_box()["y"] >= reject["y"] + reject["height"]

    press(page, "Read it again")
    expect(page.locator("#texts")).to_contain_text("Unread")
    press(page, "Ratify")
    expect(page.locator(".heading")).to_contain_text("Ratified")


def test_a_refusal_goes_with_its_version_and_only_new_text_holds_up_a_commit(site):
    site.human.call("create_package", id="a", title="T")
    page = site.open("/p/1/packages/a/")
    press(page, "Commit")
    expect(page.get_by_role("alert")).to_be_visible()

    site.human.call("update_package", id="a", priority=0)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator(".changed")).to_be_hidden()
    site.human.call("update_package", id="a", acceptance_criteria=CRITERIA)
    expect(page.locator(".changed")).to_be_visible()
    press(page, "Commit")

    expect(page.get_by_role("alert")).to_contain_text("nothing was done")


@pytest.mark.parametrize(("button", "status"), [("Return to draft", "ready"), ("Release", "in-progress")])
def test_a_paused_page_cannot_act_on_an_old_version_and_the_refusal_resumes_it(site, button, status):
    site.human.call("create_package", id="a", title="T", acceptance_criteria=CRITERIA)
    site.ok("package", "commit", "a")
    if status == "in-progress":
        site.agent.call("claim_next")
    page = site.open("/p/1/packages/a/")
    press(page, "Pause updates")
    site.ok("package", "triage", "a", "--priority", 0)

    press(page, button)

    expect(page.locator("#properties dl")).to_contain_text("Urgent")
    expect(page.locator("#toast")).to_contain_text("nothing was done")
    assert site.json("package", "show", "a")["status"] == status


@pytest.mark.parametrize(("kind", "button"), [("package", "Abandon"), ("decision", "Reject")])
def test_a_sheet_asks_again_when_its_record_has_changed(site, kind, button):
    site.human.call("create_package", id="1", title="T")
    propose(site, "T")
    page = site.open(f"/p/1/{kind}s/1/")
    press(page, f"{button}…")
    page.keyboard.type("Because")
    site.ok(kind, "edit", 1, "--title", "Other")

    press(page, button)
    expect(page.get_by_role("alert")).to_contain_text("if you still mean it")
    press(page, button)

    expect(page.locator(".heading")).to_contain_text(f"{button}ed")


def test_a_second_tap_while_the_next_page_loads_makes_no_duplicate(site):
    page = site.open("/p/1/new-package/")
    page.route("**/packages/PKG-*/", lambda route: route.fulfill(status=204))  # the browser stays where it is
    page.get_by_label("Title").fill("Once")
    press(page, "Create draft")
    expect(page.get_by_role("button", name="Create draft")).to_be_disabled()

    page.get_by_label("Title").press("Control+Enter")

    assert len(site.json("package", "list")["results"]) == 1
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    expect(page.get_by_role("button", name="Create draft")).to_be_enabled()


def test_what_is_typed_while_a_note_is_sent_is_kept(site):
    site.human.call("create_package", id="a", title="T")
    page = site.open("/p/1/packages/a/")
    routes, note = held(page, "**/append_log/"), page.get_by_label("Add to the log")
    note.fill("First")
    with page.expect_request("**/append_log/"):
        note.press("Enter")
    page.keyboard.type(" Second")

    routes[0].continue_()

    expect(page.locator("#log li").first).to_contain_text("First")
    expect(note).to_have_value("Second")


def test_escape_closes_a_sheet_as_cancel_does_but_a_stray_click_loses_nothing(site):
    site.human.call("patch_state", section="current_focus", content="Old")
    page = site.open("/p/1/sections/")
    press(page, "Edit current_focus")
    text = page.locator(":popover-open textarea")
    text.fill("Half")
    page.locator("h1").click()
    expect(text).to_have_value("Half")
    site.human.call("patch_state", section="current_focus", content="New")
    expect(page.locator(".prose")).to_have_text("New")

    page.keyboard.press("Escape")

    expect(page.locator(".editor textarea")).to_have_value("New")
    expect(text).to_have_count(0)


def test_after_a_conflict_the_form_shows_their_text_and_the_original_can_be_put_back(site):
    site.human.call("create_package", id="a", title="T", goal="First")
    page = site.open("/p/1/packages/a/edit/")
    page.get_by_label("Title").fill("Mine")
    site.human.call("update_package", id="a", title="Theirs", goal="Their goal", priority=0)
    press(page, "Save")
    expect(page.get_by_label("Goal")).to_have_value("Their goal")
    expect(page.get_by_label("Title")).to_have_value("Mine")

    page.get_by_label("Goal").fill("First")
    press(page, "Save")

    expect(page.locator("#texts .prose")).to_have_text("First")
    expect(page.locator("#properties dl")).to_contain_text("Urgent")


def test_an_edit_of_a_draft_that_was_committed_says_what_can_be_done(site):
    site.human.call("create_package", id="a", title="T", acceptance_criteria=CRITERIA)
    page = site.open("/p/1/packages/a/edit/")
    page.get_by_label("Goal").fill("Mine")
    site.ok("package", "commit", "a")

    press(page, "Save")

    expect(page.get_by_role("alert")).to_contain_text("is now ready, so nothing was saved")
    expect(page.get_by_label("Goal")).to_have_value("Mine")
