import pytest

from gates_app.replay import mutation, trials
from tests.support.branch import Branch


@pytest.fixture
def branch(tmp_path, monkeypatch):
    # A busy machine must not use up a budget, and so change a verdict.
    monkeypatch.setattr(mutation, "OPERATOR_SECONDS", 300)
    monkeypatch.setattr(trials, "STUB_SECONDS", 300)
    return Branch(tmp_path)
