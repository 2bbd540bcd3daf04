import pytest

from gates_app.agents import codex
from gates_app.agents.choice import Agent, author_of, reviewer_for
from throughline_site.core.clients import SESSION_VARIABLES
from throughline_site.core.refusals import Invalid, NotFound


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Only the names of the clients, which are never started here."""
    for name in (*SESSION_VARIABLES, "THROUGHLINE_REVIEW_MODEL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(codex, "models", lambda: ["large", "small"])
    return lambda *clients: [(tmp_path / client).touch(0o700) for client in clients]


@pytest.mark.parametrize(
    ("installed", "author", "configured", "override", "reviewer"),
    [
        ("claude codex", "claude:claude-opus-5-6[1m]", "", "", "claude:sonnet"),
        ("claude codex", "claude:sonnet", "", "", "claude:opus"),
        ("claude codex", "codex:large", "", "", "codex:small"),
        ("claude codex", "claude", "", "", "codex"),
        ("claude", "claude", "", "", "claude:sonnet"),
        ("claude", "codex:large", "", "", "claude"),
        ("claude codex", "claude:opus", "codex", "", "codex"),
        ("claude codex", "claude:opus", "claude", "", "claude:sonnet"),
        ("claude codex", "claude:opus", "codex", "small", "codex:small"),
        ("claude codex", "claude", "", "haiku", "claude:haiku"),
        ("claude codex", "claude:opus", "codex", "claude:haiku", "claude:haiku"),
    ],
)
def test_the_reviewer_is_not_the_author(install, monkeypatch, installed, author, configured, override, reviewer):
    install(*installed.split())
    monkeypatch.setenv("THROUGHLINE_REVIEW_MODEL", override)

    assert str(reviewer_for(Agent.named(author), {"reviewer": configured})) == reviewer


def test_the_authors_own_model_is_refused_under_another_name(install):
    install("claude")

    with pytest.raises(Invalid, match="author's own model"):
        reviewer_for(Agent("claude", "claude-opus-5-6"), {"reviewer": "claude:Opus"})


def test_a_missing_client_is_named(install):
    install("claude")

    with pytest.raises(NotFound, match="codex, which is not on PATH"):
        reviewer_for(Agent("claude", "opus"), {"reviewer": "codex"})


@pytest.mark.parametrize("name", ["", "gemini", "claude:--help", "claude:two words"])
def test_what_names_no_agent_is_refused(name):
    with pytest.raises(Invalid, match="names no agent"):
        Agent.named(name)


@pytest.mark.parametrize("variable", ["CODEX_SESSION_ID", "CODEX_THREAD_ID"])
def test_the_session_that_asks_is_the_author_unless_one_is_stated(install, monkeypatch, variable):
    agents = {"author": "claude:opus"}
    assert author_of("", agents) == Agent("claude", "opus")

    monkeypatch.setenv(variable, "1")

    assert (author_of("", agents), author_of("claude:haiku", agents)) == (Agent("codex"), Agent("claude", "haiku"))
