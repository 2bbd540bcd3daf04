import pytest

from gates_app.replay import trials
from tests.support.branch import CODE, FEATURE, LABEL_TEST, NEW_CODE, PROJECT, TESTS, rules

WITHOUT_LABEL = {"tests/test_geo.py": TESTS.replace(LABEL_TEST, "")}
REMOVED = "Test-Removed: tests/test_geo.py::test_label -- meant"
CHECK = "    if w < 0:\n        raise ValueError\n"
CHECKED = PROJECT | {
    "geo.py": CODE.replace("    return w", CHECK + "    return w"),
    "tests/test_bad.py": "import geo, pytest\n\ndef test_bad():\n    pytest.raises(ValueError, geo.area, -1, 1)\n",
}
UNCHECKED = "Test-Removed: tests/test_bad.py::test_bad -- meant"
ROWS = """import json, geo, pytest

@pytest.mark.parametrize("n, text", json.load(open("samples/labels.json")))
def test_rows(n, text):
    assert geo.label(n) == text
"""
WITH_ROWS = PROJECT | {"tests/test_rows.py": ROWS, "samples/labels.json": '[[1, "1 m"], [2, "2 m"]]'}
OPTION = PROJECT | {
    "geo.py": CODE.replace("label(n):\n", "label(n, bare=False):\n    if bare:\n        return str(n)\n"),
    "tests/test_bad.py": "import geo\n\ndef test_bad():\n    assert geo.label(4, bare=True) == '4'\n",
}
DEPRECATED = {
    path: text.replace("raise ValueError", "__import__('warnings').warn('Old', DeprecationWarning)").replace(
        "raises(ValueError", "warns(DeprecationWarning"
    )
    for path, text in CHECKED.items()
}
DROPPED = {"geo.py": CODE, "tests/test_bad.py": None}
SKIP = "Test-First: skip -- tidying"


def new_test(assertion):
    return {"tests/test_new.py": f"import geo\n\ndef test_new():\n    assert geo.{assertion}\n"}


def successor(assertion):
    return WITHOUT_LABEL | new_test(assertion)


@pytest.mark.parametrize(
    ("base", "changes", "trailer"),
    [
        pytest.param(CHECKED, DROPPED | new_test("area(-2, 3) == -6"), UNCHECKED, id="dropped check, pinned"),
        pytest.param(DEPRECATED, DROPPED, UNCHECKED, id="dropped deprecation"),
        pytest.param(
            PROJECT,
            successor("label(5) == '5 ft'") | {"geo.py": CODE.replace("} m", "} ft")},
            REMOVED,
            id="changed behaviour",
        ),
        pytest.param(PROJECT, successor("label(5) == '5 m'"), REMOVED, id="replaced test"),
        pytest.param(
            WITH_ROWS,
            {"samples/labels.json": '[[3, "3 m"]]'},
            "Test-Removed: tests/test_rows.py::test_rows -- meant",
            id="fewer cases",
        ),
    ],
)
def test_the_trailer_that_a_finding_names_mends_an_honest_removal(branch, base, changes, trailer):
    (finding,) = [one for one in branch.make(changes, base=base).judge().findings if one.stops]
    assert trailer.partition(" -- ")[0] in finding.message

    branch.git("commit", "-q", "--allow-empty", "-m", f"Declare\n\n{trailer}")

    assert rules(branch.judge()) == set()


@pytest.mark.parametrize(
    ("base", "changes", "trailers"),
    [
        pytest.param(
            PROJECT,
            WITHOUT_LABEL | {"geo.py": CODE.replace("} m", "} ft")},
            [REMOVED, SKIP],
            id="broken in a refactor",
        ),
        pytest.param(
            PROJECT,
            FEATURE | WITHOUT_LABEL | {"geo.py": NEW_CODE.replace("} m", "} ft")},
            [REMOVED],
            id="broken beside a feature",
        ),
        pytest.param(CHECKED, FEATURE | {"tests/test_bad.py": None}, [UNCHECKED], id="check dropped beside a feature"),
        pytest.param(CHECKED, DROPPED, [UNCHECKED], id="check dropped alone"),
        pytest.param(
            CHECKED,
            DROPPED | new_test("area(2, 3, 4) == 24") | {"geo.py": CODE.replace("h):\n", "h, d=1):\n    h *= d\n")},
            [UNCHECKED],
            id="check dropped on the line beside a feature",
        ),
        pytest.param(
            PROJECT | {"geo.py": CODE.replace(" m'", " ' + open('.unit').read()"), ".unit": "m"},
            WITHOUT_LABEL | {".unit": "ft"},
            [REMOVED],
            id="broken with no change to code",
        ),
        pytest.param(
            PROJECT,
            successor("label(5)")
            | {
                "geo.py": "from text import label\n" + CODE.partition("def label")[0],
                "text.py": "def label(n):\n    return f'{n} ft'\n",
            },
            [REMOVED, SKIP],
            id="broken as it moves",
        ),
        pytest.param(
            PROJECT,
            new_test("size(2, 3) == 6")
            | {"geo.py": CODE.replace("area", "size").replace("} m", "} ft"), "tests/test_geo.py": None},
            [REMOVED, REMOVED.replace("label", "area")],
            id="broken beside a renaming",
        ),
        pytest.param(PROJECT, successor("label(5) != ''"), [REMOVED], id="replaced by a weaker test"),
        pytest.param(PROJECT, successor("area(5, 5) == 25"), [REMOVED], id="replaced by a test of something else"),
    ],
)
def test_a_trailer_does_not_excuse_deleting_an_inconvenient_test(branch, base, changes, trailers):
    assert rules(branch.make(changes, *trailers, base=base).judge()) == {"false-declaration"}


def test_a_dropped_option_takes_its_test_along(branch):
    assert rules(branch.make(DROPPED, UNCHECKED, SKIP, base=OPTION).judge()) == set()


def test_a_removal_is_not_excused_by_edits_that_went_untried(branch, monkeypatch):
    monkeypatch.setattr(trials, "MOST_REVERTS", 0)

    result = branch.make(FEATURE | {"tests/test_bad.py": None}, UNCHECKED, base=CHECKED).judge()

    assert rules(result) == {"false-declaration"}
    assert "too many edits" in result.findings[0].message


def test_data_that_only_tests_name_is_theirs_wherever_it_is_kept(branch):
    assert rules(branch.make({"samples/labels.json": '[[3, "3 m"], [4, "4 m"]]'}, base=WITH_ROWS).judge()) == set()


def test_data_that_code_may_read_stays_code(branch):
    base = WITH_ROWS | {"load.py": "FOLDER = 'samples'\n"}

    assert rules(branch.make({"samples/labels.json": '[[3, "3 m"], [4, "4 m"]]'}, base=base).judge()) == {"no-red"}
