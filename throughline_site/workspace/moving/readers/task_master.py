"""Task Master's tasks.json, with tags or from before them."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from throughline_site.workspace.moving.files import MAX_DEPTH, Files, Place, opening, parse_json, text_of
from throughline_site.workspace.moving.incoming import Batch, Incoming, headed

NAME = "Task Master"
_MAIN_TAG = "master"
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\n]')
_DERIVED = ("parentTaskId", "parentId", "parentTask", "isSubtask")
_DERIVED_OF_A_TAG = ("version", "taskCount", "completedCount", "tags")


class _Object(dict[str, Any]):
    place: Place


def recognises(files: Files) -> bool:
    return opening(files).startswith("{")


def read(files: Files) -> Batch:
    ((name, content),) = files.items()
    top, batch = _parse(name, text_of(name, content)), Batch(children_inherit=True)
    tags = {tag: one for tag, one in top.items() if isinstance(one, _Object) and "tasks" in one}
    if "tasks" in top and "tasks" not in tags:
        tags = {_MAIN_TAG: _Object({key: one for key, one in top.items() if key not in tags})} | tags
        tags[_MAIN_TAG].place = top.place
    elif not tags:
        raise top.place.refusal("it has no `tasks`", "name a tasks.json, a Beads export or a Throughline export")
    elif others := {key: one for key, one in top.items() if key not in tags}:
        batch.add("section", top.place, others).id = "tasks.json"
    for tag, content_of_tag in tags.items():
        _tag(batch, tag, content_of_tag)
    return batch


def _parse(name: str, text: str) -> Any:
    """Gives each object its line. The parser finishes objects in the order of their closing braces."""

    def opening_lines() -> Iterator[int]:
        line, opened = 1, []
        for token in _TOKEN.finditer(text):
            if token[0] == "\n":
                line += 1
            elif token[0] == "{":
                opened.append(line)
                if len(opened) > MAX_DEPTH:
                    raise Place(name, line).refusal(f"it is nested more than {MAX_DEPTH} deep")
            elif token[0] == "}":
                yield opened.pop()

    def placed(pairs: list[tuple[str, Any]]) -> _Object:
        made = _Object(pairs)
        made.place = Place(name, next(lines))
        return made

    lines = opening_lines()
    # Numbers stay text, because the subtask 1.10 is not 1.1.
    return parse_json(text, Place(name, 1), object_pairs_hook=placed, parse_float=lambda one: one.removesuffix(".0"))


def _tag(batch: Batch, tag: str, content: _Object) -> None:
    tasks = _children(content, "tasks")
    metadata = content.pop("metadata", None) or content.pop("meta", None) or {}
    fields = metadata if isinstance(metadata, dict) else {"metadata": metadata}
    fields = {name: one for name, one in fields.items() if name not in _DERIVED_OF_A_TAG}
    about = Incoming("section", content.place, fields | content, batch.notes, f"tag {tag}")
    updated = max(filter(None, map(about.moment, ("updated", "updatedAt", "lastModified"))), default=None)
    about.values = {"created_at": about.moment("created", "createdAt"), "updated_at": updated}
    description = about.text("description")
    about.values["content"] = "" if description == f"Tasks for {tag} context" else description
    if about.values["content"] or about.rest:
        batch.records.append(about)
    for task in tasks:
        _task(batch, task, tag, "", set(), updated)


def _children(holder: _Object, name: str) -> list[_Object]:
    items = holder.pop(name, None) or []
    if not (isinstance(items, list) and all(isinstance(one, _Object) for one in items)):
        raise holder.place.refusal(f"its {name} are not a list of objects")
    return items


def _task(batch: Batch, task: _Object, tag: str, parent: str, siblings: set[str], updated: datetime | None) -> None:
    """A bare number among a subtask's dependencies names a sibling if there is one, and otherwise a task."""
    prefix = "" if tag == _MAIN_TAG else f"{tag}-"
    subtasks = _children(task, "subtasks")
    record = batch.add("package", task.place, {name: one for name, one in task.items() if name not in _DERIVED})
    record.identify("id")
    own = record.id
    record.id = f"{parent}.{own.rpartition('.')[2]}" if parent else prefix + own
    named = record.names("dependencies")
    criteria, strategy = record.text("acceptanceCriteria"), record.text("testStrategy")
    record.values = {
        "title": record.title(),
        "goal": headed(("", record.text("description")), ("Details", record.text("details"))),
        "acceptance_criteria": criteria or strategy,
        "verification": strategy if criteria else "",
        "priority": record.priority(),
        "labels": record.names("tags"),
        "parent": parent,
        "depends_on": [f"{parent}.{id}" if id in siblings else prefix + id for id in named],
        "created_at": record.moment("createdAt"),
        "updated_at": record.moment("updatedAt") or updated,
    }
    if prefix:
        record.label(f"tag:{tag}")
    record.set_status(record.text("status") or "pending", holder=record.text("assignee"))
    ids = {str(one.get("id")) for one in subtasks}
    for subtask in subtasks:
        subtask.setdefault("priority", record.values["priority"])
        _task(batch, subtask, tag, record.id, ids, updated)
