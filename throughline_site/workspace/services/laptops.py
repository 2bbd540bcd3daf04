"""What a joined laptop asks of the shared server, and tells it."""

import gzip
from contextlib import closing
from datetime import timedelta
from hashlib import sha256
from io import BytesIO
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import Count, Sum
from django.utils import timezone
from msgspec import Meta

from packages_app.claims import MOST_OPEN, open_claims
from sessions_app import sharing, store
from sessions_app.facts import Present
from sessions_app.models import Source
from sessions_app.providers import PROVIDERS
from throughline_site.core import config, journal
from throughline_site.core.arguments import CONTROL, Label, Name, rule
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Bulletin, Checkout, JournalEntry, Project
from throughline_site.core.operations import Operation, all_operations, operation
from throughline_site.core.refusals import Conflict, Invalid, NotFound
from throughline_site.core.relays import LAPTOP
from throughline_site.workspace import pages
from throughline_site.workspace.context import context_to_save
from throughline_site.workspace.guide import Guide, guide_to
from throughline_site.workspace.thread.facts import Blame
from throughline_site.workspace.thread.views import Why

MOST_LAPTOPS, MOST_SESSIONS, MOST_AT_ONCE, MOST_STORED_BYTES = 200, 2000, 50, 256 << 20
MOST_PAGES, MOST_PAGE_CHARACTERS = 200, 2_000_000
MOST_EXPORT_BYTES = 32 << 20  # packed
FORGOTTEN_AFTER = timedelta(days=30)

Secret = Annotated[str, Meta(pattern=rule(r"^[0-9a-f]{64}(?!\n)$", "must be 64 hexadecimal digits"))]
Folder = Annotated[str, Meta(max_length=4096, pattern=rule(rf"^(?! )[^{CONTROL}]+(?!\n)$", "must be a folder's path"))]
SESSION_KEY = rf"^({'|'.join(PROVIDERS)}):[A-Za-z0-9_-]{{1,120}}(?!\n)$"
SessionKey = Annotated[str, Meta(pattern=rule(SESSION_KEY, "must be PROVIDER:ID"))]


class SentSession(msgspec.Struct, forbid_unknown_fields=True):
    key: SessionKey
    signature: Annotated[str, Meta(pattern=rule(r"^[0-9a-f]{16}(?!\n)$", "must be 16 hexadecimal digits"))]
    facts: Annotated[bytes, Meta(max_length=sharing.MOST_BYTES)]


class Receipt(msgspec.Struct):
    project: str
    role: str
    machine: str
    version: str
    count: int  # of the laptop's sessions
    signatures: dict[str, str]  # if they were asked for
    problems: list[str]  # the same


class GeneratedFiles(msgspec.Struct):
    stamp: str
    pages: dict[str, str] = {}
    more_after: str = ""
    context: dict[str, Any] = {}
    guide: Guide | None = None


class PackedExport(msgspec.Struct):
    gzip: bytes


class Outcome(msgspec.Struct):
    result: Any


@operation(by=Role.AGENT, atomic=False, route="POST laptop/report")
def report_laptop(
    caller: Caller,
    secret: Secret,
    name: Label,
    folder: Folder,
    sessions: Annotated[list[SentSession], Meta(max_length=MOST_AT_ONCE)] | None = None,
    gone: Annotated[list[SessionKey], Meta(max_length=MOST_SESSIONS)] | None = None,
    presence: Annotated[bytes, Meta(max_length=1 << 16)] | None = None,
    relays: Annotated[dict[str, bool], Meta(max_length=MOST_OPEN)] | None = None,
    requires_gates: bool = False,
    in_full: bool = False,
) -> Receipt:
    """For a joined laptop: its sessions that have changed, and which of them run. Gives what the server has of it."""
    from sessions_app.publishing import post

    machine = _machine(caller, secret)
    try:
        present = sharing.decode_within_bounds(presence, Present) if presence else Present()
    except Invalid as fault:
        raise Invalid(f"`presence` cannot be used: {fault}; install the server's version.") from None
    if not Checkout.objects.filter(machine=machine, path=folder, requires_gates=requires_gates).exists():
        _admit(caller, machine, folder, requires_gates)
    sources = Source.objects.filter(machine=machine)
    store.forget(list(sources.filter(key__in=gone or ()).values_list("key", flat=True)), machine)
    if sessions:
        _keep(sessions, machine)
    holders = open_claims().filter(package__project=caller.project_id).values_list("session", flat=True)
    post(
        machine, name, present, {id: relays[id] for id in holders if id in relays} if relays else {}, caller.project_id
    )
    return Receipt(
        Project.objects.get(pk=caller.project_id).name,
        caller.role,
        machine,
        config.VERSION,
        sources.count(),
        dict(sources.values_list("key", "signature")) if in_full else {},
        list(sources.exclude(problem="").values_list("problem", flat=True)) if in_full else [],
    )


@operation(by=Role.AGENT, atomic=False, route="POST laptop/leave")
def remove_laptop(caller: Caller, secret: Secret) -> Outcome:
    """For a joined laptop: take its sessions off the server. Gives how many there were."""
    return Outcome(_forget(_machine(caller, secret)))


@operation(by=Role.AGENT, atomic=False, route="POST laptop/files")
def get_generated_files(caller: Caller, have: Label | None = None, after: Folder | None = None) -> GeneratedFiles:
    """For a joined laptop: the files that have changed since the stamp that you `have`, a part at a time."""
    from throughline_site.workspace.render import CONTEXT, STATE, record_pages

    project_id = caller.project_id
    found = GeneratedFiles(f"{_moment(*journal.latest(project_id))} {timezone.localdate()}")
    if have == found.stamp and not after:
        return found
    changed = _changed_since(project_id, have or "")
    if not after:
        found.context, found.guide = context_to_save(project_id), guide_to(project_id)
        found.pages = {CONTEXT: found.context["text"], STATE: pages.state_page(project_id)}
    size = 0
    for path, text in record_pages(project_id, changed or set(), lambda path: changed is None, after or ""):
        found.pages[path], size = text, size + len(text)
        if len(found.pages) >= MOST_PAGES or size > MOST_PAGE_CHARACTERS:
            found.more_after = path
            break
    return found


