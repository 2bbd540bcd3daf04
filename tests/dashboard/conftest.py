import contextlib

import pytest
from playwright.sync_api import expect

from tests.support.chromium import launched

SIZES = {"phone": {"width": 390, "height": 844}, "desk": {"width": 1440, "height": 900}}

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture(params=SIZES)
def size(request):
    return SIZES[request.param]


@pytest.fixture
def tab(chromium):
    """Opens a page. Any error that it logs fails the test, except the browser's line for a refusal or a lost socket."""
    errors = []

    def note(message):
        if message.type == "error" and not any(
            part in message.text for part in ("status of 4", "WebSocket", "net::ERR")
        ):
            errors.append(message.text)

    with contextlib.ExitStack() as stack:

        def open_tab(url, size=SIZES["desk"], **options):
            page = stack.enter_context(chromium.new_context(viewport=size, **options)).new_page()
            page.on("console", note)
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.goto(url)
            return page

        yield open_tab
    assert errors == []


@pytest.fixture
def site(wired, tab):
    wired.serve()
    wired.human, wired.agent = wired.client("human"), wired.client("agent")

    def open_page(path, *size):
        page = tab(wired.ok("login"), *size, base_url=f"http://127.0.0.1:{wired.port}")
        page.goto(path)
        expect(page.locator("body")).to_have_attribute("data-live", "on")
        return page

    wired.open = open_page
    return wired
