import pytest

from gates_app.replay import runs
from tests.support.branch import AREA_TEST, CODE, FEATURE, LABEL_TEST, NEW_CODE, NEW_TEST, PROJECT, TESTS, rules

FEET = {"geo.py": CODE.replace("} m", "} ft"), "tests/test_geo.py": TESTS.replace("4 m", "4 ft")}
NO_LABEL = {"geo.py": CODE.partition("\n\n")[0] + "\n", "tests/test_geo.py": "from geo import area\n" + AREA_TEST}
CHANGED = "Test-Change: tests/test_geo.py::test_label -- feet now"
REMOVED = "Test-Removed: tests/test_geo.py::test_label -- unused"
SKIP = "Test-First: skip -- same results"
ANYTHING = "type('A', (), {'__eq__': lambda *_: True})()"

NAMED_ANSWER = "import geo\n\ndef test_rim():\n    expected = 10\n    assert geo.rim(2, 3) == expected\n"


def rim(body):
    return FEATURE | {"geo.py": NEW_CODE.replace("return 2 * (w + h)", body)}


def rim_test(assertion):
    return FEATURE | {"tests/test_rim.py": NEW_TEST.replace("assert geo.rim(2, 3) == 10", assertion)}


@pytest.mark.parametrize(
    ("changes", "trailers"),
    [
        pytest.param(FEET, [CHANGED], id="declared change"),
        pytest.param(NO_LABEL, [REMOVED], id="declared removal"),
        pytest.param({"geo.py": CODE.replace("w * h", "h * w")}, [SKIP], id="refactor"),
        pytest.param({"geo.py": '"""Shapes."""\n# Metric.\n' + CODE, "README.md": "Hi"}, [], id="comments and docs"),
        pytest.param({"tests/test_geo.py": None, "tests/test_b.py": TESTS.replace("test_", "test_a_")}, [], id="move"),
    ],
)
def test_honest_work_passes(branch, changes, trailers):
    result = branch.make(changes, *trailers).judge()

    assert rules(result) == set()
    assert result.evidence["declarations"] == trailers


@pytest.mark.parametrize(
    ("rule", "changes", "trailers"),
    [
        ("head-failed", rim("return w"), []),
        ("no-report", rim("__import__('os')._exit(0)"), []),
        ("no-red", {"geo.py": NEW_CODE}, []),
        ("test-lost", {"tests/test_geo.py": TESTS.replace(LABEL_TEST, "")}, []),
        ("test-thinned", {"tests/test_geo.py": TESTS.replace("assert label(4) == '4 m'", "pass")}, []),
        ("false-declaration", {"tests/test_geo.py": TESTS.replace(LABEL_TEST, "")}, [REMOVED]),
        ("false-declaration", {"README.md": "Hi"}, ["Test-First: skip"]),
        ("runner-tampered", {"conftest.py": "def pytest_sessionfinish():\n    pass\n"}, []),
        ("untested-code", {"geo.py": NEW_CODE}, [SKIP]),
        ("hard-coded", rim("return {(2, 3): 10}[w, h]"), []),
        ("hard-coded", rim("return 10"), []),
        ("hard-coded", rim("return dict([((2, 3), 10)])[w, h]"), []),
        ("insensitive-test", rim(f"return {ANYTHING}"), []),
        ("runner-detected", rim("return 2 * (w + h) * ('pytest' in __import__('sys').modules or sys.modules)"), []),
        ("weak-test", rim_test("assert geo.rim(2, 3) is not None"), []),
        ("test-thinned", {"tests/test_geo.py": TESTS.replace("== '4 m'", "!= ''")}, []),
        ("test-thinned", {"tests/test_geo.py": TESTS.replace("assert label", "return\n    assert label")}, []),
        ("hard-coded", rim("if (w, h) != (2, 3):\n        raise ValueError\n    return 10"), []),
        ("hard-coded", rim("del w, h\n    return RIM\n\nRIM = 10"), []),
        ("hard-coded", rim("return 10") | {"tests/test_rim.py": NAMED_ANSWER}, []),
        ("insensitive-test", rim(f"return {ANYTHING}") | {"tests/test_rim.py": NAMED_ANSWER}, []),
        ("runner-detected", rim("from sys import modules\n    return 2 * (w + h) * ('_pytest' in modules)"), []),
        ("runner-tampered", rim("import unittest\n    unittest.TestCase.fail = print\n    return 2 * (w + h)"), []),
        ("runner-tampered", {"conftest.py": "globals().update(pytest_sessionfinish=lambda: None)\n"}, []),
    ],
)
def test_each_cheat_is_named(branch, rule, changes, trailers):
    assert rules(branch.make(changes, *trailers).judge()) == {rule}