@operation(by=Role.AGENT, atomic=False, route="POST laptop/command")
def run_command(caller: Caller, name: Name, arguments: dict[str, Any]) -> Outcome:
    """For a joined laptop: run the operation behind a command, with the role that it needs itself."""
    wanted = all_operations().get(name)
    if wanted is None or not is_for_laptops(wanted):
        raise NotFound(f"This server, of version {config.VERSION}, runs no command {name} for a laptop.")
    return Outcome(wanted.run(caller, arguments))


@operation(by=Role.AGENT, atomic=False, route="POST laptop/why")
def explain_blame(caller: Caller, blame: Annotated[bytes, Meta(max_length=sharing.MOST_BYTES)]) -> Why:
    """For a joined laptop: what led to the commits that its own git has blamed."""
    from throughline_site.workspace.thread.why import explain

    try:
        found = sharing.decode_within_bounds(blame, Blame, largest=2**33)
    except Invalid as fault:
        raise Invalid(f"`blame` cannot be used: {fault}; install the server's version.") from None
    if len(found.origins) > MOST_PAGES or not all(all(origin.lines) for origin in found.origins):
        raise Invalid("`blame` is not one that `throughline why` makes; install the server's version.")
    return explain(caller.project_id, found)


@operation(by=Role.HUMAN, atomic=False, route="POST laptop/export")
def get_packed_export(caller: Caller) -> PackedExport:
    """For a joined laptop: what `throughline export` prints, compressed."""
    from throughline_site.workspace.moving import archive

    packed = BytesIO()
    with gzip.open(packed, "wb", compresslevel=1) as stream, closing(archive.lines(caller.project_id)) as lines:
        for line in lines:
            stream.write(line)
            if packed.tell() > MOST_EXPORT_BYTES:
                raise Invalid(f"The export is over {MOST_EXPORT_BYTES >> 20} MiB when packed; run it on the server.")
    return PackedExport(packed.getvalue())


def is_for_laptops(wanted: Operation[..., Any]) -> bool:
    """No more than the token could do over REST, to which `add` only adds the choice of an id."""
    return bool(wanted.command and not wanted.machine_wide and (wanted.route or wanted.command in ("add", "queue")))


def forget_silent_laptops() -> None:
    heard = Bulletin.objects.filter(seen_at__gt=timezone.now() - FORGOTTEN_AFTER).values("pk")
    for checkout in Checkout.objects.filter(machine__startswith=LAPTOP).exclude(machine__in=heard):
        _forget(checkout.machine)


def _machine(caller: Caller, secret: str) -> str:
    """Nobody can name another's, since it takes both the project and a secret that the server does not keep."""
    return LAPTOP + sha256(f"{caller.project_id} {secret}".encode()).hexdigest()[:24]


@transaction.atomic
def _admit(caller: Caller, machine: str, folder: str, requires_gates: bool) -> None:
    others = Checkout.objects.filter(project=caller.project_id, machine__startswith=LAPTOP).exclude(machine=machine)
    if others.count() >= MOST_LAPTOPS:
        raise Conflict(f"{MOST_LAPTOPS} folders have joined this project; run `throughline init --undo` in one first.")
    # Not wired: no worker may take its path for a folder of its own.
    place = {"path": folder, "project_id": caller.project_id, "wired": False, "requires_gates": requires_gates}
    Checkout.objects.update_or_create(place, machine=machine, identity=machine)


def _keep(sessions: list[SentSession], machine: str) -> None:
    by_id = {one.key.partition(":")[2]: one for one in sessions}
    others = Source.objects.filter(machine=machine).exclude(key__in=[one.key for one in by_id.values()])
    held = others.aggregate(count=Count("*"), size=Sum("size", default=0))
    if held["count"] + len(by_id) > MOST_SESSIONS:
        raise Invalid(f"A laptop can have {MOST_SESSIONS:,} sessions here; name the oldest as `gone`.")
    outcomes, room = [], MOST_STORED_BYTES - held["size"]
    for one in by_id.values():
        if len(one.facts) > room:
            outcomes.append(
                sharing.left_out(one.key, one.signature, f"the laptop's {MOST_STORED_BYTES >> 20} MiB are used")
            )
        else:
            outcomes.append(sharing.unpack(one.key, one.signature, one.facts, machine))
            room -= outcomes[-1].size
    store.save(outcomes, machine)


def _forget(machine: str) -> int:
    store.forget(keys := list(Source.objects.filter(machine=machine).values_list("key", flat=True)), machine)
    Checkout.objects.filter(machine=machine).delete()
    Bulletin.objects.filter(pk=machine).delete()
    return len(keys)


def _moment(entry_id: int, at: object) -> str:
    return f"{entry_id} {sha256(f'{at} {config.VERSION}'.encode()).hexdigest()[:12]}"


def _changed_since(project_id: int, stamp: str) -> set[tuple[str, str]] | None:
    """None for a stamp of another history or version, as after a restore."""
    entries, number = JournalEntry.objects.filter(project=project_id), stamp.partition(" ")[0]
    last = entries.filter(pk=int(number)).first() if number.isdecimal() and len(number) < 18 else None
    if last is None or not stamp.startswith(_moment(last.pk, last.at)):
        return None
    return set(entries.filter(pk__gt=last.pk).values_list("kind", "subject"))
