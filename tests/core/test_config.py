import pytest

from throughline_site.core import config
from throughline_site.core.refusals import Invalid


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("THROUGHLINE_PORT", "eighty"),
        ("THROUGHLINE_PORT", "70000"),
        ("THROUGHLINE_DEBOUNCE_MS", "-1"),
        ("THROUGHLINE_LOG_LEVEL", "loud"),
        ("THROUGHLINE_LINT_DEBOUNCE", "soon"),
        ("THROUGHLINE_DOCS_DIR", "../docs"),
        ("THROUGHLINE_DOCS_DIR", "/docs"),
        ("THROUGHLINE_DOCS_DIR", "."),
        ("THROUGHLINE_DOCS_DIR", "~/docs"),
        ("THROUGHLINE_HOME", "~nobody-at-all/data"),
        ("THROUGHLINE_HOST", "localhost:9000"),
        ("THROUGHLINE_HOST", "[::1]:9000"),
        ("THROUGHLINE_HOST", "http://localhost"),
        ("THROUGHLINE_ALLOWED_HOSTS", "[fd00::1"),
        ("THROUGHLINE_PUBLIC_URL", "https://[fd00::1"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(Invalid, match=name):
        config.check()


def test_allowed_hosts_are_taken_as_people_paste_them(monkeypatch):
    monkeypatch.setenv("THROUGHLINE_ALLOWED_HOSTS", "Desk.example:8765, https://bus.example/ [fd00::1] FD00::2")

    assert config.allowed_hosts() == [*config.LOOPBACK_NAMES, "desk.example", "bus.example", "[fd00::1]", "[fd00::2]"]


@pytest.mark.parametrize(
    ("version", "outdated"), [("0.0.9", True), (None, True), (config.VERSION, False), ("3.10.0", False)]
)
def test_versions_compare_by_number(version, outdated):
    assert config.is_outdated(version) is outdated
