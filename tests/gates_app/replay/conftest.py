import pytest

from tests.support.branch import Branch


@pytest.fixture
def branch(tmp_path):
    return Branch(tmp_path)
