"""The transcript files on this machine, grouped into sessions."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from stat import S_ISREG

from xxhash import xxh3_64_hexdigest

from sessions_app.providers import PROVIDERS
from sessions_app.providers.base import File, Provider, Source
from throughline_site.core import config

Key = tuple[str, str]  # the provider, and the session's id


class Catalog:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.linked_folders: set[str] = set()  # a watcher does not follow these by itself
        self._folders = [(provider, folder) for provider in PROVIDERS.values() for folder in provider.folders()]
        self._files: dict[str, tuple[str, File]] = {}
        self._groups: dict[Key, list[str]] = {}
        self._key_of: dict[str, Key] = {}
        self._titles: dict[str, Mapping[str, str]] = {}

    def scan(self) -> None:
        self.problems, earlier, self._files = [], self._files, {}
        for provider, folder in self._folders:
            for path in self._walk(str(folder), set()):
                self._look_at(provider, folder, path, earlier)
        self._group()
        self.update(())

    def update(self, paths: Iterable[str]) -> set[Key]:
        """Look at these files again. Gives the sessions that may have changed."""
        touched, regroup = list(paths), False
        for path in touched:
            for provider, folder in self._folders:
                if path.startswith(f"{folder}{os.sep}"):
                    before = self._files.pop(path, None)
                    self._look_at(provider, folder, path, {path: before} if before else {})
                    after = self._files.get(path)
                    regroup |= (before and before[1].claim) != (after and after[1].claim)
        changed = {self._key_of[path] for path in touched if path in self._key_of}
        if regroup:
            groups = self._groups
            self._group()
            changed |= {key for key in groups.keys() | self._groups.keys() if groups.get(key) != self._groups.get(key)}
        for name, provider in PROVIDERS.items():
            titles, known = provider.titles(), self._titles.get(name, {})
            if titles is not known:
                changed |= {(name, id) for id, _ in titles.items() ^ known.items()}
                self._titles[name] = titles
        return changed

    def keys(self) -> list[Key]:
        return list(self._groups)

    def source(self, key: Key) -> Source | None:
        if key not in self._groups:
            return None
        paths, (provider, id) = self._groups[key], key
        files, title = [self._files[path][1] for path in paths], self._titles[provider].get(id, "")
        described = repr((title, [(file.path, file.size, file.changed_ns) for file in files]))
        signature = version_mark() + xxh3_64_hexdigest(described.encode())[:12]
        return Source(provider, id, title, files, sum(file.size for file in files), signature)

    def _walk(self, folder: str, links: set[str]) -> Iterator[str]:
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            self.problems.append(f"{folder}: {error.strerror}")
            return
        for entry in entries:
            if not entry.is_dir():
                yield entry.path
            elif not entry.is_symlink():
                yield from self._walk(entry.path, links)
            elif (target := os.path.realpath(entry.path)) not in links:
                self.linked_folders.add(entry.path)
                yield from self._walk(entry.path, links | {target})

    def _look_at(self, provider: Provider, folder: Path, path: str, earlier: Mapping[str, tuple[str, File]]) -> None:
        if not path.endswith((".jsonl", ".json", ".zst")):
            return
        if not path.isprintable():
            self.problems.append(f"{path!a}: its name has characters that cannot be shown")
            return
        try:
            status = os.stat(path)  # noqa: PTH116
            known = earlier.get(path)
            if known and (known[1].size, known[1].changed_ns) == (status.st_size, status.st_ctime_ns):
                self._files[path] = known
                return
            parts = path[len(str(folder)) + 1 :].split(os.sep)  # noqa: PTH206
            if S_ISREG(status.st_mode) and (claim := provider.claim(folder, parts, path)):
                file = File(path, status.st_size, status.st_mtime, status.st_ctime_ns, *claim)
                self._files[path] = provider.name, file
        except FileNotFoundError:
            pass
        except OSError as error:
            self.problems.append(f"{path}: {error.strerror}")

    def _group(self) -> None:
        # Of two copies of one transcript, a plain one beats a compressed one, and then the longer wins.
        best: dict[tuple[str, str, str], tuple[str, File]] = {}
        for provider, file in self._files.values():
            place = (provider, file.thread, file.agent or file.path)
            if place not in best or _rank(file) > _rank(best[place][1]):
                best[place] = provider, file
        parents = {(provider, file.thread): file.parent_thread for provider, file in best.values()}
        groups: dict[Key, list[str]] = defaultdict(list)
        for provider, file in best.values():
            thread = provider, file.thread
            groups[_root(thread, parents) if file.parent_thread else thread].append(file.path)
        self._groups = {key: sorted(paths) for key, paths in groups.items()}
        self._key_of = {path: key for key, paths in groups.items() for path in paths}


def version_mark() -> str:
    """Starts each signature, so that what another version read is read again from its start, by our rules."""
    return xxh3_64_hexdigest(config.VERSION.encode())[:4]


def _rank(file: File) -> tuple[bool, int, str]:
    return not file.path.endswith(".zst"), file.size, file.path


def _root(thread: Key, parents: dict[Key, str]) -> Key:
    chain = [thread]
    while (parent := (thread[0], parents[chain[-1]])) in parents:
        if parent in chain:  # threads that name each other
            return min(chain[chain.index(parent) :])
        chain.append(parent)
    return chain[-1]