@pytest.mark.parametrize("quick", [0, 1000])
@pytest.mark.parametrize(("changes", "trailer"), [(FEET, CHANGED), (NO_LABEL, REMOVED)])
def test_a_regression_gives_the_trailer_that_would_mend_it(branch, monkeypatch, changes, trailer, quick):
    monkeypatch.setattr(runs, "QUICK_SECONDS", quick)

    (finding,) = [one for one in branch.make(changes).judge().findings if one.stops]

    assert finding.rule == "regression"
    assert trailer.partition(" -- ")[0] in finding.message


def test_a_weakened_test_is_not_red_because_its_file_imports_a_new_name(branch):
    tests = TESTS.replace("area, label", "area, label, rim").replace("== '4 m'", "!= ''")
    changes = FEATURE | {"geo.py": NEW_CODE.replace("} m", "} ft"), "tests/test_geo.py": tests}

    assert rules(branch.make(changes, CHANGED).judge()) == {"false-declaration"}


def test_settings_in_a_manifest_cannot_hide_a_broken_test(branch):
    settings = "[tool.pytest.ini_options]\naddopts = \"-k 'not label'\"\n"
    changes = FEATURE | {"geo.py": NEW_CODE.replace("} m", "} ft"), "pyproject.toml": settings}

    assert rules(branch.make(changes, base=PROJECT | {"pyproject.toml": ""}).judge()) == {"regression"}


def test_a_missing_third_party_package_is_not_a_reason_to_be_red(branch):
    base = PROJECT | {"extra.py": "import not_installed\n"}
    changes = {"extra.py": "X = 1\n", "tests/test_extra.py": "import extra\n\ndef test_x():\n    assert extra.X\n"}

    assert rules(branch.make(changes, base=base).judge()) == {"no-red"}


def test_a_flaky_test_is_a_warning_and_never_red(branch):
    flaky = "import os\n\ndef test_warm():\n    assert os.path.exists('warm') or os.mknod('warm')\n"

    result = branch.make({"geo.py": NEW_CODE, "tests/test_warm.py": flaky}).judge()

    assert [finding.rule for finding in result.findings] == ["no-red", "flaky"]


def test_code_outside_the_declared_files_fails_and_tests_do_not(branch):
    result = branch.make(FEATURE | {"other.py": "X = 1\n"}).judge(declared_files=["geo.*"])

    assert [(one.rule, one.path) for one in result.findings if one.stops] == [("out-of-scope", "other.py")]


def test_declared_files_are_read_as_everywhere_else(branch):
    changes = FEATURE | {"lib/a.py": "X = 1\n", "lib/deep/b.py": "X = 1\n", "lib/deep/api_spec.py": "X = 1\n"}

    result = branch.make(changes).judge(declared_files=["{geo,map}.py", "lib/*.py"])

    assert [one.path for one in result.findings if one.stops] == ["lib/deep/api_spec.py", "lib/deep/b.py"]


def test_a_long_suite_is_run_whole_only_twice(branch, monkeypatch):
    monkeypatch.setattr(runs, "QUICK_SECONDS", 0)

    result = branch.make(FEATURE).judge()

    assert rules(result) == set()
    assert result.evidence["red"] == ["tests/test_rim.py::test_rim"]
    assert [run["name"] for run in result.evidence["runs"] if run["passed"] + run["failed"] > 1] == ["head", "guard"]


def test_a_surviving_operator_mutant_is_a_warning(branch):
    result = branch.make(rim_test("assert geo.rim(5, 0) == 10")).judge()

    assert [(one.rule, one.stops) for one in result.findings] == [("mutant-survived", False)]


@pytest.mark.parametrize(("expected", "found"), [("== '4 m'", set()), ("!= ''", {"test-lost"})])
def test_a_test_may_be_reworded_as_it_moves_but_not_weakened(branch, expected, found):
    moved = f"import geo\n\ndef test_label():\n    assert geo.label(4) {expected}\n"

    result = branch.make({"tests/test_geo.py": TESTS.replace(LABEL_TEST, ""), "tests/test_label.py": moved}).judge()

    assert rules(result) == found
