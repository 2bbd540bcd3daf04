"""What a client sends a hook. Any field may be missing, or of another type."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

Event = dict[str, Any]


def as_event(sent: bytes) -> Event:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(sent), dict):
            return event
    return {}


def text_in(event: Event, name: str) -> str:
    return value if isinstance(value := event.get(name), str) else ""


def folder_of(event: Event) -> Path:
    return Path(text_in(event, "cwd") or Path.cwd())
