"""Log lines, as text or as JSON, with no secret in them."""

import json
import logging
import re
from datetime import UTC, datetime

_SECRET = re.compile(
    r"(?<=\btl_)[0-9a-f]{8,}|(?<=Bearer )(?!TOKEN)\S+|(?<=://)[^/\s]*:[^/\s]*(?=@)|(?<=password=)[^&\s]+"
)


def redacted(text: str) -> str:
    return _SECRET.sub("***", text)


class Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": redacted(record.getMessage()),
        }
        if record.exc_info:
            line["traceback"] = redacted(self.formatException(record.exc_info))
        return json.dumps(line)
