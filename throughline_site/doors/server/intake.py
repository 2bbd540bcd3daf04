"""Limits on what Daphne takes in. By itself it stores a whole body, of any size, before the application hears of it."""

from contextlib import suppress
from functools import partial
from http import HTTPStatus
from io import BytesIO
from typing import Any, ClassVar

import msgspec
from daphne.http_protocol import WebRequest
from daphne.ws_protocol import WebSocketProtocol

from throughline_site.core import config
from throughline_site.core.refusals import Invalid, Refusal
from throughline_site.doors.http_refusals import Busy, TooLarge, answer_to

SMALL_BYTES, MOST_HELD_BYTES = 32 << 10, 128 << 20
MOST_MESSAGE_BYTES, MOST_UNREAD_MESSAGES = 1024, 100
LINGER_SECONDS, OPEN_FILES = 2, 10_240


class BoundedRequest(WebRequest):  # type: ignore[misc]
    _held_by_all: ClassVar[int] = 0
    _size = _held = 0
    _is_refused = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, parsePOSTFormSubmission=False)  # Twisted would, on the loop, for anyone

    def gotLength(self, length: int | None) -> None:
        self.content = BytesIO()
        self.requestHeaders.removeHeader(b"daphne-root-path")  # it would let a client rewrite every link
        if length and length > config.MAX_REQUEST_BYTES:
            self._refuse(TooLarge())

    def handleContentChunk(self, data: bytes) -> None:
        if self._is_refused:
            return
        self._size += len(data)
        self._hold(self._size if self._size > SMALL_BYTES else 0)  # ordinary calls go on, whoever has filled the room
        if self._size > config.MAX_REQUEST_BYTES:
            self._refuse(TooLarge())
        elif self._held and BoundedRequest._held_by_all > MOST_HELD_BYTES:
            self._refuse(Busy(f"The server holds its limit of {MOST_HELD_BYTES >> 20} MiB of requests; try again."))
        else:
            self.content.write(data)

    def requestReceived(self, *arguments: Any) -> None:
        if self._is_refused:
            self.channel.loseConnection()
        else:
            super().requestReceived(*arguments)

    def finish(self) -> None:
        self._hold(0)
        super().finish()

    def connectionLost(self, reason: Any) -> None:
        self._hold(0)
        super().connectionLost(reason)

    def _hold(self, size: int) -> None:
        if size != self._held:  # writing to a class empties the interpreter's caches of it
            BoundedRequest._held_by_all += size - self._held
            self._held = size

    def _refuse(self, refusal: Refusal) -> None:
        self._is_refused, self.content = True, BytesIO()
        self._hold(0)
        self.requestHeaders.removeHeader(b"expect")
        _answer_and_hang_up(self.channel, refusal)


def _answer_and_hang_up(channel: Any, refusal: Refusal) -> None:
    """What still comes is dropped for a moment, as most clients read no answer until they have sent it all."""
    status, said, own = answer_to(refusal)
    body = msgspec.json.encode(said)
    headers = {"Content-Type": "application/json", "Content-Length": len(body), "Connection": "close", **own}
    head = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {value}" for name, value in headers.items())]
    channel.transport.write("\r\n".join([*head, "", ""]).encode() + body)
    channel.dataReceived = lambda data: None
    channel.callLater(LINGER_SECONDS, channel.transport.abortConnection)


def _refuse_long_line(channel: Any, line: bytes) -> None:
    """Twisted would hang up without a word."""
    limit = f"{channel.MAX_LENGTH >> 10} KiB"
    _answer_and_hang_up(channel, Invalid(f"The address or a header is over the limit of {limit}; shorten it."))


class BoundedSocket(WebSocketProtocol):  # type: ignore[misc]
    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        if self.application_queue.qsize() < MOST_UNREAD_MESSAGES:
            super().onMessage(payload, isBinary)
        else:
            self.dropConnection(abort=True)

    def sendMessage(self, *arguments: Any, **options: Any) -> None:
        """Autobahn holds what it sends to the limit on what it receives, and a page's push is far longer."""
        self.maxMessagePayloadSize = 0
        try:
            super().sendMessage(*arguments, **options)
        finally:
            self.maxMessagePayloadSize = MOST_MESSAGE_BYTES


def bound(server: Any) -> None:
    """Daphne makes its factories as it starts, so this is for the moment before it accepts a connection."""
    _allow_connections()
    build = server.http_factory.buildProtocol

    def build_bounded(address: Any) -> Any:
        protocol = build(address)
        protocol.requestFactory = BoundedRequest
        protocol._channel.lineLengthExceeded = partial(_refuse_long_line, protocol._channel)
        return protocol

    server.http_factory.buildProtocol = build_bounded
    server.ws_factory.protocol = BoundedSocket
    server.ws_factory.setProtocolOptions(
        maxMessagePayloadSize=MOST_MESSAGE_BYTES, maxFramePayloadSize=MOST_MESSAGE_BYTES
    )


def _allow_connections() -> None:
    """Each is an open file, and a shell allows 1,024 of those on Linux and 256 on macOS."""
    with suppress(ImportError, ValueError):
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < now < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, OPEN_FILES) if most > 0 else OPEN_FILES, most))
