"""The shared server, as a joined folder sees it. Hooks and the relay import this, but only in such a folder."""

import json
import re
import threading
import time
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from throughline_site.core.local import LocalState
from throughline_site.core.refusals import BY_CODE, Forbidden, Invalid, Refusal, WrongState
from throughline_site.core.running import headers_for

CONNECT_SECONDS, CALL_SECONDS, OFFLINE_SECONDS = 5, 60, 30
MOST_ANSWER_BYTES = 64 << 20


class Unreachable(ConnectionRefusedError):
    """Nothing was sent."""


def checked_url(text: str, *, allow_http: bool) -> str:
    try:
        parts = urlsplit(text.strip() if "://" in text else f"https://{text.strip()}")
        host, _port = parts.hostname or "", parts.port
        is_plain = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc, re.ASCII) and host.encode("idna")
    except ValueError:
        is_plain = None
    if not is_plain or parts.scheme not in ("http", "https") or parts.path.strip("/") or parts.query:
        raise Invalid("That is not a server's address; give it as https://HOST or https://HOST:PORT, and nothing more.")
    if parts.scheme == "http" and not (allow_http or _is_loopback(host)):
        raise Invalid(f"Plain HTTP would show the token to the network; use https://{parts.netloc}, or --allow-http.")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Remote(NamedTuple):
    url: str
    ca_file: str = ""
    role: str = ""  # lowers the token's
    offline_path: Path | None = None

    @classmethod
    def of(cls, local: LocalState, role: str) -> "Remote":
        return cls(local.joined["url"], local.joined["ca_file"], role, local.folder / "offline")

    def seems_offline(self) -> bool:
        """Then hooks do not wait for it. Everything else still tries, and any answer ends that."""
        with suppress(OSError):
            return bool(self.offline_path and 0 <= time.time() - self.offline_path.stat().st_mtime < OFFLINE_SECONDS)
        return False

    def request(self, method: str, path: str, headers: dict[str, str], body: bytes, timeout: float) -> tuple[int, Any]:
        """One JSON exchange. On a thread, because a socket's timeout covers neither DNS nor an answer that drips."""
        outcome: list[Any] = []
        undecided = threading.Lock()  # taken either to send, or to give up

        def exchange() -> None:
            try:
                connection = self._connect(min(timeout, CONNECT_SECONDS))
                try:
                    if undecided.acquire(blocking=False):
                        connection.sock.settimeout(timeout)
                        actor = {"X-Throughline-Actor": self.role} if self.role else {}
                        connection.request(method, path, body, headers | actor)
                        outcome.append(_read(connection.getresponse()))
                finally:
                    connection.close()
            except Exception as error:
                outcome.append(error)

        (thread := threading.Thread(target=exchange, daemon=True)).start()
        thread.join(min(timeout, CONNECT_SECONDS))
        if was_sent := not undecided.acquire(blocking=False):
            thread.join(max(timeout - CONNECT_SECONDS, 0))
        result = outcome[0] if outcome else TimeoutError("timed out")
        self._note(is_offline=isinstance(result, Exception))
        if isinstance(result, Exception):
            raise (ConnectionResetError if was_sent else Unreachable)(getattr(result, "strerror", None) or str(result))
        return result  # type: ignore[no-any-return]

    def call_mcp(self, token: str, message: bytes, timeout: float, **origin: str) -> tuple[int, Any]:
        return self.request("POST", "/mcp/", headers_for(token, origin), message, timeout)

    def post(self, token: str, route: str, arguments: object, **origin: str) -> Any:
        """An operation's result, or its refusal."""
        headers, body = headers_for(token, origin) | {"Accept": "application/json"}, json.dumps(arguments).encode()
        try:
            status, answer = self.request("POST", f"/api/{route}/", headers, body, CALL_SECONDS)
        except OSError as error:
            raise self.trouble(error) from None
        if 200 <= status < 300:
            return answer
        raise self.refusal(status, answer)

    def trouble(self, error: OSError) -> Refusal:
        if not isinstance(error, Unreachable):
            return WrongState(
                f"{self.url} did not answer ({error}). The call may have taken effect, "
                "so read the record before you repeat it."
            )
        if "CERTIFICATE" in str(error):
            return Forbidden(
                f"The certificate of {self.url} is not trusted ({error}); "
                "for a private authority, set SSL_CERT_FILE and run `throughline join` again."
            )
        return WrongState(f"{self.url} cannot be reached ({error}), so nothing was done; try again when it can.")

    def refusal(self, status: int, answer: object) -> Refusal:
        if status == 401:
            return Forbidden(f"{self.url} does not accept the token; run `throughline join {self.url}` with a new one.")
        said = str(answer.get("error", "")) if isinstance(answer, dict) else ""
        code, _, words = said.partition(": ")
        return BY_CODE[code](words) if code in BY_CODE else WrongState(f"{self.url} answered {status}. {said}".strip())

    def _connect(self, seconds: float) -> Any:
        import http.client  # which follows no redirect and asks no proxy, so the token goes to this address alone

        parts = urlsplit(self.url)
        connection = http.client.HTTPConnection(parts.netloc, timeout=seconds)
        if parts.scheme == "https":
            connection = http.client.HTTPSConnection(parts.netloc, timeout=seconds, context=_trusting(self.ca_file))
        connection.connect()
        return connection

    def _note(self, *, is_offline: bool) -> None:
        with suppress(OSError):
            if self.offline_path:
                self.offline_path.touch(0o600) if is_offline else self.offline_path.unlink()


@cache
def _trusting(ca_file: str) -> Any:
    import ssl

    return ssl.create_default_context(cafile=ca_file or None)


def _read(response: Any) -> tuple[int, Any]:
    content = response.read(MOST_ANSWER_BYTES)
    try:
        return response.status, json.loads(content or b"null")
    except (ValueError, RecursionError):
        raise ValueError(f"its answer, with status {response.status}, is not Throughline's") from None
