import msgspec

from benchmarks import scenario
from benchmarks.figures import Figure, at_most, table
from throughline_site.core.operations import all_operations


def test_the_scenario_calls_operations_with_their_own_arguments():
    calls, known = [], dict.fromkeys(("package", "session", "tdd"), "x")

    def call(name, variant="", /, **arguments):
        calls.append(msgspec.convert(arguments, all_operations()[name].arguments))
        return {"id": 1}

    for feature in scenario.FEATURES.values():
        feature(call, call, "id", known)

    assert len({type(one) for one in calls}) > len(all_operations()) / 2


def test_a_row_shows_its_median_and_its_worst_and_names_what_missed():
    def figures(*values):
        return [Figure("Read", "MCP", value, ("peer", 2), at_most(2), f"call{value}") for value in values]

    row = table({"small": figures(9), "large": figures(1, 2, 5)}).splitlines()[-1]

    assert row == "| Read | MCP | 9 | 2 (5) | peer: 2 / 2 | at most 2 of it; **missed** `call5` |"
