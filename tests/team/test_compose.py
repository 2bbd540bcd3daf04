"""No Docker engine is needed: the file is resolved by docker-compose, and its commands are run as processes."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import programs
from tests.support.sandbox import COMMAND, Sandbox, wait_for
from tests.support.services import shared_team

ROOT = Path(__file__).parents[2]


def resolve(**passwords):
    command = [programs.compose(), "--env-file", "/dev/null", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=passwords, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(resolve(POSTGRES_PASSWORD="one", REDIS_PASSWORD="two").stdout)["services"]


@pytest.mark.parametrize("only", ["POSTGRES_PASSWORD", "REDIS_PASSWORD"])
def test_there_is_no_default_password(only):
    done = resolve(**{only: "set"})

    assert (done.returncode, "_PASSWORD is missing" in done.stderr) == (1, True)


def test_only_the_web_port_is_published_and_on_loopback(services):
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())]

    assert published == [("web", "127.0.0.1")]
    assert all("healthcheck" in service for service in services.values())


@pytest.mark.parametrize("name", ["web", "worker"])
def test_a_service_becomes_healthy_by_its_own_commands(services, name, tmp_path):
    box = Sandbox(tmp_path, shared_team().new_environment())
    env = services[name]["environment"] | box.env | {"PATH": f"{Path(COMMAND).parent}:{box.env['PATH']}"}

    def is_healthy():
        return not subprocess.run(services[name]["healthcheck"]["test"][1:], env=env, capture_output=True).returncode

    assert not is_healthy()
    with subprocess.Popen(services[name]["command"], env=env, cwd=tmp_path) as process:
        try:
            wait_for(is_healthy)
        finally:
            process.terminate()
    assert process.returncode == 0
