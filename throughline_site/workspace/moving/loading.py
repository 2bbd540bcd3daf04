"""Brings a batch into a project. A repeat takes what changed in the source, and keeps what changed here."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from django.utils import timezone

from packages_app import graph
from packages_app.models import CLOSED, LogEntry, Package, Status
from packages_app.services.lifecycle import lacks_criteria
from packages_app.services.planning import free_slug
from throughline_site.core.arguments import MAX_ITEMS
from throughline_site.core.callers import Caller
from throughline_site.core.models import JournalEntry
from throughline_site.workspace.kinds import RECORDS
from throughline_site.workspace.moving import links, writing
from throughline_site.workspace.moving.incoming import Batch, Incoming, Line
from throughline_site.workspace.moving.matching import MAIN_TEXT, Match, digest, match
from throughline_site.workspace.moving.models import Imported
from throughline_site.workspace.moving.summary import Tally
from throughline_site.workspace.moving.writing import BATCH

# These change only together with the status.
_OF_THE_STATUS = (
    *("holder", "claimed_at", "closed_at", "ratified_at", "superseded_by"),
    *("resolved_at", "absorbed_into_kind", "absorbed_into_id"),
)
_UNCOMPARED = {"created_at", "updated_at", *_OF_THE_STATUS}


def load(caller: Caller, batch: Batch, source: str, prefix: str) -> dict[str, Tally]:
    return _Loader(caller, batch, source, prefix).load()


class _Loader:
    def __init__(self, caller: Caller, batch: Batch, source: str, prefix: str) -> None:
        self.caller, self.batch, self.source, self.now = caller, batch, source, timezone.now()
        self.origin = f"{source} {prefix}".strip()
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.rows: dict[str, dict[str, Any]] = {}  # of each kind, by our id
        self.ids: dict[str, dict[str, str]] = {}  # ours, by the source's
        self.matches: dict[str, list[Match]] = {}
        self.former_parents = set[str]()
        self.entries: list[JournalEntry] = []
        for kind in MAIN_TEXT:
            model = RECORDS[kind]
            earlier = list(Imported.objects.filter(project=caller.project_id, origin=self.origin, kind=kind))
            self.rows[kind] = {str(row.public_id): row for row in model.of(caller.project_id)}
            records = [one for one in batch.records if one.kind == kind]
            self.matches[kind] = match(model, records, earlier, set(self.rows[kind]), prefix)
            present = {one.id for one in self.matches[kind]}
            for row in (row for row in earlier if row.record not in present and not batch.is_partial):
                batch.notes.add("No longer in the source, and kept here", f"{kind} {row.record}")
            self.ids[kind] = {id: id for id in self.rows[kind]} if batch.is_partial else {}
            self.ids[kind] |= {row.source_id: row.record for row in earlier}
            self.ids[kind] |= {one.incoming.id: one.id for one in reversed(self.matches[kind])}

    def load(self) -> dict[str, Tally]:
        packages = {one.id: one.incoming for one in self.matches["package"]}
        links.settle(packages, self.ids["package"].get, inherit=self.batch.children_inherit)
        links.break_rings([one.incoming for one in self.matches["decision"]])
        for kind, matches in self.matches.items():
            for one in matches:
                self._complete(one.incoming)
            added = self._add(kind, [one for one in matches if not one.earlier])
            updated = [self.rows[kind][one.id] for one in matches if one.earlier and self._update(one, one.earlier)]
            if matches:
                self.tallies[kind] = Tally(len(added), len(updated), len(matches) - len(added) - len(updated))
            if kind == Package.KIND:
                for package in updated:
                    package.label_index.all().delete()
                writing.index_packages(self.caller, added + updated, self.former_parents)
                self._log(matches)
        JournalEntry.objects.bulk_create(self.entries, BATCH)
        return dict(self.tallies)

    def _complete(self, record: Incoming) -> None:
        """Follows its links to other records, and puts what was left over into its text."""
        values = record.values
        for name, text in values.items():
            if isinstance(text, str) and name != "status":
                values[name] = record.as_text(text)
        if "superseded_by" in values:
            successor = self._linked(record, "superseded_by", "decision")
            values["superseded_by"] = int(successor) if successor else None
        if "package_id" in values:
            package = self.rows["package"].get(self._linked(record, "package_id", "package"))
            values["package_id"] = package and package.pk
        if values.get("absorbed_into_id"):
            values["absorbed_into_id"] = self._linked(record, "absorbed_into_id", values["absorbed_into_kind"])
        if record.kind == Package.KIND:
            self._complete_package(record)
        elif kept := record.kept(self.source):
            main = MAIN_TEXT[record.kind]
            values[main] = f"{values.get(main, '')}\n\n{kept}".strip()

    def _linked(self, record: Incoming, name: str, kind: str) -> str:
        id = record.values[name]
        if id and id not in self.ids[kind]:
            record.rest[f"{name} (is missing)"] = id
            record.notes.add("A link that is missing is kept as text", f"{record.kind} {record.id} to {kind} {id}")
        return self.ids[kind].get(id, "")

    def _complete_package(self, record: Incoming) -> None:
        values, status = record.values, record.values["status"]
        last = values.get("updated_at") or values.get("created_at") or self.now
        for name, applies in (("closed_at", status in CLOSED), ("claimed_at", status == Status.IN_PROGRESS)):
            if not applies:
                record.rest[name] = values.get(name) and values[name].isoformat()
            values[name] = (values.get(name) or last) if applies else None
        values["holder"] = values.get("holder", "") if status == Status.IN_PROGRESS else ""
        for name in ("labels", "paths_glob"):
            if more := values.get(name, [])[MAX_ITEMS:]:
                values[name], record.rest[f"more {name}"] = values[name][:MAX_ITEMS], more
        if status == Status.READY and lacks_criteria(values.get("acceptance_criteria")):
            record.notes.add("Ready as in the source, though with too few acceptance criteria to commit", record.id)
        if kept := record.kept(self.source):
            record.log.append(Line("human", kept, None, order=2**62))

    def _add(self, kind: str, matches: list[Match]) -> list[Any]:
        model, project_id = RECORDS[kind], self.caller.project_id
        rows, ledger, slugs = [], [], set[str]()
        for number, one in enumerate(matches, model.next_number(project_id)):
            values = one.incoming.values
            times = [time for time in values.values() if isinstance(time, datetime)] or [self.now]
            row = model(
                **values
                | {"project_id": project_id, "number": number, model.ID_FIELD: _typed(model, one.id)}
                | {"created_at": values.get("created_at") or min(times)}
                | {"updated_at": values.get("updated_at") or max(times)}
            )
            if isinstance(row, Package):
                slug = free_slug(project_id, one.id)
                row.slug = f"{number}~{slug.rpartition('~')[2]}" if "~" in slug or slug in slugs else slug
                slugs.add(row.slug)
            rows.append(row)
            self.rows[kind][one.id] = row
            self._journal(kind, one.id, 1)
            digests = _digests(values) | one.marks
            names = {"origin": self.origin, "kind": kind, "source_id": one.incoming.id, "record": one.id}
            ledger.append(Imported(project_id=project_id, digests=digests, **names))
        model._default_manager.bulk_create(rows, BATCH)  # type: ignore[arg-type]
        Imported.objects.bulk_create(ledger, BATCH)
        writing.index(rows)
        return rows

    def _update(self, one: Match, earlier: Imported) -> bool:
        record, row = one.incoming, self.rows[one.incoming.kind][one.id]
        digests, taken = earlier.digests | one.marks, {}
        for name, theirs in _digests(record.values).items():
            base = earlier.digests.get(name)
            if theirs == base:
                continue
            ours = digest(getattr(row, name))
            is_ours_untouched = ours == base if base else not getattr(row, name)
            if ours != theirs and not (is_ours_untouched and not _is_spoken_for(row)):
                record.notes.add("Changed in the source, and edited or taken up here; ours stays", f"{row}: {name}")
                continue
            digests[name] = theirs
            if ours != theirs:
                taken[name] = record.values[name]
        if digests != earlier.digests:
            Imported.objects.filter(pk=earlier.pk).update(digests=digests)
        if "status" in taken:
            taken |= {name: record.values[name] for name in _OF_THE_STATUS if name in record.values}
        before, parent = getattr(row, "status", ""), getattr(row, "parent", "")
        row.change(self.caller, **taken)
        if isinstance(row, Package) and "status" in taken:
            graph.status_changed(row, before)
        if "parent" in taken and parent:
            self.former_parents.add(parent)
        return bool(taken)

    def _log(self, matches: list[Match]) -> None:
        """A line is known by its text and its time, or by its text alone where the source gives no time."""
        present = Counter[tuple[int, str, datetime | None]]()
        if any(one.earlier for one in matches):
            rows = LogEntry.objects.filter(package__project=self.caller.project_id)
            for package_id, entry, at in rows.values_list("package", "entry", "timestamp").iterator():
                present.update([(package_id, entry, at), (package_id, entry, None)])
        new, total = list[tuple[int, datetime, LogEntry]](), 0
        for one in matches:
            package, before = self.rows["package"][one.id], len(new)
            for line in one.incoming.log:
                total += 1
                text = one.incoming.as_text(line.entry)
                present[package.pk, text, line.at] -= 1
                if present[package.pk, text, line.at] < 0:
                    at = line.at or (self.now if one.earlier else package.updated_at)
                    new.append((line.order, at, LogEntry(package=package, actor=line.actor, entry=text, timestamp=at)))
            if one.earlier and len(new) > before:
                self._journal(LogEntry.KIND, one.id, None)
        writing.index(LogEntry.objects.bulk_create([row for *_, row in sorted(new, key=lambda one: one[:2])], BATCH))
        if total:
            self.tallies[LogEntry.KIND] = Tally(added=len(new), unchanged=total - len(new))

    def _journal(self, kind: str, subject: str, version: int | None) -> None:
        caller = self.caller
        who = {"role": caller.role, "caller": caller.name, "door": caller.door, "session": caller.session}
        what = {"kind": kind, "subject": subject, "version": version, "operation": caller.operation}
        self.entries.append(JournalEntry(project_id=caller.project_id, at=self.now, **who, **what))


def _typed(model: Any, id: str) -> str | int:
    return int(id) if model.ID_FIELD == "number" else id


def _digests(values: dict[str, Any]) -> dict[str, str]:
    return {name: digest(value) for name, value in values.items() if name not in _UNCOMPARED}


def _is_spoken_for(row: Any) -> bool:
    """A file owns it now, someone works on it as it stands, or the gates have judged it."""
    is_taken_up = isinstance(row, Package) and (row.verified or row.claims.filter(ended_at=None).exists())
    return bool(is_taken_up or getattr(row, "source", ""))
