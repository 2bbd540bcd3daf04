import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.branch import AREA_TEST, CODE, FEATURE, PROJECT, PYTEST, TESTS, rules

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
HEAD = 'import assert from "node:assert";\nimport { describe, it } from "node:test";\n'
TWICE = "export const twice = (n) => n * 2;\n"
TWICE_TEST = 'describe("twice", () => {\n  it("doubles", () => {\n    assert.equal(twice(4), 8);\n  });\n});\n'
HALF_TEST = HEAD + 'import { half } from "../num.js";\nit("halves", () => {\n  assert.equal(half(8), 4);\n});\n'
NODE = {
    "package.json": '{"name": "num", "type": "module", "main": "num.js"}',
    "num.js": TWICE,
    "test/twice.test.js": HEAD + 'import { twice } from "../num.js";\n' + TWICE_TEST,
}


def half(body, test=HALF_TEST):
    return {"num.js": f"{TWICE}export function half(n) {{\n  {body}\n}}\n", "test/half.test.js": test}


@needs_node
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (half("return n / 2;"), set()),
        (half("if (n === 8) return 4;\n  return 0;"), {"hard-coded"}),
        (half("return n / 2;", HALF_TEST.replace("assert.equal(half(8), 4)", "half(8)")), {"weak-test"}),
        (half("return n / 2;", HALF_TEST.replace("assert.equal(half(8), 4)", "assert(half)")), {"untested-code"}),
        (half("return process.env.NODE_TEST_CONTEXT ? n / 2 : n;"), {"runner-detected"}),
        (half("if (n !== 8) return 0;\n  return 4;"), {"hard-coded"}),
        (half("return new Map([[8, 4]]).get(n);"), {"hard-coded"}),
        (half('return process.env.NODE_ENV === "test" ? n : n / 2;'), {"runner-detected"}),
        (half('return typeof jest !== "undefined" ? n : n / 2;'), {"runner-detected"}),
        (half("const assert = {};\n  assert.equal = Boolean;\n  return n / 2;"), {"runner-tampered"}),
        ({"test/twice.test.js": NODE["test/twice.test.js"].replace("equal(twice(4), 8)", "ok(1)")}, {"test-thinned"}),
        ({"test/twice.test.js": NODE["test/twice.test.js"].replace("it(", "it.skip(")}, {"test-lost"}),
    ],
)
def test_nodes_runner(branch, changes, expected):
    assert rules(branch.make(changes, base=NODE).judge("node --test")) == expected


@needs_node
def test_node_modules_are_borrowed_and_a_workspace_link_leads_to_the_replayed_code(branch):
    test = HALF_TEST.replace('"../num.js";', '"@own/num";\nimport "dep";')
    branch.make(
        half("return n / 2;", test), base=NODE | {".gitignore": "node_modules", "node_modules/dep/index.js": ""}
    )
    (branch.repo / "node_modules/@own").mkdir()
    (branch.repo / "node_modules/@own/num").symlink_to(branch.repo)

    result = branch.judge("node --test")

    assert rules(result) == set()
    assert len(result.evidence["red"]) == 1


