"""Finds the commits that gave a file's lines their behaviour. No database."""

import codecs
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from throughline_site.core import branches
from throughline_site.core.git import Repository
from throughline_site.core.refusals import Invalid, NotFound
from throughline_site.workspace.thread import history, lines
from throughline_site.workspace.thread.facts import Blame, Change, Commit, Origin, Passed

IGNORE_FILE = ".git-blame-ignore-revs"
MOST_ORIGINS, MOST_STEPS, MOST_RANGES = 20, 12, 200
_NEIGHBOURS = 4
_ENTRY = re.compile(rb"([0-9a-f]{40,64}) (\d+) (\d+) (\d+)\n((?:.*\n)*?)filename (.*)\n")
_PREVIOUS = re.compile(rb"(?m)^previous (\w+) (.*)")


class Version(NamedTuple):
    commit: str  # empty for the working folder
    path: str


class Blamed(NamedTuple):
    version: Version
    number: int
    asked_number: int


def blame(repository: Repository, target: str) -> Blame:
    """`target` is PATH or PATH:LINE. A relative path starts at the top of the working tree."""
    root = repository.worktree
    path, line = _locate(root, target)
    found, file = Blame(path, line), root / path
    if file.is_dir():
        raise Invalid(f"{path} is a folder; name a file in it.")
    tracked = history.ask(root, "ls-files", "-z", "--", path)
    if not (tracked and branches.git(root, "rev-list", "--ignore-missing", "-1", "HEAD", "--")):
        if not file.exists():
            raise NotFound(f"There is no file {path} in {root}; check the path.")
        found.notes.append(f"{path} is untracked: git has no history for it, so only its decisions are known.")
        return found
    if file.is_file():
        with file.open("rb") as opened:
            start, content = Version("", path), opened.read(lines.MOST_BYTES + 1)
    else:
        start, content = Version("HEAD", path), branches.read_blobs(root, [f"HEAD:{path}"])[0] or b""
        found.notes.append(f"{path} is not in the working folder, so this is about its last commit.")
    count = len(lines.split(content))
    search = _Search(repository, found)
    if lines.is_binary(content) or len(content) > lines.MOST_BYTES or not (count or line):
        kind = "binary" if lines.is_binary(content) else f"over {lines.MOST_BYTES:,} bytes" if count else "empty"
        found.notes.append(f"{path} is {kind}, so these are the latest commits of the whole file.")
        search.whole_file()
    elif line is not None and not 1 <= line <= count:
        raise Invalid(f"{path} has {count} line{'s' * (count != 1)}, so there is no line {line}.")
    else:
        search.follow(start, content, [line] if line else range(1, count + 1))
    return found


def _locate(root: Path, target: str) -> tuple[str, int | None]:
    """A file that has the whole name wins. Compilers and grep add a column, a range or a colon, which is dropped."""
    name, line = target, None
    if not os.path.lexists(root / target):
        splits = (re.fullmatch(rf"(?s)(.+):([0-9]{{1,9}}){rest}:?", target) for rest in ("[:-][0-9]+", ""))
        readings = [(found[1], int(found[2])) for found in splits if found]
        existing = [one for one in readings if os.path.lexists(root / one[0])]
        if readings:
            name, line = existing[-1] if existing else readings[0]
    place, top = Path(os.path.realpath(root / name)), root.resolve()
    if not place.is_relative_to(top):
        raise Invalid(f"{name} is outside the repository {root}; name a file in it.")
    if max(map(len, map(os.fsencode, place.parts))) > 255:
        raise Invalid("The path is too long to be a file's; check it.")
    return place.relative_to(top).as_posix(), line


