"""A joined folder's side: sends its sessions to the shared server, and fetches its generated files."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import FileLock
from xxhash import xxh3_64_hexdigest

from packages_app.policy import laptops_word
from sessions_app import sharing
from sessions_app.models import Session
from sessions_app.ownership import held_by
from sessions_app.publishing import REPEAT_SECONDS, Follower, present_among
from throughline_site.core import config, relays, team
from throughline_site.core.files import read_json_object, write_atomically, write_private_json
from throughline_site.core.local import JOINED, LocalState
from throughline_site.core.operations import Operation
from throughline_site.core.refusals import Refusal, WrongState
from throughline_site.core.remote import Remote
from throughline_site.workspace.docs_folder import DocsFolder
from throughline_site.workspace.services import laptops
from throughline_site.workspace.services.laptops import Receipt, SentSession

logger = logging.getLogger(__name__)

R = TypeVar("R")

PULL_SECONDS, _MOST_PARTS = 1.5, 1000
_PAGE = re.compile(r"(state|active-context|packages/\w[\w.~-]{0,199}|decisions/[0-9]{1,10})\.md")
_TELLING = ("modified_at", "ended_at", "title", "tool_calls", "agent_count", "all_agent_context", "skipped_lines")


def ask(remote: Remote, token: str, operation: Operation[..., R], origin: dict[str, str], /, **arguments: Any) -> R:
    answer = remote.post(token, operation.route.split()[1], msgspec.to_builtins(arguments), **origin)
    return typed(remote, answer, operation)


def typed(remote: Remote, answer: object, operation: Operation[..., R]) -> R:
    try:
        return msgspec.convert(answer, operation.returns)  # type: ignore[no-any-return]
    except msgspec.ValidationError as error:
        raise WrongState(f"The answer of {remote.url} is not understood ({error}); install its version.") from None


class Link:
    def __init__(self, local: LocalState) -> None:
        self.local = local
        self._sent: dict[str, str] | None = None  # the signature of each session that the server has
        self._said: tuple[object, float] = None, 0

    def ask(self, operation: Operation[..., R], /, **arguments: Any) -> R:
        return ask(Remote.of(self.local, "agent"), self.local.token("agent"), operation, {}, **arguments)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """One process at a time. Gives whether the folder is still joined as it was, so that leaving is final."""
        with FileLock(config.private_folder("locks") / f"link-{self.local.folder.name}.lock"):
            yield bool(self.local.joined) and read_json_object(self.local.joined_path) == self.local.joined

    def pull(self, *, afresh: bool = False) -> None:
        with self.turn() as is_joined:
            if is_joined:
                self._pull({} if afresh else read_json_object(self.local.folder / "pulled.json"))

    def _pull(self, pulled: dict[str, Any]) -> None:
        root = self.local.root()
        docs = DocsFolder(root, root / self.local.docs_dir())
        present = docs.listing("packages") | docs.listing("decisions") | {path.name for path in docs.path.glob("*.md")}
        if not (present >= set(pulled.get("paths", ())) and self.local.context_path.exists()):
            pulled = {}
        first = part = self.ask(laptops.get_generated_files, have=pulled.get("stamp"))
        if first.stamp == pulled.get("stamp"):
            return
        # The hooks' copies come first, since they do not depend on a folder that can be written.
        write_private_json(self.local.context_path, first.context)
        write_atomically(self.local.guide_path, msgspec.json.encode(first.guide), private=True)
        paths = set(pulled.get("paths", ()))
        for _ in range(_MOST_PARTS):
            for path, text in part.pages.items():
                if not _PAGE.fullmatch(path):
                    raise WrongState(
                        f"The server named a file {path[:80]!r}, which is no generated file; tell its owner."
                    )
                docs.write(path, text)
                paths.add(path)
            if not part.more_after:
                break
            part = self.ask(laptops.get_generated_files, have=pulled.get("stamp"), after=part.more_after)
        # What changed while the parts came is after the first one's stamp, and comes next time.
        write_private_json(self.local.folder / "pulled.json", {"stamp": first.stamp, "paths": sorted(paths)})

    def push(self) -> Receipt | None:
        """Gives the server's last answer; none if there was nothing to say."""
        with self.turn() as is_joined:
            try:
                return self._push() if is_joined else None
            except Refusal:
                self._sent = None  # it may have taken effect
                raise

    def _push(self) -> Receipt | None:
        sessions = self._sessions()
        signatures = {key: _signature(session) for key, session in sessions.items()}
        claimed = read_json_object(self.local.guide_path).get("packages") or ()
        present = present_among(Session.objects.filter(pk__in=[session.pk for session in sessions.values()]))
        state = {
            "presence": msgspec.msgpack.encode(present),
            "relays": relays.liveness(one["session"] for one in claimed),
            "requires_gates": laptops_word(self.local.root()),
        }
        receipt = None
        if self._sent is None:
            receipt = self._report(state, in_full=True)
            self._sent = dict(receipt.signatures)
        gone = list(self._sent.keys() - signatures.keys())
        changed = [key for key, signature in signatures.items() if self._sent.get(key) != signature]
        is_due = state != self._said[0] or time.monotonic() - self._said[1] > REPEAT_SECONDS
        while changed or gone or is_due:
            batch, size = list[SentSession](), 0
            while changed and len(batch) < laptops.MOST_AT_ONCE and size < sharing.MOST_BYTES:
                key = changed.pop(0)
                batch.append(SentSession(key, signatures[key], sharing.pack(sessions[key])))
                size += len(batch[-1].facts)
            count = self._report(state, sessions=batch, gone=gone).count
            self._sent = {key: old for key, old in self._sent.items() if key not in gone}
            self._sent |= {one.key: one.signature for one in batch}
            gone, is_due = [], False
            if count != len(self._sent):  # its index has been rebuilt
                self._sent = None
                break
        return receipt

    def _report(self, state: dict[str, Any], **more: Any) -> Receipt:
        us = {name: self.local.joined[name] for name in ("secret", "name", "folder")}
        receipt = self.ask(laptops.report_laptop, **us, **state, **more)
        self._said = state, time.monotonic()
        return receipt

    def _sessions(self) -> dict[str, Session]:
        """The latest of this folder's, and no other's: a folder inside it may be a project of its own."""
        identity = self.local.identity
        held = Session.objects.filter(held_by(team.machine_id(), str(identity), str(self.local.root())))
        found = {}
        for session in held.order_by("-recency")[: laptops.MOST_SESSIONS]:
            holder = self.local if session.repository else LocalState.holding(Path(session.cwd))
            key = f"{session.provider}:{session.id}"
            if holder and holder.identity == identity and re.match(laptops.SESSION_KEY, key):
                found[key] = session
        return found


