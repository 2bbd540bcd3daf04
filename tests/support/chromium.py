import contextlib

from playwright.sync_api import sync_playwright

from tests.support.programs import chromium

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]


@contextlib.contextmanager
def launched():
    program = chromium()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser:
        yield browser
