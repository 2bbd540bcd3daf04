import pytest
from hypothesis import given
from hypothesis import strategies as st

from throughline_site.core.globs import Index, covers, meet, strays


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("cart", "cart/tax/rates.py", "cartoon/a.py"),
        ("./cart/", "cart/a.py", "src/cart/a.py"),
        ("cart\\tax.py", "cart/tax.py", "cart/tax.pyc"),
        ("cart/*.py", "cart/a.py", "cart/tax/a.py"),
        ("cart/*", "cart/tax/a.py", "a.py"),
        ("src/**/x.py", "src/x.py", "src/ax.py"),
        ("src/**/x.py", "src/a/b/x.py", "lib/a/x.py"),
        ("src/**.py", "src/a/b/x.py", "src/a/b/x.js"),
        ("apps/plugin-*", "apps/plugin-a/src/x.js", "apps/core/plugin-a.js"),
        ("apps/*.app/", "apps/a.app/x.js", "apps/a.app"),
        ("*.sql", "db/one.sql", "db/one.py"),
        ("README.md", "README.md", "docs/README.md"),
        ("web/*.{ts,tsx}", "web/a.tsx", "web/a.js"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/list/page.tsx"),
    ],
)
def test_what_a_pattern_covers(pattern, inside, outside):
    assert covers([pattern], inside)
    assert not covers([pattern], outside)


@pytest.mark.parametrize(("one", "other"), [("cart/**", "web/**"), ("*.sql", "a/b.py"), ("a/*.py", "a/*.js")])
def test_patterns_that_share_no_file(one, other):
    assert not meet([one], [other])


def test_a_pattern_of_many_choices_or_stars_is_still_answered():
    assert not covers(["{a,b}" * 60, "**/" * 60 + "x", "*a" * 60 + "b"], "a/" * 50 + "a" * 100)


folders = st.lists(st.sampled_from(["a", "b", "*", "**", "a*"]), max_size=3)
patterns = st.builds(lambda at, end: "/".join(at + end), folders, st.sampled_from([[], ["x.py"], ["*.py"], ["x.*"]]))


@given(patterns, patterns, st.lists(st.sampled_from(["a", "b", "ab"]), max_size=3), st.sampled_from(["x.py", "x.js"]))
def test_patterns_that_cover_one_file_meet(one, other, at, name):
    path = "/".join([*at, name])
    assert meet([one], [other]) or not (covers([one], path) and covers([other], path))


def test_only_the_files_that_the_gate_takes_for_tests_are_always_in_scope():
    paths = ["a/test_b.py", "a/b_spec.rb", "a/b.test.tsx", "pytest.ini", "a/openapi_spec.py", "a/test.html"]

    assert [path for path in paths if strays([["src"]], path)] == ["a/openapi_spec.py", "a/test.html"]


odd_patterns = patterns | st.sampled_from(["*.js", "*.", ".py", "a/x.js", "[ab]/x.py", "{a,b}/x.p?", "a.d/", "", "."])


@given(st.lists(st.lists(odd_patterns, max_size=2), min_size=20, max_size=20), st.lists(odd_patterns, max_size=2))
def test_an_index_finds_what_trying_each_finds(sets, wanted):
    assert Index(sets).meeting(wanted) == [number for number, one in enumerate(sets) if meet(one, wanted)]
