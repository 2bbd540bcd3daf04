"""Reads JSON Lines as they are found: growing, compressed, rewritten or damaged."""

import codecs
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, Generic, TypeVar

import msgspec
from xxhash import xxh3_64

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")

CHUNK_BYTES = 512 << 10  # small enough to be decoded while it is still in the processor's cache
MAX_LINE_BYTES = 64 << 20
_HEAD_BYTES, _TAIL_BYTES = 4 << 20, 64 << 10
_MENDING_BYTES = 20 << 20  # each odd field costs one more pass over its line

READ_ERRORS = (OSError, EOFError, zstd.ZstdError)
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)


def open_transcript(path: str) -> IO[bytes]:
    return zstd.open(path) if path.endswith(".zst") else open(path, "rb")  # type: ignore[return-value]  # noqa: PTH123


def fingerprint(file: IO[bytes], length: int) -> int:
    """Of the first `length` bytes: all of them, or in a long file the first megabytes and the last."""
    file.seek(0)
    digest = xxh3_64(file.read(min(length, _HEAD_BYTES)))
    if length > _HEAD_BYTES:
        file.seek(length - _TAIL_BYTES)
        digest.update(file.read(_TAIL_BYTES))
    return digest.intdigest()


class Lenient(Generic[T]):
    """Decodes into a type. A field of another type is dropped, and bad characters are replaced."""

    def __init__(self, kind: type[T]) -> None:
        self._decoder = msgspec.json.Decoder(kind)
        self.strict_lines = self._decoder.decode_lines

    def decode(self, text: bytes | str | msgspec.Raw) -> T | None:
        try:
            return self._decoder.decode(text)
        except _DECODE_ERRORS:
            return self._mended(text if isinstance(text, str) else str(text, "utf-8", "replace"))

    def _mended(self, text: str) -> T | None:
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            value = json.loads(text, parse_constant=lambda _: None)
            for _ in range(4 + _MENDING_BYTES // (len(text) + 1000)):
                whole = re.sub(r"[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False))
                try:
                    return self._decoder.decode(whole)
                except msgspec.ValidationError as error:
                    _drop(value, str(error).partition(" - at `$")[2])
        return None


def _drop(value: Any, place: str) -> None:
    *path, last = (int(step) if step.isdecimal() else step for step in re.findall(r"[^.\[\]`]+", place))
    for step in path:
        value = value[step]
    del value[last]


class Position(msgspec.Struct):
    """How far a file has been read."""

    offset: int = 0
    fingerprint: int = 0
    skipped: int = 0

    def read_on(self, file: IO[bytes], records: Lenient[T]) -> Iterator[list[T]]:
        """The records after `offset`, a chunk at a time."""
        file.seek(self.offset)
        while chunk := file.read(CHUNK_BYTES):
            if not chunk.endswith(b"\n"):
                chunk += file.readline(MAX_LINE_BYTES)
            length = len(chunk)
            if not self.offset:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            try:
                found = records.strict_lines(chunk)
            except _DECODE_ERRORS:
                found, unfinished = self._line_by_line(chunk, records)
                if unfinished >= MAX_LINE_BYTES and (rest := _skip_line(file)):
                    self.skipped, length = self.skipped + 1, length + rest
                elif unfinished:  # still being written: it is read again, from its first byte, next time
                    self.offset += length - unfinished
                    yield found
                    return
            self.offset += length
            yield found

    def _line_by_line(self, chunk: bytes, records: Lenient[T]) -> tuple[list[T], int]:
        """The records, and the length of a last line that has no end yet and does not parse."""
        found: list[T] = []
        lines = chunk.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                found += records.strict_lines(line)
            except _DECODE_ERRORS:
                if len(line) < MAX_LINE_BYTES and (record := records.decode(line)) is not None:
                    found.append(record)
                elif number == len(lines):
                    return found, len(line)
                else:
                    self.skipped += 1
        return found, 0


def _skip_line(file: IO[bytes]) -> int:
    """The length of the rest of the line, or 0 if it has no end yet."""
    length = 0
    while piece := file.readline(CHUNK_BYTES):
        length += len(piece)
        if piece.endswith(b"\n"):
            return length
    return 0
