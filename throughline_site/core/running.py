"""The server of this home as other processes see it. Hooks import this, so it stays light."""

import json
import socket
import sys
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from throughline_site.core import config
from throughline_site.core.files import read_json_object, write_private_json


class RunningServer(NamedTuple):
    pid: int
    host: str
    port: int
    version: str
    on_demand: bool  # started by a relay, so a person's `serve` may take over
    options: list[str]
    folder: str
    environment: dict[str, str]

    @property
    def address(self) -> tuple[str, int]:
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port

    @property
    def url(self) -> str:
        return url_of(*self.address)

    def announce(self) -> None:
        write_private_json(record_path(), self._asdict())

    def request(self, method: str, path: str, headers: dict[str, str], body: bytes, timeout: float) -> tuple[int, Any]:
        """One JSON exchange. ConnectionRefusedError means that the server did not take the request.

        On a bare socket because importing http.client takes longer than the rest of a hook.
        """
        fields = {"Host": self.url.removeprefix("http://"), "Content-Length": str(len(body)), **headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        with socket.create_connection(self.address, timeout) as connection:
            try:
                connection.sendall(f"{method} {path} HTTP/1.0\r\n{head}\r\n".encode() + body)
                connection.recv(1, socket.MSG_PEEK)
            except (ConnectionResetError, BrokenPipeError):
                # Except on Windows, a server that has read a request closes in order, even if it is killed.
                if sys.platform == "win32":
                    raise
                raise ConnectionRefusedError("the server stopped before it read the request") from None
            answer = connection.makefile("rb").read()
        status_line, _, rest = answer.partition(b"\r\n")
        try:
            return int(status_line[9:12]), json.loads(rest.partition(b"\r\n\r\n")[2] or b"null")
        except ValueError:
            raise ConnectionResetError("the server's answer was cut short") from None

    def call_mcp(self, token: str, message: bytes, timeout: float, **origin: str) -> tuple[int, Any]:
        return self.request("POST", "/mcp/", headers_for(token, origin), message, timeout)

    def is_healthy(self) -> bool:
        try:
            return self.request("GET", "/health", {}, b"", timeout=2) == (200, {"status": "ok"})
        except OSError:
            return False


def headers_for(token: str, origin: dict[str, str]) -> dict[str, str]:
    """`origin` is the caller's session, worktree and branch."""
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    for name, value in origin.items():
        headers[f"X-Throughline-{name.title()}"] = quote(value, safe="/:", errors="replace")
    return headers


def url_of(host: str, port: int) -> str:
    return f"http://{config.url_host(host)}:{port}"


def record_path() -> Path:
    return config.home() / "server.json"


def log_path() -> Path:
    return config.private_folder("logs") / "server.log"


def announced_server() -> RunningServer | None:
    """Tokens go only to the address that a live server of this home announced, never to whoever has the port."""
    record = read_json_object(record_path())
    if not record.keys() >= set(RunningServer._fields) or not is_locked(config.home() / "locks/server.lock"):
        return None
    return RunningServer(**{name: record[name] for name in RunningServer._fields})


def is_locked(path: Path) -> bool:
    """Asks the system directly, because importing the library that takes the lock would double a hook's time."""
    if sys.platform == "win32":  # there the file exists only while it is locked
        return path.exists()
    import fcntl

    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
