"""The six commands for agents. Each is one Markdown file, served as an MCP prompt and installed as a skill."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

NAMES = ("bootstrap-project", "prd-author", "tdd-author", "adr-new", "build-tdds", "implement-status")


class Playbook(NamedTuple):
    name: str
    description: str
    text: str


@cache
def playbooks() -> dict[str, Playbook]:
    """A file's first paragraph is its description. The ground rules follow every text."""
    parts = {name: _read(name).partition("\n\n") for name in NAMES}
    return {
        name: Playbook(name, " ".join(description.split()), f"{text}\n{_read('ground-rules')}")
        for name, (description, _, text) in parts.items()
    }


def _read(name: str) -> str:
    return Path(__file__).with_name(f"{name}.md").read_text("utf-8")
