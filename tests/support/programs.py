"""Programs that tests need from outside Python. Without one a test skips and names it, except in CI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

NPM_BIN = Path(__file__).parents[1] / "clients/node_modules/.bin"


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or missing("chromium")


def on_path(name):
    return shutil.which(name) or missing(name)


def from_npm(name, node=20):
    if not (NPM_BIN / name).exists() or not shutil.which("node"):
        missing(f"{name} from npm: install Node.js and run `make test`")
    version = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    if int(version[1:].partition(".")[0]) < node:
        missing(f"Node.js {node} for {name}")
    return str(NPM_BIN / name)


def bubblewrap():
    from gates_app import confinement

    return confinement.available() or missing("bubblewrap, and the right to make namespaces")


def postgres():
    """The folder of the server's programs, which Debian keeps off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else missing("postgresql")


def redis():
    return shutil.which("redis-server") or missing("redis-server")


def compose():
    return shutil.which("docker-compose") or missing("docker-compose")
