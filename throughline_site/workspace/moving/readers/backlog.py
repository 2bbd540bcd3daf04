"""A Backlog.md folder: tasks, drafts, completed and archived ones, decisions, docs and milestones."""

import re
from pathlib import PurePosixPath

from decisions_app.models import DecisionStatus
from packages_app.models import CLOSED, Status
from throughline_site.core.arguments import MAX_TITLE
from throughline_site.workspace.moving.files import MARKDOWN, Files, Place, opening, text_of
from throughline_site.workspace.moving.front_matter import MarkdownFile, read_fields, read_file
from throughline_site.workspace.moving.incoming import Batch, Incoming, Line, headed, plain_word
from throughline_site.workspace.moving.readers.markdown import SECTIONS, in_natural_order, texts_of
from throughline_site.workspace.moving.summary import Notes

NAME = "Backlog.md"
_FILE_NAME = re.compile(r"(?i)(?:^|/)[^\W\d]+-[0-9.]+ - [^/]*\.md$")
_FOLDERS = {"docs", "decisions", "milestones", "tasks", "drafts", "completed"}
_TASK = SECTIONS | {"implementation notes": "decisions_made"}
_DECISION = {name: name for name in ("context", "decision", "alternatives", "consequences")}
_DECIDED = {name: DecisionStatus(name) for name in DecisionStatus.values} | {"accepted": DecisionStatus.RATIFIED}
_COMMENT = re.compile(r"(?ms)\s*((?:\w+: [^\n]*\n)*)---\n(.*?)\n---$")


def recognises(files: Files) -> bool:
    """People name hand-written packages in the same way, but a task always has front matter."""
    is_task = (_FILE_NAME.search(name) and opening({name: one}).startswith("---") for name, one in files.items())
    return any(is_task) or b"project_name" in files.get(_settings(files), b"")


def _settings(files: Files) -> str:
    return min((name for name in files if name.rpartition("/")[2] == "config.yml"), key=len, default="")


def read(files: Files) -> Batch:
    batch, statuses = Batch(), _own_statuses(files)
    # Backlog.md gives an archived task's id to the next one, so the archive comes last and yields its ids.
    for name in sorted(in_natural_order(files), key=lambda name: "archive" in name.split("/")):
        path, place = PurePosixPath(name), Place(name, 1)
        folder = next((part for part in path.parts[:-1] if part in _FOLDERS), "")
        if not name.lower().endswith(MARKDOWN) or path.stem.lower() == "readme":
            continue
        file = read_file(name, files[name], _DECISION if folder == "decisions" else _TASK)
        if folder in ("docs", "milestones") or not (folder or _FILE_NAME.search(name)):
            _section(batch.add("section", place, file.fields), file, path.stem)
        elif folder == "decisions":
            _decision(batch.add("decision", place, file.fields), file, path.stem)
        else:
            _task(batch.add("package", place, file.fields), file, statuses, path.parts)
    _follow_names(batch)
    return batch


def _own_statuses(files: Files) -> dict[str, Status]:
    """A board's columns: new tasks start in the default one, and the last one is done."""
    if not (name := _settings(files)):
        return {}
    settings = Incoming("settings", Place(name, 1), read_fields(text_of(name, files[name]), Place(name, 1)), Notes())
    columns, first = settings.names("statuses"), settings.text("default_status")
    return {plain_word(first): Status.READY} | {plain_word(last): Status.DONE for last in columns[-1:]}


