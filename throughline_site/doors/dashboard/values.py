"""Stored values as forms hold them."""

from hashlib import sha256
from typing import Any

# What a person approves when they commit a package or ratify a decision.
_SUBSTANCE = (
    *("title", "paths_glob", "context", "decision", "alternatives", "consequences", "revisit_rule"),
    *("goal", "acceptance_criteria", "out_of_scope", "decisions_made", "verification", "depends_on", "parent"),
)


def as_typed(value: Any) -> str:
    text = "\n".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_lines(value: Any) -> str:
    """Any JSON, as indented text."""
    if isinstance(value, dict):
        texts = ((name, as_lines(item)) for name, item in value.items())
        return "\n".join(f"{name}: " + text.replace("\n", "\n  ") for name, text in texts if text)
    if isinstance(value, list):
        return ("\n\n" if value and isinstance(value[0], dict) else "\n").join(map(as_lines, value))
    return ("yes" if value else "no") if isinstance(value, bool) else as_typed(value)


def fingerprint(value: Any) -> str:
    return sha256(as_typed(value).encode()).hexdigest()[:12]


def substance(record: Any) -> str:
    return fingerprint([fingerprint(getattr(record, name, None)) for name in _SUBSTANCE])
