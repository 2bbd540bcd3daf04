import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from throughline_site.core.markdown import inline, quote

hostile = st.lists(
    st.sampled_from(["@.env", "\\", "\n", "\r", "\u2028", "```", "# ", "<b>", "![x](y)", " ", "a", "\x1b", "\t"])
).map("".join)


@given(hostile)
def test_every_mention_is_escaped(text):
    for written in (inline(text), quote(text)):
        assert all(len(slashes) % 2 for slashes in re.findall(r"(\\*)@", written))


@given(hostile)
def test_quoted_text_cannot_leave_its_quote_or_become_markup(text):
    tokens = MarkdownIt().parse(f"{quote(text)}\n\n## Next")

    outermost = [token.type for token in tokens if token.level == 0]
    assert outermost == ["blockquote_open", "blockquote_close", "heading_open", "heading_close"]
    kinds = {token.type for block in tokens for token in [block, *(block.children or [])]}
    assert not kinds & {"html_block", "html_inline", "image"}


@given(hostile)
def test_inline_text_is_one_printable_line(text):
    assert inline(text).isprintable()
