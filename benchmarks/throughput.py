"""MCP requests a second from 16 clients, as a share of what bare Daphne does in turns with it."""

import asyncio
import json
import re
import socket
import statistics
import subprocess
import sys
import time

from benchmarks.figures import Figure, at_least
from tests.support.sandbox import free_port, wait_for

CLIENTS, ROUNDS, SECONDS = 16, 5, 1
REQUESTS = {
    "Reads a second": (0.5, "resources/read", {"uri": "throughline://package/P1"}),
    "Writes a second": (0.2, "tools/call", {"name": "append_log", "arguments": {"package_id": "P1", "entry": "On it"}}),
}


async def rate(port, token, method, params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    request = (
        f"POST /mcp/ HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nAccept: application/json\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        answered = 0
        while time.perf_counter() - began < SECONDS:
            writer.write(request)
            length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            answer = await reader.readexactly(int(length))
            assert b'"result"' in answer
            assert b'"isError":true' not in answer
            answered += 1
        writer.close()
        return answered

    began = time.perf_counter()
    return sum(await asyncio.gather(*(client() for _ in range(CLIENTS)))) / (time.perf_counter() - began)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def measure(world):
    box, port = world.served(), free_port()
    token = box.ok("token")
    bare = subprocess.Popen([sys.executable, "-m", "benchmarks.bare_daphne", str(port), box.root / "bare.sqlite3"])
    try:
        wait_for(lambda: is_listening(port))
        for task, (share, *request) in REQUESTS.items():
            rounds = [[asyncio.run(rate(at, token, *request)) for at in (box.port, port)] for _ in range(ROUNDS)]
            ours, theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
            yield Figure(task, "MCP", ours, ("bare Daphne", theirs), at_least(share))
    finally:
        bare.kill()
        bare.wait()
