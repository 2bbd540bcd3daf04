"""What a branch changes, read from git's objects alone."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from gates_app.replay.checkout import Edits
from gates_app.replay.compiled_source import GoSource, RustSource
from gates_app.replay.python_source import PythonSource
from gates_app.replay.reports import family_of, path_of
from gates_app.replay.script_source import ScriptSource
from gates_app.replay.sides import Side, blend, is_parsed, side_of
from gates_app.replay.sources import Function, Source, Test, is_script, is_subsequence, words_in
from throughline_site.core.branches import git, git_bytes, read_blobs

Version = Literal["base", "head"]
_DATA = (".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".txt", ".xml")
_TOKEN = re.compile(r"[\w$]+|\S")
_CHORES = ("scripts/", "tools/")  # these may write the tests' data


class Change:
    def __init__(self, root: Path, base: str, head: str, command: str) -> None:
        self.root, self.command = root, command
        self.head = git(root, "rev-parse", "--verify", "--end-of-options", f"{head}^{{commit}}")
        self.base = git(root, "merge-base", "--end-of-options", base, self.head)
        self.trees = {"base": self._tree(self.base), "head": self._tree(self.head)}
        self.paths = sorted({path for path, _ in self.trees["base"].items() ^ self.trees["head"].items()})
        ids = sorted({tree[path] for tree in self.trees.values() for path in self.paths if path in tree})
        self._blobs = dict(zip(ids, read_blobs(root, ids), strict=True))
        self._sources: dict[tuple[str, str], Source] = {}
        self._whole: dict[tuple[str, str], dict[str, bytes]] = {}
        self._tests: dict[tuple[str, str], dict[str, Test]] = {}

    def on(self, side: Side) -> list[str]:
        return [path for path in self.paths if self._sides[path] == side]

    @cached_property
    def _sides(self) -> dict[str, Side]:
        sides = {path: side_of(path, self.command) for path in self.paths}
        data = [path for path, side in sides.items() if side == "code" and path.endswith(_DATA)]
        return sides | {path: "test" for path in data if self._only_tests_name(PurePosixPath(path))}

    def _only_tests_name(self, data: PurePosixPath) -> bool:
        """Code may build the name from parts, so naming its stem or its folder keeps a file the product's."""
        version: Version = "base" if str(data) in self.trees["base"] else "head"
        parts = {data.stem, data.parent.name} - {""}
        texts = (text for path, text in self._texts("head", "code").items() if not path.startswith(_CHORES))
        is_named = any(data.name.encode() in text for text in self._texts(version, "test").values())
        return is_named and not any(part.encode() in text for text in texts for part in parts)

    def _texts(self, version: Version, side: Side) -> dict[str, bytes]:
        """All the source files on one side, changed or not."""
        if (version, side) not in self._whole:
            tree = self.trees[version]
            paths = [one for one in tree if is_parsed(one) or one.endswith((".go", ".rs"))]
            paths = [one for one in paths if side_of(one, self.command) == side]
            ids = sorted({tree[path] for path in paths} - self._blobs.keys())
            self._blobs |= zip(ids, read_blobs(self.root, ids), strict=True)
            self._whole[version, side] = {path: self._blobs[tree[path]] or b"" for path in paths}
        return self._whole[version, side]

    def code_sources(self) -> dict[str, Source]:
        return {path: self.source("head", path) for path in self._texts("head", "code")}

    def content(self, version: Version, path: str) -> bytes | None:
        if (blob := self.trees[version].get(path)) and blob not in self._blobs:
            (self._blobs[blob],) = read_blobs(self.root, [blob])
        return self._blobs[blob] if blob else None

    def source(self, version: Version, path: str) -> Source:
        if (version, path) not in self._sources:
            content = self.content(version, path)
            if path.endswith(".rs") and side_of(path, self.command) == "code":
                content = blend(path, content, None)
            self._sources[version, path] = _parse(path, content or b"")
        return self._sources[version, path]

    def tests_in(self, version: Version, path: str) -> dict[str, Test]:
        if (version, path) not in self._tests:
            # Go and Cargo name a package or a target, not the file that holds the test.
            is_file = path in self.trees[version] and not path.endswith(".rs")
            files = [path] if is_file else [one for one in self.paths if one.endswith(("_test.go", ".rs"))]
            sources = [
                self.source(version, one) if is_file else _parse(one, self.content(version, one)) for one in files
            ]
            self._tests[version, path] = {name: test for source in sources for name, test in source.tests().items()}
        return self._tests[version, path]

    def test(self, version: Version, test: str) -> Test | None:
        name = family_of(test).partition("::")[2]
        known = self.tests_in(version, path_of(test))
        return known.get(name) or known.get(name.rpartition("::")[2])

    def test_side(self, version: Version) -> Edits:
        """What gives the other version's checkout the tests and runner settings of this one."""
        other: Version = "head" if version == "base" else "base"
        tests = set(self.on("test"))
        edits = {}
        for path in self.paths:
            own, wanted = self.content(other, path), self.content(version, path)
            if (edit := wanted if path in tests else blend(path, own, wanted)) != own:
                edits[path] = edit
        return edits

    @cached_property
    def grown(self) -> list[str]:
        """The code files with more than deletions, comments or layout."""
        return [
            path
            for path in self.on("code")
            if not is_subsequence(self.source("head", path).lines(), self.source("base", path).lines())
        ]

    @cached_property
    def dropped_words(self) -> set[str]:
        """The words that left a file of code, if the branch takes code away and writes none."""
        dropped = set()
        for path in self.on("code"):
            then, now = (_TOKEN.findall("\n".join(self.source(one, path).lines())) for one in ("base", "head"))
            if not is_subsequence(now, then):
                return set()
            dropped |= set(then) - set(now)
        return dropped

    def added_lines(self, path: str) -> list[str]:
        return list(Counter(self.source("head", path).lines()) - Counter(self.source("base", path).lines()))

    @cached_property
    def touched_functions(self) -> dict[str, list[Function]]:
        """Those added or changed. One that only moved is neither."""
        old = {(one.name, one.text) for path in self.on("code") for one in self.source("base", path).functions()}
        found = {path: self.source("head", path).functions() for path in self.grown}
        touched = {path: [one for one in listed if (one.name, one.text) not in old] for path, listed in found.items()}
        return {path: listed for path, listed in touched.items() if listed}

    @cached_property
    def added_functions(self) -> dict[str, list[Function]]:
        added = {}
        for path, listed in self.touched_functions.items():
            old = {one.name for one in self.source("base", path).functions()}
            added[path] = [one for one in listed if one.name not in old]
        return {path: listed for path, listed in added.items() if listed}

    @cached_property
    def removed_names(self) -> set[str]:
        """A name that moved, and that its old file still imports, is not removed."""
        gone = set()
        sources = {path: (self.source("base", path), self.source("head", path)) for path in self.on("code")}
        arrived = {name for old, new in sources.values() for name in new.names() - old.names()}
        for path, (old, new) in sources.items():
            gone |= old.names() - new.names() - (arrived & words_in("\n".join(new.lines())))
            if path not in self.trees["head"]:
                gone.add(PurePosixPath(path).stem)
        return gone

    def _tree(self, commit: str) -> dict[str, str]:
        listed = git_bytes(self.root, "ls-tree", "-r", "-z", "--full-tree", commit).decode(errors="surrogateescape")
        entries = (entry.split("\t", 1) for entry in listed.split("\0") if entry)
        return {path: about.split()[2] for about, path in entries}


def _parse(path: str, content: bytes | None) -> Source:
    text = (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if path.endswith(".py"):
        try:
            return PythonSource(text)
        except (SyntaxError, ValueError, RecursionError):
            return Source(text)
    if path.endswith((".go", ".rs")):
        return GoSource(text) if path.endswith(".go") else RustSource(text)
    return ScriptSource(text) if is_script(path) else Source(text)
