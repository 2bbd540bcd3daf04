"""No Docker engine is needed: the file is resolved by docker-compose, and its commands are run as processes."""

import json
import subprocess
from pathlib import Path

import pytest
from django.test import Client

from tests.support import programs
from tests.support.sandbox import COMMAND, Sandbox, wait_for
from tests.support.services import shared_team
from throughline_site.core import config, credentials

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


@pytest.mark.django_db(databases="__all__")
def test_a_login_link_makes_the_owner_from_the_host_and_not_from_another_container(settings, monkeypatch):
    resolved = json.loads(resolve(POSTGRES_PASSWORD="one", REDIS_PASSWORD="two").stdout)
    gateway = resolved["networks"]["default"]["ipam"]["config"][0]["gateway"]
    name = "THROUGHLINE_TRUSTED_PROXIES"
    monkeypatch.setenv(name, resolved["services"]["web"]["environment"][name])
    settings.TRUSTED_PROXIES, settings.SECURE_SSL_REDIRECT = config.trusted_proxies(), True

    def admin_from(address):
        browser = Client(REMOTE_ADDR=address, HTTP_HOST="127.0.0.1:8765")
        browser.get(credentials.issue_login_path())
        return browser.get("/admin/").status_code

    assert [admin_from(address) for address in (gateway, gateway[:-1] + "2")] == [200, 301]
