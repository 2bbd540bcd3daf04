import contextlib

import pytest

from tests.support.chromium import launched

SIZES = {"phone": {"width": 390, "height": 844}, "desk": {"width": 1440, "height": 900}}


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
