"""The real Jest, Vitest, Cargo and Go, each through the gate."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from gates_app.replay.compiled_source import GoSource
from tests.support import programs
from tests.support.branch import rules

SCRIPT_TEST = "%s\ntest('%s', () => {\n  expect(m.%s(2)).toBe(%d);\n});\n"
RUST = "pub fn %s(n: i32) -> i32 {\n    n * %d\n}\n"
RUST_TESTS = "#[cfg(test)]\nmod tests {\n    use super::*;\n%s}\n"
RUST_TEST = "    #[test]\n    fn %s() {\n        %s;\n    }\n"
GO = "package m\n\nfunc %s(n int) int {\n\treturn n * %d\n}\n"
GO_TEST = 'package m\n\nimport "testing"\n\nfunc Test%s(t *testing.T) {\n\tif %s {\n\t\tt.Fail()\n\t}\n}\n'


def stopping(result):
    return [(one.rule, one.message.partition(" passed on")[0]) for one in result.findings if one.stops]


@pytest.mark.parametrize(
    ("command", "node", "suffix", "loads", "function"),
    [
        ("jest", 20, "js", "const m = require('./m');", "exports.%s = (n) => n * %d;\n"),
        ("vitest run --globals", 22, "ts", "import * as m from './m';", "export const %s = (n: number) => n * %d;\n"),
    ],
    ids=["jest", "vitest"],
)
def test_a_script_runner_shows_a_red_test_and_a_rewritten_one(branch, command, node, suffix, loads, function):
    programs.from_npm(command.split()[0], node)
    base = {
        "package.json": json.dumps({"scripts": {"test": command}}),
        f"m.{suffix}": function % ("a", 2),
        f"a.test.{suffix}": SCRIPT_TEST % (loads, "a", "a", 4),
    }
    changes = {f"m.{suffix}": function % ("a", 5), f"a.test.{suffix}": SCRIPT_TEST % (loads, "a", "a", 10)}
    branch.make(changes, base=base)
    (branch.repo / "node_modules").symlink_to(programs.NPM_BIN.parent)

    result = branch.judge("npm run test")

    assert stopping(result) == [("regression", f"a.test.{suffix}::a")]
    assert result.evidence["red"] == [f"a.test.{suffix}::a"]


def test_tests_named_after_their_data_may_change_with_it(branch):
    programs.from_npm("jest")
    test = "for (const n of require('./samples/n.json')) test(`takes ${n}`, () => expect(n).toBeTruthy());\n"
    branch.make(
        {"samples/n.json": "[3, 4]"}, base={"package.json": "{}", "n.test.js": test, "samples/n.json": "[1, 2]"}
    )
    (branch.repo / "node_modules").symlink_to(programs.NPM_BIN.parent)

    assert rules(branch.judge("jest")) == set()


def judge_rust(branch, code, *tests):
    programs.on_path("cargo")
    manifest = '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
    old = RUST % ("a", 2) + RUST_TESTS % (RUST_TEST % ("doubles", "assert_eq!(a(2), 4)"))
    new = code + RUST_TESTS % "".join(RUST_TEST % test for test in tests)
    toolchains = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
    branch.make({"src/lib.rs": new}, base={"Cargo.toml": manifest, "src/lib.rs": old})
    return branch.judge("cargo test --offline", env=branch.env | toolchains)


@pytest.mark.parametrize(("check", "expected"), [("assert_eq!(b(2), 6)", set()), ("b(2)", {"weak-test"})])
def test_cargo_stubs_a_new_function_beside_its_inline_tests(branch, check, expected):
    code = RUST % ("a", 2) + RUST % ("b", 3)

    result = judge_rust(branch, code, ("doubles", "assert_eq!(a(2), 4)"), ("triples", check))

    assert rules(result) == expected


def test_cargo_shows_a_rewritten_inline_test(branch):
    result = judge_rust(branch, RUST % ("a", 5), ("doubles", "assert_eq!(a(2), 10)"))

    assert stopping(result) == [("regression", "src/lib.rs::tests::doubles")]


def test_go_stubs_and_mutates_a_new_function(branch):
    # The machine's own cache, since an empty one means compiling the standard library.
    go_cache = subprocess.check_output([programs.on_path("go"), "env", "GOCACHE"], text=True).strip()
    base = {"go.mod": "module m\n\ngo 1.19\n", "a.go": GO % ("A", 2), "a_test.go": GO_TEST % ("A", "A(2) != 4")}
    branch.make({"b.go": GO % ("B", 3), "b_test.go": GO_TEST % ("B", "B(2) < 0")}, base=base)
    env = branch.env | {"GOCACHE": go_cache, "CGO_ENABLED": "0", "GOPROXY": "off"}

    weak = branch.judge("go test -vet=off ./...", env=env)
    branch.commit({"b_test.go": GO_TEST % ("B", "B(3) < 1")})
    loose = branch.judge("go test -vet=off ./...", env=env)

    assert rules(weak) == {"weak-test"}
    assert [(one.rule, one.stops) for one in loose.findings] == [("mutant-survived", False)]


@pytest.mark.parametrize(
    ("signature", "zeros"),
    [
        ("F() ", ""),
        ("(s *S) F(f func(int) int) ([]byte, error) ", "*new([]byte), *new(error)"),
        ("F[T any](\n\tv T,\n) (n int, err error) ", ""),
        ("F() map[string]interface{} ", "*new(map[string]interface{})"),
    ],
)
def test_a_go_stub_returns_the_zero_of_each_result(signature, zeros):
    source = GoSource(f"func {signature}{{\n\tpanic(`\n}}`)\n}}\n")

    (function,) = source.functions()

    assert f"{{if true {{ return {zeros} }};\n" in source.stubbed([function], source.stubs[0])
    assert function.text == "panic(` }`)"
