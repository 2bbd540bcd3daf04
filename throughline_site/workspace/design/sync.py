"""Brings a project's mirror up to its integration branch."""

from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone
from filelock import FileLock

from decisions_app.documents import layout
from decisions_app.documents.findings import Finding
from decisions_app.documents.outline import Unreadable, decode
from decisions_app.models import Document, Mirror
from gates_app.builds.merges import settle_merged
from packages_app.designs.lint import lint
from packages_app.designs.reading import Reading
from throughline_site.core import branches, config, jobs, journal, team
from throughline_site.core.arguments import MAX_TITLE
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Invalid
from throughline_site.workspace.design import clones, mirroring
from throughline_site.workspace.design.snapshot import Snapshot, digest, reader

SIMILAR = 0.7  # the share of their words that two versions of one document have in common


class _Overtaken(Exception):
    """Another machine has written the mirror since it was read."""


def sync(caller: Caller, root: Path) -> tuple[Mirror, int]:
    """Gives the number of documents that were added, changed or removed."""
    with FileLock(config.private_folder("locks") / f"sync-{caller.project_id}.lock"):
        while True:
            with suppress(_Overtaken):
                return _sync(caller, root)


def _sync(caller: Caller, root: Path) -> tuple[Mirror, int]:
    mirror = _mirror_of(caller.project_id)
    is_fetched = clones.ask_origin(root, mirror)
    known = branches.tips(root)
    is_unchanged = (mirror.tips, mirror.reader) == (_tips(known, mirror.branch), reader())
    if is_unchanged and (mirror.is_here or not team.services()):
        return mirror, 0
    target, changed = branches.integration(root, known), 0
    if not is_unchanged and clones.may_move(root, mirror, target, is_fetched=is_fetched):
        changed = _move(caller, root, mirror, target, _tips(known, target.branch))
    if target.commit == mirror.commit:
        settle_merged(caller, root, target.commit)
    elif is_fetched:
        _tell_keeper(mirror)
    return mirror, changed


def _move(caller: Caller, root: Path, mirror: Mirror, target: branches.Integration, tips: list[str]) -> int:
    """Git is done with before the write."""
    snapshot = Snapshot(root, target.commit, mirror)
    if team.services():  # embedded, drafts ask git
        mirror.prd_revision = branches.last_commit(root, target.commit, snapshot.library.prd_path)
    if snapshot.is_as_stored and not mirror.errors:  # an error may be one that the bus has mended since
        with transaction.atomic():
            _advance(mirror, target, tips)
        return 0
    documents = list(Document.of(caller.project_id).defer("reading").order_by("pk"))
    matched = _match(snapshot, documents)
    updates = {path: _values(snapshot, path, matched.get(path)) for path in snapshot.listing}
    findings = lint(snapshot.library)
    kept = {document.pk for document in matched.values()}
    gone = [document for document in documents if document.pk not in kept and not document.removed]
    changed = len(gone) + sum(path not in matched or _differs(matched[path], updates[path]) for path in updates)
    with transaction.atomic():
        _advance(mirror, target, tips)
        for document in gone:
            document.change(caller, removed=True)
        for path, values in updates.items():
            matched[path] = _store(caller, matched.get(path), values)
        _save(caller, mirror, findings + mirroring.mirror_records(caller, snapshot, matched, gone))
    return changed


def _advance(mirror: Mirror, target: branches.Integration, tips: list[str]) -> None:
    stored = _mirror_of(mirror.project_id)
    if (stored.pk, stored.synced_at) != (mirror.pk, mirror.synced_at):
        raise _Overtaken
    mirror.branch, mirror.commit, mirror.synced_at = target.branch, target.commit, timezone.now()
    mirror.machine, mirror.is_pushed = team.machine_id(), target.is_pushed
    mirror.tips, mirror.reader, mirror.requires_gates = tips, reader(), target.settings.require_gates
    mirror.save()


def sync_project(project_id: int) -> None:
    """The server's job. What stops a sync is shown with the findings, since trying again would not help."""
    caller = Caller(project_id, Role.OWNER, "git", "server", operation="sync_documents")
    try:
        sync(caller, Checkout.home_of(project_id).root)
    except Invalid as refusal:
        with transaction.atomic():
            mirror, is_of_settings = _mirror_of(project_id), isinstance(refusal, branches.BadSettings)
            if clones.is_keeper(mirror) or (is_of_settings and not clones.has_live_keeper(mirror)):
                mirror.tips = []
                if is_of_settings:  # the unreadable file may be what requires them
                    mirror.requires_gates = True
                _save(caller, mirror, [Finding(".", 1, "sync", "Nothing was mirrored.", str(refusal))])
            elif is_of_settings:  # any other fault is this clone's alone
                _tell_keeper(mirror)


