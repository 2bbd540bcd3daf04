import pytest

from tests.limits.caps import SERVER_CAPS, cap
from tests.limits.fuzzing import faults_logged, stocked_server
from tests.support.sandbox import Http, Sandbox


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    with stocked_server(tmp_path_factory.mktemp("stocked").resolve()) as box:
        yield box


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("capped").resolve(), team={}) as box:
        box.env["MALLOC_ARENA_MAX"] = "1"  # or each thread reserves 64 MiB of addresses that it never uses
        box.ok("init")
        box.serve()
        cap(SERVER_CAPS, box.server.pid)
        box.tokens = [box.ok("token", "--role", "human") for _ in range(4)]
        Http(box.port, box.tokens[0]).call("create_package", id="p", title="A package")
        yield box
        assert box.is_healthy()
        assert not faults_logged(box)


@pytest.fixture
def client(capped):
    return Http(capped.port, capped.tokens[0])
