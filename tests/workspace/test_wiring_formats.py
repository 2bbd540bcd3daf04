import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from throughline_site.workspace.wiring.entries import Hook, Items, Server, Unusable
from throughline_site.workspace.wiring.files import Json, Lines, Toml
from throughline_site.workspace.wiring.json_text import rewrite

SERVER = Server(
    ("mcp_servers",), ["throughline"], {"command": "/bin/tl", "args": ["mcp"], "env": {"THROUGHLINE_HOME": "/h"}}
)
words = st.text('ab"\\é ,:{]', max_size=3)
values = st.recursive(
    st.none() | st.integers(2, 9) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)
objects = st.dictionaries(words, values, max_size=4)
layouts = st.sampled_from(
    [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}, {"indent": 4, "ensure_ascii": False}]
)


@given(objects, objects, layouts)
def test_rewritten_json_holds_the_new_value(old, new, layout):
    assert json.loads(rewrite(json.dumps(old, **layout), old | new)) == old | new
    assert json.loads(rewrite(json.dumps(old, **layout), new)) == new


@given(objects.filter(bool), layouts)
def test_adding_to_json_and_taking_out_restores_every_byte(document, layout):
    text = json.dumps(document | {"permissions": {"allow": ["Bash(ls)"]}}, **layout) + "\n"
    ours = Json([Items(("permissions", "allow"), ["x"]), Hook("Start", "start", "THROUGHLINE_HOME=/h tl hook start")])

    added = ours.edit(text, add=True)

    assert json.loads(added)["permissions"]["allow"] == ["Bash(ls)", "x"]
    assert ours.edit(added, add=True) == added
    assert ours.edit(added, add=False) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# Mine\nmodel = "o"  # the best\n',
        'model = "o"',
        'a.b = 1\n\n[mcp_servers.mine]  # keep\ncommand = "m"\n\n# Trust\n[projects."/x"]\ntrust_level = "trusted"\n',
        '[mcp_servers.a]\ncommand = "a"\n[other]\nx = 1\n[mcp_servers.b]\ncommand = "b"\n',
        'mcp_servers = { mine = { command = "m" } }\n',
        'mcp_servers.mine.command = "m"\nmodel = "o"\n',
    ],
)
def test_toml_keeps_its_content_and_comments(text):
    ours = Toml(SERVER)

    added = ours.edit(text, add=True)

    assert tomllib.loads(added)["mcp_servers"]["throughline"] == SERVER.definition
    assert ours.edit(added, add=True) == added
    assert ours.edit(added, add=False).replace(" ", "") == text.replace(" ", "")


def test_a_comment_that_follows_our_toml_table_survives_its_removal():
    later = '\n# My own server\n[mcp_servers.mine]\ncommand = "m"\n'

    assert Toml(SERVER).edit(Toml(SERVER).edit("", add=True) + later, add=False).strip() == later.strip()


def test_a_moved_installation_updates_our_entry_and_keeps_what_was_added_to_it():
    old = '[mcp_servers.throughline]\ncommand = "/old"\nargs = ["mcp"]\nenabled = true\n'
    old += 'env = { THROUGHLINE_HOME = "/o", A = "b" }\n'

    entry = tomllib.loads(Toml(SERVER).edit(old, add=True))["mcp_servers"]["throughline"]

    assert entry == SERVER.definition | {"enabled": True, "env": {"THROUGHLINE_HOME": "/h", "A": "b"}}


def test_someone_elses_server_of_our_name_is_not_replaced():
    with pytest.raises(Unusable, match="another MCP server named throughline"):
        Toml(SERVER).edit('[mcp_servers.throughline]\nurl = "http://localhost:1/mcp"\n', add=True)


@pytest.mark.parametrize("text", ["", "*.log", "*.log\n", "# mine\n\n"])
def test_a_block_of_lines_comes_out_as_it_went_in(text):
    ours = Lines(["/.docs/"])

    added = ours.edit(text, add=True)

    assert added.splitlines()[-2] == "/.docs/"
    assert ours.edit(added, add=False) == text
