"""Stored values as forms hold them."""

from hashlib import sha256
from typing import Any

# What a person approves when they commit a package or ratify a decision.
_SUBSTANCE = (
    *("title", "paths_glob", "context", "decision", "alternatives", "consequences", "revisit_on"),
    *("goal", "acceptance_criteria", "out_of_scope", "decisions_made", "verification", "depends_on", "parent"),
)


def as_typed(value: Any) -> str:
    text = "\n".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fingerprint(value: Any) -> str:
    return sha256(as_typed(value).encode()).hexdigest()[:12]


def substance(record: Any) -> str:
    return fingerprint([fingerprint(getattr(record, name, None)) for name in _SUBSTANCE])
