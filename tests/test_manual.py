"""The commands that the manual shows."""

import re
from pathlib import Path

import click
import pytest

from throughline_site.doors.cli.root import root

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def in_blocks(text):
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))
    return re.findall(r"(?m)^throughline (.+)", blocks)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_option_on_a_page_exists(page):
    text = page.read_text("utf-8")
    for line in (*in_blocks(text), *re.findall(r"`throughline ([a-z][^`]*)`", text)):
        command, words = root(), re.sub(r'"[^"]*"|#.*', "", line).split()
        while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        options = {option for param in command.params for option in (*param.opts, *param.secondary_opts)}
        if command.name not in ("mcp", "hook"):  # which read their own arguments
            assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= {*options, "--help"}, line
