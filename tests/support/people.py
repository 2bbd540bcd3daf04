"""Members and their browsers, in process."""

from urllib.parse import urlsplit

from django.test import Client

from throughline_site.core import credentials, people

PASSWORD = "a long enough phrase"


def choose(browser, link, password=PASSWORD, **more):
    return browser.post(urlsplit(link).path, {"new": password, "again": password}, **more)


def member(owner, name, role="human"):
    """The browser in which a new person has accepted an invitation."""
    browser = Client()
    assert choose(browser, people.invite(owner, name, role).link).status_code == 302
    return browser


def owners_browser():
    browser = Client()
    browser.get(credentials.issue_login_path())
    return browser


def sign_in(name, password=PASSWORD, browser=None, address="192.0.2.1", **form):
    """Through a proxy on this machine."""
    proxy = {"HTTP_X_FORWARDED_PROTO": "https", "HTTP_X_FORWARDED_FOR": address, "secure": True}
    return (browser or Client()).post("/sign-in/", {"name": name, "password": password, **form}, **proxy)
