import contextlib
import socket
import socketserver
import subprocess
import threading

import pytest

from tests.support.programs import from_npm
from tests.support.sandbox import Stdio

# The suite's other scenarios call tools, resources and prompts that only its own sample server has.
SCENARIOS = [
    *("server-initialize", "logging-set-level", "ping", "completion-complete", "tools-list", "resources-list"),
    *("prompts-list", "server-sse-multiple-streams", "dns-rebinding-protection"),
]


@pytest.fixture(scope="module")
def url(served):
    """The suite cannot send a token, so it goes through a pipe that adds one and changes nothing else."""
    line_end = b" HTTP/1.1\r\n"
    with_token = line_end + f"Authorization: Bearer {served.ok('token')}\r\n".encode()

    def copy(source, target, change):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(change(data))

    class Pipe(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", served.port)) as server:
                threading.Thread(target=copy, args=(server, self.request, bytes), daemon=True).start()
                copy(self.request, server, lambda data: data.replace(line_end, with_token))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Pipe) as pipe:
        threading.Thread(target=pipe.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{pipe.server_address[1]}/mcp/"
        pipe.shutdown()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(served, url, scenario):
    command = [from_npm("conformance", node=22), "server", "--url", url, "--scenario", scenario]

    done = subprocess.run(command, cwd=served.root, env=served.env, capture_output=True, text=True, timeout=90)

    assert (done.returncode, ", 0 failed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_mcp_remote_works(served):
    header = f"Authorization: Bearer {served.ok('token')}"
    command = [from_npm("mcp-remote"), f"http://127.0.0.1:{served.port}/mcp/", "--header", header]

    with Stdio(command, served.root, served.env) as remote:
        assert remote.initialize()["serverInfo"]["name"] == "throughline"
        assert remote.call("record_discovery", kind="risk", title="Remote", body="B")["title"] == "Remote"
