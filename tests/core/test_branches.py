import pytest

from throughline_site.core import branches

SETTINGS = 'require_gates = true\nnorms = ["Café"]\n\n[checks]\ntest = "pytest"\n\n[agents]\nauthor = "codex"\n'


def settings_of(box, content, name="throughline.toml"):
    (box.repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    box.git("add", name)
    box.git("commit", "-qm", "Settings")
    return branches.integration(box.repo).settings


def test_a_mark_line_ends_and_blank_lines_change_no_setting(box):
    saved = "\ufeff\r\n" + SETTINGS.replace("\n", "  \r\n\r\n")

    assert settings_of(box, saved) == branches.Settings("", {"test": "pytest"}, {"author": "codex"}, True, ["Café"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SETTINGS.replace("require_gates", "Require_Gates"), "'Require_Gates' is no setting; write require_gates"),
        (SETTINGS.replace("require_gates", "requires_gates"), "write require_gates"),
        (SETTINGS.replace("[checks]", "[Checks]"), "write checks"),
        (SETTINGS.replace("test =", "tests ="), r"under \[checks\]; write test\."),
        (SETTINGS.replace("author", "coder"), "write author or verifier or reviewer"),
        ("[agents]\nrequire_gates = true\n", "move it above the first table"),
        (SETTINGS.encode("utf-16"), "not UTF-8"),
        ("norms = " + "[" * 2000, "cannot be used"),
    ],
    ids=range(8),
)
def test_no_setting_is_passed_over(box, content, cause):
    with pytest.raises(branches.BadSettings, match=cause):
        settings_of(box, content)


def test_settings_under_another_name_are_refused(box):
    with pytest.raises(branches.BadSettings, match="rename it"):
        settings_of(box, SETTINGS, "Throughline.toml")


@pytest.mark.parametrize(("version", "cause"), [("2.25.1", "This is git 2.25"), ("", "git is not on PATH")])
def test_an_old_or_missing_git_is_named(tmp_path, monkeypatch, request, version, cause):
    if version:
        (tmp_path / "git").write_text(f"#!/bin/sh\necho git version {version}; echo error: option >&2; exit 129\n")
        (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    branches.git_version.cache_clear()
    request.addfinalizer(branches.git_version.cache_clear)

    with pytest.raises(branches.GitFailed, match=f"{cause}; install git 2.30 or later"):
        branches.git(tmp_path, "fetch", "--no-write-fetch-head")
