"""Runs the installed product from outside, in a throwaway home, with an environment that inherits only PATH."""

import atexit
import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psutil

COMMAND = str(Path(sys.executable).with_name("throughline"))
IN_TEAM_MODE = os.environ.get("TEST_MODE") == "team"
CRITERIA = "The endpoint answers 200 and lists every open order."


class Refused(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=20):
    """The limit only ends a test that has failed; no test passes by being quick."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def text_of(path):
    return path.read_text() if path.is_file() else ""


class Http:
    """One keep-alive connection, speaking MCP and REST."""

    def __init__(self, port, token=None, **headers):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.headers |= {"Authorization": f"Bearer {token}"} if token else {}
        self.headers |= {name.replace("_", "-"): value for name, value in headers.items()}

    def send(self, method, path, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.connection.request(method, path, data, self.headers | {k.replace("_", "-"): v for k, v in headers.items()})
        self.response = self.connection.getresponse()
        content = self.response.read()
        is_json = "json" in self.response.getheader("Content-Type", "") and content
        return self.response.status, json.loads(content) if is_json else content.decode()

    def rpc(self, method, **params):
        status, answer = self.send("POST", "/mcp/", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        if status != 200 or "error" in answer:
            raise Refused(f"{status} {answer['error']}")
        return answer["result"]

    def call(self, tool, /, **arguments):
        return result_of(self.rpc("tools/call", name=tool, arguments=arguments))

    def read(self, name):
        return self.rpc("resources/read", uri=f"throughline://{name}")["contents"][0]["text"]


def result_of(result):
    if result.get("isError"):
        raise Refused(result["content"][0]["text"])
    return result["structuredContent"]


class Stdio:
    """An MCP server on a child's standard input and output."""

    def __init__(self, command, folder, env):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.communicate()

    def write(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def exchange(self, message):
        self.write(message)
        return json.loads(self.process.stdout.readline())

    def rpc(self, method, **params):
        return self.exchange({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]

    def initialize(self):
        client = {"name": "test", "version": "1"}
        result = self.rpc("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return result

    def call(self, tool, /, **arguments):
        return result_of(self.rpc("tools/call", name=tool, arguments=arguments))


@cache
def migrated_home(**addresses):
    folder = Path(tempfile.mkdtemp(prefix="throughline-migrated-"))
    atexit.register(shutil.rmtree, folder)
    env = {"HOME": str(folder), "THROUGHLINE_HOME": str(folder), **addresses}
    subprocess.run([COMMAND, "devices", "list"], env=env, check=True, capture_output=True)
    return folder


class Sandbox:
    patience = 90  # seconds, for a command

    def __init__(self, root, team=None):
        """`team` holds the addresses of a team, or is empty for embedded. By default, TEST_MODE decides."""
        self.root, self.home, self.data, self.repo = root, root / "home", root / "data", root / "my répo"
        self.port = free_port()
        self.server = None
        self.home.mkdir()
        self.env = {
            "PATH": os.pathsep.join(part for part in os.get_exec_path() if not Path(part, "throughline").exists()),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "THROUGHLINE_HOME": str(self.data),
            "THROUGHLINE_PORT": str(self.port),
        }
        if team is None and IN_TEAM_MODE:
            from tests.support.services import shared_team

            team = shared_team().new_environment(migrated=True)
        self.env |= team or {}
        self.new_repository(self.repo)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        if (self.data / "logs/server.log").exists():  # a relay began one, which may not be listening yet
            for process in psutil.process_iter(["cwd", "cmdline"]):
                if process.info["cwd"] == str(self.data) and "--on-demand" in process.info["cmdline"]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()

    def new_repository(self, folder):
        folder.mkdir()
        self.git("init", "-q", "-b", "main", cwd=folder)
        self.git("commit", "-q", "--allow-empty", "-m", "Start", cwd=folder)
        return folder

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        done = subprocess.run(command, cwd=cwd or self.repo, env=self.env, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, files):
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Change")

    def run(self, *arguments, cwd=None, stdin="", **env):
        if arguments == ("init",) and not env and not self.data.exists() and "THROUGHLINE_DATABASE_URL" not in self.env:
            self._take_migrated_databases()
        options = {"cwd": cwd or self.repo, "env": self.env | env, "input": stdin, "timeout": self.patience}
        return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)

    def _take_migrated_databases(self):
        """Migrating would be most of a test's time. A first command other than a plain `init` still does it."""
        if self.env["THROUGHLINE_HOME"] == str(self.data) and "THROUGHLINE_DB_PATH" not in self.env:
            self.data.mkdir(mode=0o700)
            for file in migrated_home().glob("*.sqlite3*"):
                shutil.copy(file, self.data)

    def ok(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def json(self, *arguments, **options):
        return json.loads(self.ok(*arguments, "--json", **options))

    def hook(self, folder=None, event="session-start", **env):
        printed = self.ok("hook", event, stdin=json.dumps({"cwd": str(folder or self.repo)}), **env)
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    def client(self, role, **headers):
        return Http(self.port, self.ok("token", "--role", role), **headers)

    def browser(self, link=None, **headers):
        """A connection with the cookies that a login link gave it."""
        browser = Http(self.port, **headers)
        browser.send("GET", urlsplit(link or self.ok("login")).path)
        cookies = browser.response.headers.get_all("Set-Cookie")
        browser.headers["Cookie"] = "; ".join(cookie.partition(";")[0] for cookie in cookies)
        return browser

    def relay(self, *options, cwd=None, **env):
        return Stdio([COMMAND, "mcp", *options], cwd or self.repo, self.env | env)

    def serve(self, *options):
        with (self.root / "serve.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.server = subprocess.Popen([COMMAND, "serve", *options], cwd=self.repo, env=self.env, **streams)
        wait_for(lambda: self.server.poll() is not None or (self.pid() == self.server.pid and self.is_healthy()))
        assert self.server.poll() is None, (self.root / "serve.log").read_text()

    def query(self, sql):
        if address := self.env.get("THROUGHLINE_DATABASE_URL"):
            import psycopg

            with psycopg.connect(address) as database:
                done = database.execute(sql)
                return done.fetchall() if done.description else []
        with contextlib.closing(sqlite3.connect(self.data / "throughline.sqlite3", timeout=15)) as database, database:
            return database.execute(sql).fetchall()

    def pid(self):
        return json.loads(text_of(self.data / "server.json") or "{}").get("pid")

    def is_healthy(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return Http(self.port).send("GET", "/health") == (200, {"status": "ok"})
        return False

    def kill(self):
        """End this home's server with no chance to clean up."""
        if self.server and self.server.poll() is None:
            self.server.kill()
            self.server.wait()
        elif self.is_healthy():
            os.kill(self.pid(), signal.SIGKILL)
            wait_for(lambda: not self.is_healthy())

    def files(self, *folders):
        """Every file of the repository and the user's home, by path."""
        paths = (path for folder in folders or (self.repo, self.home) for path in folder.rglob("*"))
        skipped = (".git/index", ".git/logs", ".git/objects")
        return {
            path: path.read_bytes() for path in paths if path.is_file() and not any(s in str(path) for s in skipped)
        }
