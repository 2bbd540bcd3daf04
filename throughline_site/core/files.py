"""Whole-file reads and writes."""

import json
import os
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """A reader sees the old file or the new one, never a part. An existing file keeps its permissions."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o777)
            file.write(content)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def read_json_object(path: Path) -> dict[str, Any]:
    """A missing or malformed file counts as empty."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def write_private_json(path: Path, value: object) -> None:
    content = json.dumps(value, indent=2).encode() + b"\n"
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content, private=True)
