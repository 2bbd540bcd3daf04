from benchmarks import scenario
from benchmarks.figures import Figure, at_most, table
from throughline_site.core.operations import all_operations


def test_every_operation_is_timed_or_excused():
    timed, known = set(), dict.fromkeys(("package", "session", "tdd"), "x")
    for feature in scenario.FEATURES.values():
        feature(lambda name, /, *_, **__: timed.add(name), lambda name, /, **_: {"id": 1}, "id", known)

    assert sorted([*timed, *scenario.NOT_CALLED]) == list(all_operations())


def test_a_row_shows_its_median_and_its_worst_and_names_what_missed():
    def figures(*values):
        return [Figure("Read", "MCP", value, ("peer", 2), at_most(2), f"call{value}") for value in values]

    row = table({"small": figures(9), "large": figures(1, 2, 5)}).splitlines()[-1]

    assert row == "| Read | MCP | 9 | 2 (5) | peer: 2 / 2 | at most 2 of it; **missed** `call5` |"
