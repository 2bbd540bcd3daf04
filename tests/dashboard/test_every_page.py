"""Every page of the demo, in real Chromium, at both widths and in both themes."""

import re
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.sandbox import COMMAND, Sandbox

PATHS = [
    *("/", "/sessions/", "/history/", "/usage/", "/setup/", "/devices/", "/search/?q=tax"),
    *(
        f"/p/1/{path}"
        for path in ("board/", "board/?status=ready", "graph/", "packages/CART-3/", "packages/CART-5/edit/")
    ),
    *(f"/p/1/{path}" for path in ("new-package/", "decisions/", "decisions/2/", "decisions/4/edit/", "new-decision/")),
    *(f"/p/1/{path}" for path in ("discoveries/", "discoveries/3/", "sections/", "digest/?since=30d")),
    *(
        f"/p/1/{path}/"
        for path in ("requirements", "requirements/FR-3", "documents", "documents/5", "findings", "drafts")
    ),
    *("/p/1/packages/TDD-0002/", "/p/1/decisions/5/", "/p/2/requirements/"),
    *("/p/1/why/", "/p/1/why/?path=cart/money.py:2", "/p/1/requirements/FR-1/", "/p/1/packages/TDD-0001/"),
    *("/p/1/builds/", "/p/2/builds/", "/p/1/new-build/"),
]


@pytest.fixture
def demo(chromium, tmp_path_factory):
    """A new one for each test, since its sessions go idle within minutes."""
    box = Sandbox(tmp_path_factory.mktemp("demo"))
    (scratch := box.root / "tmp").mkdir()
    env = box.env | {"TMPDIR": str(scratch)}
    with subprocess.Popen([COMMAND, "demo"], env=env, cwd=box.root, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(found[0] for line in process.stdout if (found := re.search(r"http\S+/login/\S+", line)))
            with chromium.new_context() as context:
                context.new_page().goto(link)
                state = context.storage_state()
            yield {"base_url": f"http://127.0.0.1:{box.port}", "storage_state": state}
        finally:
            process.terminate()
    assert not [*scratch.iterdir(), *box.home.iterdir()], "the demo leaves nothing behind"


def faults_of(page):
    serious = [one for one in Axe().run(page).response["violations"] if one["impact"] in ("serious", "critical")]
    faults = [(one["id"], one["nodes"][0]["html"]) for one in serious]
    return faults + ["scrolls sideways"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_page_scrolls_sideways_fails_axe_or_loads_from_elsewhere(demo, tab, size, theme):
    page, failed = tab("/", size, color_scheme=theme, **demo), []
    page.on("response", lambda answer: failed.append(answer.url) if answer.status >= 400 else None)
    page.on("request", lambda sent: None if sent.url.startswith(demo["base_url"]) else failed.append(sent.url))
    working = page.get_by_role("link", name="Rounding mixed rates").get_attribute("href")

    for path in [*PATHS, working, f"{working}report/"]:
        page.goto(path)
        expect(page.locator("body")).to_have_attribute("data-live", "on")
        assert (path, faults_of(page), failed) == (path, [], [])


def test_now_puts_the_most_urgent_first(demo, tab):
    kinds = tab("/", **demo).locator("#needs .kind")

    expect(kinds).to_contain_text(
        ["Waiting for permission", "Build halted", "Blocker", "Proposed decision", "Loop", "Context"]
    )


def test_the_waiting_session_opens_first_and_its_resume_command_is_copied(demo, tab, size):
    page = tab("/sessions/", size, permissions=["clipboard-read", "clipboard-write"], **demo)

    page.get_by_role("button", name="Resume", exact=True).click()

    expect(page.locator("h1")).to_have_text("Keep the cart across sign-in")
    expect(page.locator("#toast")).to_have_text("Copied")
    assert re.fullmatch(
        r"cd \S+/storefront && claude --resume [\w-]{36}", page.evaluate("navigator.clipboard.readText()")
    )


def test_a_sessions_popovers_report_and_list_of_others(demo, tab, size):
    page = tab("/sessions/", size, **demo)
    if size["width"] < 500:
        page.get_by_role("button", name="Other sessions").click()
    page.locator("#rail").get_by_role("link", name="Add tax to the cart total").click()

    for button, text in (("Shells", "Run the dev server"), ("Plan", "Round mixed rates")):
        page.get_by_role("button", name=button).press("Enter")
        expect(page.get_by_role("group", name=button)).to_contain_text(text)
        assert faults_of(page) == []
        page.keyboard.press("Escape")
    page.get_by_role("link", name="Generate report").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()

    assert download.value.path().read_text().startswith("# Retrospective: Add tax to the cart total")


def test_history_is_filtered_and_paged_and_a_past_session_shows_only_what_was_recorded(demo, tab, size):
    page = tab("/history/", size, **demo)
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#sessions li")).to_have_count(76 - 40)

    page.get_by_label("Client").select_option("Codex")
    page.get_by_label("Title, branch or id").fill("cents")
    page.keyboard.press("Enter")
    expect(page.locator("#sessions li")).to_have_count(9)
    page.locator("#sessions a").last.click()

    expect(page.locator("main")).to_contain_text("Ended")
    expect(page.locator("#git, #limits")).to_have_count(0)


def test_the_board_filters_and_the_graph_leads_to_a_package(demo, tab, size):
    page = tab("/p/1/board/", size, **demo)

    page.get_by_label("Label").select_option("payments")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".tile")).to_have_count(3)
    page.get_by_role("link", name="Graph").click()
    page.locator(".node", has_text="PAY-2").press("Enter")

    expect(page.locator("h1")).to_have_text("Retry failed payment webhooks")


def test_search_and_the_theme_by_keyboard_alone(demo, tab, size):
    page = tab("/usage/", size, color_scheme="light", **demo)

    page.keyboard.press("/")
    page.keyboard.type("idempot")
    expect(page.locator("#hits a")).to_have_count(1)
    assert faults_of(page) == []
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Webhook handlers are idempotent")

    page.get_by_role("button", name="More").press("Enter")
    page.get_by_role("button", name="Switch theme").press("Enter")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