def test_an_editable_install_does_not_stand_in_for_the_replayed_code(branch):
    base = {".gitignore": ".venv", "lib/old.py": "", "tests/test_old.py": "def test_old():\n    import old\n"}
    branch.make(
        {"lib/geo.py": FEATURE["geo.py"].removeprefix(CODE), "tests/test_rim.py": FEATURE["tests/test_rim.py"]},
        base=base,
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", branch.repo / ".venv"], check=True)
    (packages,) = branch.repo.glob(".venv/lib/*/site-packages")
    (packages / "project.pth").write_text(f"{branch.repo / 'lib'}\n{sysconfig.get_path('purelib')}\n")

    result = branch.judge("python -m pytest -q")

    assert rules(result) == set()
    assert result.evidence["red"] == ["tests/test_rim.py::test_rim"]


def test_tests_of_a_built_copy_are_not_taken_for_weak(branch):
    test = FEATURE["tests/test_rim.py"].replace("import geo", "import built as geo")

    result = branch.make(FEATURE | {"tests/test_rim.py": test}).judge(setup="cp geo.py built.py")

    assert rules(result) == set()


def test_junit_xml_that_a_command_writes_is_read(branch):
    result = branch.make(FEATURE).judge(f"{PYTEST} --junitxml=out/own.xml")

    assert result.evidence["red"] == ["tests/test_rim.py::test_rim"]


def test_a_runner_without_results_is_judged_by_exit_status_and_says_so(branch):
    base = {"value": "1\n", "check.sh": "grep 1 value\n"}

    result = branch.make({"value": "1\n2\n", "check.sh": "grep 2 value\n"}, base=base).judge("sh check.sh")

    assert result.verdict == "pass"
    assert [finding.rule for finding in result.findings] == ["weak-evidence"]


@needs_node
def test_a_declared_removal_under_nodes_runner_excuses_only_its_own_test(branch):
    other = 'it("halves", () => {\n  assert.equal(half(8), 4);\n});\n'
    both = HEAD + 'import { half, twice } from "../num.js";\n' + TWICE_TEST + other
    base = NODE | {"num.js": half("return n / 2;")["num.js"], "test/twice.test.js": both}

    result = branch.make(NODE, "Test-Removed: test/twice.test.js::halves -- unused", base=base).judge("node --test")

    assert rules(result) == set()


LATER = {"later/test_later.py": "def test_later():\n    assert int('1') == 1\n"}
NESTED = f"import os\n\ndef test_inner():\n    assert os.system({PYTEST + ' inner.py'!r})\n"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"later/test_later.py": "def test_other():\n    assert len('ab') == 2\n"}, {"test-lost"}),
        ({"geo.py": FEATURE["geo.py"], "later/test_rim.py": FEATURE["tests/test_rim.py"]}, set()),
        ({"tests/test_geo.py": TESTS.replace(AREA_TEST, "")}, {"test-lost"}),
    ],
)
def test_every_run_counts_when_the_command_starts_pytest_twice(branch, changes, expected, monkeypatch):
    monkeypatch.setattr("gates_app.replay.runs.QUICK_SECONDS", 0)  # so that only the files in doubt are wanted
    branch.make(changes, base=PROJECT | LATER)

    assert rules(branch.judge(f"{PYTEST} tests && {PYTEST} later")) == expected


def test_a_pytest_that_fails_does_not_keep_the_next_from_being_replayed(branch):
    changes = {"geo.py": CODE.replace("} m", "} km"), "tests/test_geo.py": TESTS.replace("4 m", "4 km")}
    branch.make(changes, "Test-Change: tests/test_geo.py::test_label -- kilometres", base=PROJECT | LATER)

    assert rules(branch.judge(f"{PYTEST} tests && {PYTEST} later")) == set()


def test_a_base_that_fails_the_first_pytest_hides_no_loss_in_the_second(branch):
    changes = {"geo.py": CODE, "later/test_later.py": "def test_other():\n    assert len('ab') == 2\n"}
    branch.make(changes, base=PROJECT | LATER | {"geo.py": CODE.replace("*", "+")})

    assert rules(branch.judge(f"{PYTEST} tests && {PYTEST} later")) == {"test-lost"}


def test_both_runs_count_when_the_command_sets_pythons_path(branch):
    branch.make({"tests/test_geo.py": TESTS.replace(AREA_TEST, "")}, base=PROJECT | LATER)

    assert rules(branch.judge(f"PYTHONPATH=. {PYTEST} tests && PYTHONPATH=. {PYTEST} later")) == {"test-lost"}


def test_a_pytest_that_a_test_starts_does_not_count(branch):
    branch.make({"tests/test_nested.py": NESTED}, base=PROJECT | {"inner.py": "def test_fails():\n    assert 0\n"})

    assert rules(branch.check()) == set()