class _Search:
    """Git blames as far as the next commit that touched a line; each such commit is then examined here."""

    def __init__(self, repository: Repository, found: Blame) -> None:
        self.root, self.found, self.ends = repository.worktree, found, history.shallow_ends(repository)
        self.previous: dict[Version, Version] = {}
        self.commits: dict[str, Commit] = {}
        self.contents: dict[Version, bytes] = {}
        self._split: dict[Version, list[bytes]] = {}
        self._nesting: dict[Version, dict[int, int]] = {}
        self._changes: dict[Version, Change] = {}
        self.kept: dict[Version, set[int]] = defaultdict(set)

    def whole_file(self) -> None:
        options = ("--follow", f"--max-count={MOST_ORIGINS}")
        for commit in history.log(self.root, ["HEAD"], *options, paths=[self.found.path]):
            for path, (_, blob) in commit.files.items():
                if not self._is_cut_off(commit.id):
                    self.found.origins.append(Origin(commit, Change(path, blob, set(), set(), set()), []))

    def follow(self, start: Version, content: bytes, numbers: Iterable[int]) -> None:
        self.contents[start] = content
        waiting = {start: set(numbers)}
        for step in range(MOST_STEPS):
            blamed = self._blame_all(waiting)
            waiting = defaultdict(set)
            for version, own in blamed.items():
                for earlier, number in self._look_past(version, own) if step < MOST_STEPS - 1 else ():
                    waiting[earlier].add(number)
                self.kept[version] |= own
        self.found.origins = [self._origin(version, own) for version, own in self.kept.items() if own]
        self.found.origins.sort(key=lambda origin: -origin.commit.committed_at)

    def _blame_all(self, waiting: dict[Version, set[int]]) -> dict[Version, set[int]]:
        blamed: dict[Version, set[int]] = defaultdict(set)
        for asked, numbers in waiting.items():
            results = self._largest(self._blame(asked, numbers, "-w"))
            # Whitespace in a string is behaviour, though `-w` skips it with the rest.
            self._read(asked, *(one.version for one in results))
            texts = {version: self._lines(version) for version in {asked, *(one.version for one in results)}}
            altered = {
                one.asked_number
                for one in results
                if one.version.commit
                and (
                    not lines.say_the_same(
                        asked.path, _at(texts[asked], one.asked_number), _at(texts[one.version], one.number)
                    )
                    or self._changed_block(asked, one.asked_number, one.version, one.number)
                )
            }
            results = [one for one in results if one.asked_number not in altered]
            for one in results + (self._blame(asked, altered) if altered else []):
                blamed[one.version].add(one.number)
        if uncommitted := sum(len(blamed.pop(version)) for version in list(blamed) if not version.commit):
            which = "This line is" if self.found.line else f"{uncommitted} of its lines are"
            self._note(f"{which} not committed yet, so no commit or package is known for that.")
        blamed = {version: own for version, own in blamed.items() if not self._is_cut_off(version.commit)}
        unread = {version.commit for version in blamed} - self.commits.keys()
        self.commits |= {commit.id: commit for commit in history.log(self.root, unread, "--no-walk")}
        self._read(*blamed)
        return blamed

    def _largest(self, results: list[Blamed]) -> list[Blamed]:
        groups: dict[Version, list[Blamed]] = defaultdict(list)
        for one in results:
            groups[one.version].append(one)
        ranked = sorted(groups.values(), key=lambda group: (bool(group[0].version.commit), -len(group)))
        if len(ranked) > MOST_ORIGINS:
            self._note(
                f"Only the {MOST_ORIGINS} commits with the most lines are followed; ask about a line for others."
            )
        return [one for group in ranked[:MOST_ORIGINS] for one in group]

    def _look_past(self, version: Version, own: set[int]) -> Iterator[tuple[Version, int]]:
        """Takes the lines that this commit only restated out of `own`, and gives their earlier places."""
        for reason, find in (("reformatted", self._reformatted), ("moved", self._moved), ("ignored", self._ignored)):
            for number, earlier, earlier_number in list(find(version, own)) if own else ():
                is_in_place = reason != "ignored" and earlier.path == version.path
                if is_in_place and self._changed_block(version, number, earlier, earlier_number):
                    continue
                own.discard(number)
                yield earlier, earlier_number
                if all(one.id != version.commit for one in self.found.passed):
                    self.found.passed.append(Passed(version.commit, self.commits[version.commit].subject, reason))
        if any(one.id == version.commit for one in self.found.passed) and not self.found.line:
            own -= {number for number, text in enumerate(self._lines(version), 1) if not text.strip(b" \t\r()[]{}:;,")}

    def _changed_block(self, version: Version, number: int, earlier: Version, earlier_number: int) -> bool:
        if _at(self._lines(version), number) == _at(self._lines(earlier), earlier_number):
            return False
        for one in {version, earlier} - self._nesting.keys():
            self._nesting[one] = lines.nesting(one.path, self._lines(one))
        now, then = self._nesting[version].get(number), self._nesting[earlier].get(earlier_number)
        return bool(now and then and now != then)

    def _reformatted(self, version: Version, own: set[int]) -> Iterator[tuple[int, Version, int]]:
        if earlier := self.previous.get(version):
            within = own & set(range(1, len(self._lines(version)) + 1))
            restated = lines.reformatted(version.path, self.contents[earlier], self.contents[version], within)
            yield from ((number, earlier, old) for number, olds in restated.items() for old in olds)

    def _moved(self, version: Version, own: set[int]) -> Iterator[tuple[int, Version, int]]:
        """A line that is still where it came from was copied, and the copy is new."""
        texts = self._lines(version)
        digests = {number: lines.digest(_at(texts, number)) for number in own}
        files = self.commits[version.commit].files
        if not any(before for path, (before, _) in files.items() if path != version.path):
            earlier = self.previous.get(version)
            if not earlier or {*digests.values()} - {lines.BLANK} <= self._change(version).novel:
                return
        # Git finds a move by the size of the block, so a short line needs its neighbours.
        near = {at for number in own for at in range(number - _NEIGHBOURS, number + _NEIGHBOURS + 1)}
        gone: dict[Version, set[int]] = {}
        earlier_texts: dict[Version, list[bytes]] = {}
        for one in self._before(version, near & set(range(1, len(texts) + 1)), "-M", "-C"):
            if one.version not in gone:
                after = Version(version.commit, one.version.path)
                self._read(one.version, after)
                earlier_texts[one.version] = self._lines(one.version)
                if after == version:
                    left = set(map(lines.digest, texts)) - self._change(version).added
                else:
                    left = lines.change_of("", "", self.contents[after], self.contents[one.version]).added
                gone[one.version] = left | {lines.BLANK}
            if digests.get(one.asked_number) in gone[one.version] and lines.say_the_same(
                version.path, _at(texts, one.asked_number), _at(earlier_texts[one.version], one.number)
            ):
                yield one.asked_number, one.version, one.number

    def _ignored(self, version: Version, own: set[int]) -> Iterator[tuple[int, Version, int]]:
        if any(version.commit.startswith(name) for name in self._ignored_commits):
            for one in self._before(version, own, f"--ignore-rev={version.commit}"):
                yield one.asked_number, one.version, one.number

    @cached_property
    def _ignored_commits(self) -> list[str]:
        """Read here, because git gives up on a file with a byte order mark or a short id."""
        file = self.root / IGNORE_FILE
        # Ids are ASCII, so this also reads the UTF-16 that PowerShell appends.
        text = file.read_bytes().decode("ascii", "ignore").replace("\0", "") if file.is_file() else ""
        return re.findall(r"(?m)(?:^|\r)\s*([0-9a-f]{7,64})\b", text.lower())

    def _before(self, version: Version, numbers: set[int], *options: str) -> list[Blamed]:
        """The lines that git can hand to the commit's parents."""
        results = self._blame(Version(f"{version.commit}^!", version.path), numbers, "-w", *options)
        return [one for one in results if one.version.commit != version.commit]

    def _blame(self, asked: Version, numbers: set[int], *options: str) -> list[Blamed]:
        starts, ends = (sorted(one for one in numbers if one + step not in numbers) for step in (-1, 1))
        ranges = list(zip(starts, ends, strict=True)) if len(starts) <= MOST_RANGES else [(starts[0], ends[-1])]
        fixed = ("--incremental", "--no-textconv", "--no-ignore-revs-file", *(f"-L{a},{b}" for a, b in ranges))
        listed = history.ask(self.root, "blame", *fixed, *options, *filter(None, [asked.commit]), "--", asked.path)
        results = []
        for id, number, asked_number, count, about, name in _ENTRY.findall(listed):
            version = Version(id.decode() if id.strip(b"0") else "", _unquoted(name))
            if previous := _PREVIOUS.search(about):
                self.previous[version] = Version(previous[1].decode(), _unquoted(previous[2]))
            results += [Blamed(version, int(number) + at, int(asked_number) + at) for at in range(int(count))]
        return [one for one in results if one.asked_number in numbers]

    def _read(self, *versions: Version) -> None:
        wanted = {one for version in versions for one in (version, self.previous.get(version, version))}
        self.contents |= {one: b"" for one in wanted - self.contents.keys() if not one.commit or "\n" in one.path}
        unread = list(wanted - self.contents.keys())
        blobs = branches.read_blobs(self.root, [f"{one.commit}:{one.path}" for one in unread])
        self.contents |= {one: blob or b"" for one, blob in zip(unread, blobs, strict=True)}

    def _lines(self, version: Version) -> list[bytes]:
        if version not in self._split:
            self._split[version] = lines.split(self.contents[version])
        return self._split[version]

    def _change(self, version: Version) -> Change:
        if version not in self._changes:
            before = self.contents[self.previous[version]] if version in self.previous else b""
            blob = self.commits[version.commit].files.get(version.path, ("", ""))[1]
            self._changes[version] = lines.change_of(version.path, blob, before, self.contents[version])
        return self._changes[version]

    def _origin(self, version: Version, own: set[int]) -> Origin:
        digests = lines.digests(self.contents[version])
        around = [
            digests[number - 1 : number] + digests[max(number - 1 - _NEIGHBOURS, 0) : number + _NEIGHBOURS]
            for number in sorted(own)
        ]
        return Origin(self.commits[version.commit], self._change(version), list(filter(None, around)))

    def _is_cut_off(self, commit: str) -> bool:
        if commit in self.ends:
            self._note(
                f"This clone is shallow: its history stops at {commit[:7]}, and what is as old as that cannot be "
                "traced. `git fetch --unshallow` gets the rest."
            )
        return commit in self.ends

    def _note(self, text: str) -> None:
        if text not in self.found.notes:
            self.found.notes.append(text)


def _at(texts: list[bytes], number: int) -> bytes:
    """A clean filter, such as that of Git LFS, can give git other lines than the file has."""
    return texts[number - 1] if number <= len(texts) else b""


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return name.decode(errors="replace")
