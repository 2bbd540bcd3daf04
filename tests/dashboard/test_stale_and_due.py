from playwright.sync_api import expect

from tests.doors.test_guidance import commit


def test_one_tap_releases_a_stale_claim_and_one_reaffirms_a_due_decision(site):
    for id in ("left", "by-http"):
        commit(site.human, id, "src")
    site.human.call("propose_decision", title="Keep SQLite", context="C", decision="One file.", revisit_on="2020-05-01")
    site.human.call("ratify_decision", id=1)
    site.client("agent", X_Throughline_Session="no-relay").call(
        "set_package_status", id="by-http", new_status="in-progress"
    )
    with site.relay(CLAUDE_CODE_SESSION_ID="gone") as relay:
        relay.call("claim_next")
    page = site.open("/")
    expect(page.locator("#needs .name")).to_have_text(["Work on left", "Keep SQLite"])

    for label in ("Reaffirm", "Release"):  # from the bottom, since a button that has just moved takes no click
        page.get_by_role("button", name=label, exact=True).click()

    expect(page.locator("#all-clear")).to_be_visible()
    assert site.human.call("get_record", kind="package", id="left")["status"] == "ready"
