import json

import pytest

from gates_app.replay.reports import Reader
from gates_app.replay.sides import blend


def outcomes(reader):
    return {test: case.outcome for test, case in reader.results.cases.items()}


def test_jest_and_vitest_give_tests_and_files_that_did_not_load():
    tests = [{"ancestorTitles": ["sum"], "title": "adds", "status": status} for status in ("passed", "pending")]
    files = [
        {"name": "/app/a.test.js", "status": "passed", "assertionResults": tests},
        {"name": "/app/b.test.js", "status": "failed", "assertionResults": [], "message": "Cannot find"},
    ]
    reader = Reader("/app", [], "")

    reader.document(json.dumps({"testResults": files}).encode())

    assert outcomes(reader) == {"a.test.js::sum::adds": "passed", "a.test.js::sum::adds[#2]": "skipped"}
    assert reader.results.unloaded == {"b.test.js": "Cannot find"}


def test_go_gives_tests_and_packages_that_did_not_build():
    events = [{"Action": "pass", "Package": "m/a", "Test": "TestA/one"}, {"Action": "fail", "Package": "m/b"}]
    reader = Reader("/app", [], "\n".join(["# m/b", *map(json.dumps, events)]))

    reader.go()

    assert outcomes(reader) == {"m/a::TestA::one": "passed"}
    assert list(reader.results.unloaded) == ["m/b"]


def test_cargo_gives_tests_by_target():
    said = "  Running unittests src/lib.rs (x)\ntest t::a ... ok\ntest t::b ... FAILED\n\ntest result: FAILED."
    reader = Reader("/app", [], said)

    reader.cargo()

    assert outcomes(reader) == {"src/lib.rs::t::a": "passed", "src/lib.rs::t::b": "failed"}


@pytest.mark.parametrize("content", [b"", b"<testsuite><testc", b"<coverage/>", b'{"testResults": 3}', b"\xff"])
def test_a_damaged_report_is_no_report(content):
    reader = Reader("/app", [], "")

    reader.document(content)

    assert not reader.results.readable


def test_rusts_inline_tests_travel_apart_from_its_code():
    old, new = (b"fn %s() {}\n#[cfg(test)]\nmod tests {\n    fn %s_test() {}\n}\n" % (n, n) for n in (b"old", b"new"))

    assert blend("src/lib.rs", old, new) == b"fn old() {}\n\n#[cfg(test)]\nmod tests {\n    fn new_test() {}\n}\n"


def test_an_id_has_no_control_characters():
    reader = Reader("/app", [], "")

    reader.results.add("a.js", ["one\ntwo\0"], "passed")

    assert list(reader.results.cases) == [r"a.js::one\ntwo\x00"]