def _signature(session: Session) -> str:
    return xxh3_64_hexdigest(repr([config.VERSION, *(getattr(session, name) for name in _TELLING)]).encode())


class Keeper(Follower):
    """Keeps one folder in step. Each has its own, so that a server that is out of reach holds no other up."""

    def __init__(self, local: LocalState) -> None:
        super().__init__()
        self._link, self._pull_at = Link(local), 0.0
        self._troubles: dict[str, str] = {}

    def step(self) -> bool:
        if time.monotonic() >= self._pull_at:
            self._pull_at = time.monotonic() + PULL_SECONDS
            self._try(self._link.pull)
        self._try(self._link.push)
        with self._link.turn() as is_joined:
            return is_joined

    def _try(self, action: Any) -> None:
        try:
            action()
            self._troubles.pop(action.__name__, None)
        except (Refusal, OSError, KeyError, TypeError) as error:  # the last two for what a server made up
            if self._troubles.get(action.__name__) != str(error):
                logger.warning("%s is out of step, and will be tried again: %s", self._link.local.identity, error)
            self._troubles[action.__name__] = str(error)


class Links(Follower):
    """Inside this home's server: notices the folders that have joined another."""

    def __init__(self) -> None:
        super().__init__()
        self._keepers: dict[Path, Keeper] = {}

    def step(self) -> bool:
        for path in config.home().glob(f"checkouts/*/{JOINED}"):
            is_kept = path in self._keepers and self._keepers[path].is_alive()
            if not is_kept and (identity := read_json_object(path).get("identity")):
                self._keepers[path] = Keeper(LocalState(Path(identity)))
                self._keepers[path].start()
        return True
