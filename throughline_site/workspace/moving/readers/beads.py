"""A Beads export: one issue, or one memory, on each line."""

import re
from typing import Any

from packages_app.models import Status
from throughline_site.workspace.moving.files import Files, json_lines, opening
from throughline_site.workspace.moving.incoming import Batch, Incoming, Line, headed

NAME = "Beads"
_DERIVED = ("_type", "dependency_count", "dependent_count", "comment_count", "content_hash")


def recognises(files: Files) -> bool:
    first_line = opening(files).partition("\n")[0]
    is_named_so = len(files) == 1 and all(name.lower().endswith((".jsonl", ".ndjson")) for name in files)
    is_issue = re.match(r'\{(?!.*"tasks"\s*:\s*\[).*"(id|_type|issue_type)"\s*:', first_line)
    return is_named_so or bool(is_issue)


def read(files: Files) -> Batch:
    batch = Batch(children_inherit=True)
    for place, fields in json_lines(files):
        is_memory = fields.get("_type") == "memory"
        fields = {name: value for name, value in fields.items() if name not in _DERIVED}
        if is_memory:
            memory = batch.add("discovery", place, fields)
            memory.identify("key")
            memory.values = {"kind": "insight", "title": memory.title(memory.id), "body": memory.text("value")}
        else:
            _issue(batch.add("package", place, fields))
    return batch


def _issue(record: Incoming) -> None:
    record.identify("id")
    record.values = {
        "title": record.title(),
        "goal": headed(("", record.text("description")), ("Design", record.text("design"))),
        "acceptance_criteria": record.text("acceptance_criteria"),
        "decisions_made": record.text("notes"),
        "priority": record.priority(),
        "labels": record.names("labels"),
        "claimed_at": record.moment("started_at"),
        "closed_at": record.moment("closed_at", "deleted_at"),
        **{name: record.moment(name) for name in ("created_at", "updated_at")},
        **_links(record),
    }
    if (kind := record.text("issue_type")) not in ("", "task"):
        record.label(kind)
    record.set_status(record.text("status") or "open", {"tombstone": Status.ABANDONED}, record.text("assignee"))
    is_no_work = any(record.rest.get(name) for name in ("defer_until", "is_template", "ephemeral", "pinned"))
    if is_no_work and record.values["status"] == Status.READY:
        record.values["status"] = Status.DRAFT
    for fields in _objects(record, "comments"):
        comment = Incoming("comment", record.place, fields, record.notes)
        text = ": ".join(filter(None, (comment.text("author"), comment.text("text", "body", "content"))))
        at = comment.moment("created_at")
        comment.text("id"), comment.text("issue_id")
        record.log.append(Line("human", headed(("", text), ("", comment.kept(NAME))), at))
    if reason := record.text("close_reason"):
        record.log.append(Line("human", f"Closed: {reason}", record.values["closed_at"]))
    for name in ("compaction_level", "original_size"):
        record.rest[name] = record.rest.get(name) or None


def _links(record: Incoming) -> dict[str, Any]:
    """Only `blocks` waits as our dependencies do. A link of another type is kept as text."""
    depends_on, parent, others = [], record.text("parent"), []
    for link in _objects(record, "dependencies"):
        if not (target := link.get("depends_on_id") or link.get("id")):
            raise record.place.refusal("a dependency has no depends_on_id")
        kind, target = link.get("type") or link.get("dependency_type") or "blocks", record.as_text(target)
        if kind == "blocks":
            depends_on.append(target)
        elif kind == "parent-child" and parent in ("", target):
            parent = target
        else:
            others.append(f"{kind} {target}")
    record.rest["links"] = ", ".join(others)
    return {"depends_on": depends_on, "parent": parent}


def _objects(record: Incoming, name: str) -> list[dict[str, Any]]:
    items = record.rest.pop(name, None) or []
    if not (isinstance(items, list) and all(isinstance(one, dict) for one in items)):
        raise record.place.refusal(f"its {name} are not a list of objects")
    return items
