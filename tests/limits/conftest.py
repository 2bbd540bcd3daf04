import pytest

from tests.limits.fuzzing import stocked_server


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    with stocked_server(tmp_path_factory.mktemp("stocked").resolve()) as box:
        yield box
