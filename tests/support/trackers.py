"""Other trackers' files, of any size, for the import's tests and benchmark."""

import json
import sqlite3
from contextlib import closing

from tests.support.sandbox import CRITERIA

TIME = "2026-05-01 09:00:00.250000"
GOAL = "The store appends a line for each note that it is given, and reads them back in order. " * 3
JUCELINUX_COLUMNS = {
    "packages": "id TEXT, title, status, goal, acceptance_criteria, out_of_scope, decisions_made, verification,"
    " paths_glob, created_at, updated_at, closed_at",
    "decisions": "id, title, status, context, decision, alternatives, consequences, superseded_by, created_at,"
    " ratified_at",
    "discoveries": "id, kind, title, body, status, resolution, package_id, absorbed_into_id, absorbed_into_kind,"
    " created_at, resolved_at",
    "execution_log": "id, package_id, actor, entry, timestamp",
    "state_sections": "name, content, updated_at",
}


def jucelinux_database(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA journal_mode=WAL")
    for table, columns in JUCELINUX_COLUMNS.items():
        database.execute(f"CREATE TABLE {table} ({columns})")
    return database


def insert(database, table, **row):
    database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])


def plan(size):
    """Each package's number, whether it is done, and what it depends on: chains of ten."""
    return [(n, n % 3 == 0, [n - 1] * (n % 10 != 1)) for n in range(1, size + 1)]


def jucelinux(folder, size):
    with closing(jucelinux_database(folder / "state.db")) as database, database:
        for n, done, _ in plan(size):
            texts = {"title": f"Part {n}", "goal": GOAL, "acceptance_criteria": CRITERIA, "paths_glob": '["src/**"]'}
            insert(database, "packages", id=n, status="done" if done else "ready", created_at=TIME, **texts)
            insert(database, "execution_log", id=n, package_id=n, actor="human", entry="created", timestamp=TIME)
    return folder / "state.db"


def markdown(folder, size):
    for n, done, after in plan(size):
        fields = f"id: {n}\nstatus: {'done' if done else 'ready'}\nowner: dev\ncreated: {TIME}\ndepends_on: {after}"
        body = f"# Part {n}\n\n## Goal\n\n{GOAL}\n\n## Acceptance criteria\n\n{CRITERIA}\n"
        (folder / f"{n}-part.md").write_text(f"---\n{fields}\n---\n\n{body}")
    return folder


def backlog(folder, size):
    (tasks := folder / "backlog/tasks").mkdir(parents=True)
    for n, done, after in plan(size):
        fields = f"id: TASK-{n}\ntitle: Part {n}\nstatus: {'Done' if done else 'To Do'}\nassignee:\n  - '@dev'\n"
        fields += f"created_date: '{TIME[:16]}'\nlabels: [store]\ndependencies: {[f'TASK-{one}' for one in after]}"
        body = f"## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\n{GOAL}\n<!-- SECTION:DESCRIPTION:END -->\n\n"
        body += f"## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 {CRITERIA}\n<!-- AC:END -->\n"
        (tasks / f"task-{n} - Part-{n}.md").write_text(f"---\n{fields}\n---\n\n{body}")
    return tasks.parent


def beads(folder, size):
    issues = (
        {"id": f"s-{n}", "title": f"Part {n}", "description": GOAL, "acceptance_criteria": CRITERIA, "owner": "dev"}
        | {"status": "closed" if done else "open", "labels": ["store"], "created_at": TIME}
        | {"dependencies": [{"depends_on_id": f"s-{one}", "type": "blocks"} for one in after]}
        for n, done, after in plan(size)
    )
    (folder / "issues.jsonl").write_text("".join(json.dumps(issue) + "\n" for issue in issues))
    return folder / "issues.jsonl"


def task_master(folder, size):
    tasks = [
        {"id": n, "title": f"Part {n}", "description": GOAL, "testStrategy": CRITERIA, "complexity": 3}
        | {"status": "done" if done else "pending", "dependencies": after}
        for n, done, after in plan(size)
    ]
    (folder / "tasks.json").write_text(json.dumps({"master": {"tasks": tasks}}, indent=2))
    return folder / "tasks.json"


FORMATS = {
    "jucelinux/throughline": jucelinux,
    "Markdown": markdown,
    "Backlog.md": backlog,
    "Beads": beads,
    "Task Master": task_master,
}