def fetch_and_sync(project_id: int) -> None:
    """A team's job, for clones that no person pulls into."""
    with suppress(Invalid):  # the sync reports a missing folder
        branches.fetch(Checkout.home_of(project_id).root, _mirror_of(project_id).branch)
    sync_project(project_id)


def _tell_keeper(mirror: Mirror) -> None:
    if clones.has_live_keeper(mirror):
        jobs.request(fetch_and_sync, mirror.project_id, machine=mirror.machine)


def _mirror_of(project_id: int) -> Mirror:
    return Mirror.objects.filter(project=project_id).first() or Mirror(project_id=project_id)


def _tips(known: dict[str, str], branch: str) -> list[str]:
    default = config.integration_branch() or branches.default_branch(known)
    return [default, *branches.tips_of(default, known), *branches.tips_of(branch, known)]


def _match(snapshot: Snapshot, documents: list[Document]) -> dict[str, Document]:
    """The document that each file already is: by path, by content, or else as one that was renamed and edited."""
    matched: dict[str, Document] = {}
    free = {one.pk: one for one in sorted(documents, key=lambda one: not one.removed)}
    for sign in (itemgetter(0), itemgetter(1, 2)):
        by_sign = {sign((one.path, one.kind, one.blob)): one for one in free.values()}
        for path, listed in snapshot.listing.items():
            if path not in matched and (found := by_sign.pop(sign((path, *listed)), None)):
                matched[path] = free.pop(found.pk)
    for document in free.values():
        new = (path for path in snapshot.fresh if path not in matched and not document.removed)
        if renamed := next((path for path in new if _is_renamed(document, snapshot, path)), None):
            matched[renamed] = document
    return matched


def _is_renamed(document: Document, snapshot: Snapshot, path: str) -> bool:
    """A number or a title can be used again for something else, so one alone is not enough."""
    reading = snapshot.readings[path]
    same = [document.title == _title(reading), layout.number_of(document.path) == layout.number_of(path)]
    if reading.kind != document.kind or not any(same):
        return False
    if all(same) or reading.kind == "prd":
        return True
    one = snapshot.designs.get(path) or reading.adr
    old, new = ({*text.split()} for text in (document.text, snapshot.fresh[path].decode(errors="replace")))
    return (one.status if one else "") == document.status and len(old & new) >= SIMILAR * len(old | new)


def _title(reading: Reading) -> str:
    return ((reading.design or reading.adr or reading).title or reading.path)[:MAX_TITLE]


def _values(snapshot: Snapshot, path: str, document: Document | None) -> dict[str, Any]:
    reading = snapshot.readings[path]
    design = snapshot.designs.get(path)
    values: dict[str, Any] = {"path": path, "kind": reading.kind, "blob": snapshot.listing[path][1], "removed": False}
    if path in snapshot.fresh:
        values["reading"] = msgspec.msgpack.encode(reading)
        with suppress(Unreadable):
            values["text"] = decode(snapshot.fresh[path])
    if reading.is_sound or document is None:
        values |= {"title": _title(reading), "status": one.status if (one := design or reading.adr) else ""}
    is_stale = design and (document is None or path in snapshot.fresh or [*document.designed] != design.requirements)
    if design and reading.is_sound and is_stale:
        then = {one.id: digest(*one.substance[:3]) for one in reversed(snapshot.requirements_behind(design))}
        values["designed"] = {id: then.get(id, "") for id in design.requirements}
    return values


def _differs(document: Document, values: dict[str, Any]) -> bool:
    return document.removed or (document.path, document.blob) != (values["path"], values["blob"])


def _store(caller: Caller, document: Document | None, values: dict[str, Any]) -> Document:
    if document is None:
        return Document.add(caller, **values)
    if "reading" in values:  # a cache, which has no place in the history
        Document.objects.filter(pk=document.pk).update(reading=values.pop("reading"))
    document.change(caller, **values)
    return document


def _save(caller: Caller, mirror: Mirror, findings: list[Finding]) -> None:
    earlier, mirror.findings = mirror.findings, msgspec.to_builtins(findings)
    mirror.save()
    if earlier != mirror.findings:
        journal.record(caller, mirror, Mirror.KIND, "findings", {})