def _task(record: Incoming, file: MarkdownFile, statuses: dict[str, Status], folders: tuple[str, ...]) -> None:
    record.identify("id")
    for part in [part for part in file.parts if part.name in ("comments", "final summary")]:
        file.parts.remove(part)
        record.log += _comments(record, part.text) if part.name == "comments" else _summary(part.text)
    record.values = {
        "title": record.title(file.title),
        **texts_of(file, _TASK),
        "priority": record.priority(),
        "labels": record.names("labels"),
        "paths_glob": record.names("modified_files", limit=MAX_TITLE),
        "depends_on": record.names("dependencies"),
        "parent": record.text("parent_task_id", "parent").strip(),
        "created_at": record.moment("created_date"),
        "updated_at": record.moment("updated_date"),
        "closed_at": record.moment("completed_date"),
    }
    record.text("ordinal")  # its place on the board
    if kind := record.text("type"):
        record.label(kind)
    word, holder = record.text("status"), ", ".join(record.names("assignee"))
    by_folder = {"archive": Status.ABANDONED, "completed": Status.DONE, "drafts": Status.DRAFT}
    shelved = next((status for folder, status in by_folder.items() if folder in folders), None)
    record.set_status(word, statuses | ({plain_word(word): shelved} if shelved else {}), holder)
    if shelved and record.values["status"] not in CLOSED:
        record.values["status"], record.rest["assignee"] = shelved, holder


def _summary(text: str) -> list[Line]:
    return [Line("human", f"Final summary: {text}", None)] if text else []


def _comments(record: Incoming, text: str) -> list[Line]:
    lines, position = [], 0
    while found := _COMMENT.match(text, position):
        comment = Incoming("comment", record.place, dict(re.findall(r"(\w+): (.*)", found[1])), record.notes)
        entry = ": ".join(filter(None, (comment.text("author"), found[2].strip())))
        at = comment.moment("created")
        lines.append(Line("human", headed(("", entry), ("", comment.kept(NAME))), at))
        position = found.end()
    return lines + [Line("human", rest, None) for rest in [text[position:].strip()] if rest]


def _decision(record: Incoming, file: MarkdownFile, stem: str) -> None:
    record.identify("id", default=stem)
    record.id = re.sub(r"(?i)^(decision-)+0*(?=[0-9])", "", record.id)
    word, date = record.text("status"), record.moment("date")
    status = _DECIDED.get(plain_word(word), DecisionStatus.PROPOSED)
    if plain_word(word) not in _DECIDED:
        record.rest["status"] = word
    record.values = {
        "title": record.title(file.title or stem),
        **texts_of(file, _DECISION, "context"),
        "status": status,
        "created_at": date,
        "ratified_at": date if status in (DecisionStatus.RATIFIED, DecisionStatus.SUPERSEDED) else None,
    }


def _section(record: Incoming, file: MarkdownFile, stem: str) -> None:
    record.identify("id", default=stem)
    record.rest["title"] = title = record.title(file.title or stem)
    headings = "".join(f"# {one}\n\n" for one in dict.fromkeys(filter(None, (title, file.title))))
    record.values = {
        "content": (headings + headed(*((part.heading, part.text) for part in file.parts))).strip(),
        "created_at": record.moment("created_date"),
        "updated_at": record.moment("updated_date"),
    }
    record.notes.add("Docs and milestones became sections", record.id)


def _follow_names(batch: Batch) -> None:
    """Tasks name each other in any letter case, with any padding, and by a prefix that has since changed."""

    def plain(id: str) -> str:
        return re.sub(r"(?<![0-9])0+(?=[0-9])", "", id.lower())

    def number(id: str) -> str:
        return re.sub(r"^(?!draft-)[^\W\d]+-", "", plain(id))

    titles = {plain(one.id): one.rest.pop("title") for one in batch.records if one.kind == "section"}
    tasks = [one for one in batch.records if one.kind == "package"]
    by_number = {number(one.id): one.id for one in reversed(tasks)}
    by_id = {plain(one.id): one.id for one in reversed(tasks)}

    def named(id: str) -> str:
        return by_id.get(plain(id)) or by_number.get(number(id), id)

    for task in tasks:
        task.values["depends_on"] = [named(id) for id in task.values["depends_on"]]
        task.values["parent"] = task.values["parent"] and named(task.values["parent"])
        if milestone := task.text("milestone"):
            task.label(f"milestone:{titles.get(plain(milestone), milestone)}")
