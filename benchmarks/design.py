"""Lint, sync and the brief, on generated documents or on a copy of the `docs/` that BENCH_DOCS names."""

import os
import shutil
import subprocess
import sys
from itertools import count

from benchmarks.measure import median_ms, milliseconds, new_project, print_table
from tests.support import documents

PARAGRAPH = "The store keeps `notes.db` open, and appends a **line** for each note that it is given.\n" * 5 + "\n"


def generated(tdds):
    bullets = "".join(f"- **FR-{n} Thing {n}.** Why. — Acceptance: it prints {n}.\n" for n in range(1, 2 * tdds))
    files = {"docs/PRD.md": f"# Product Requirements: x\n\n## Requirements\n\n{bullets}"}
    for n in range(1, tdds + 1):
        files[f"docs/tdd/{n:04}-x.md"] = documents.tdd(
            n, f"Part {n}", refs=f"FR-{n}", more="\n## Data\n" + PARAGRAPH * 40
        )
    return files | {f"docs/adr/{n:04}-x.md": documents.adr(n, f"Choice {n}") for n in range(1, tdds // 5)}


def measure(files, folder=None):
    with new_project() as box:
        if folder:
            shutil.copytree(folder, box.repo / "docs", dirs_exist_ok=True, copy_function=shutil.copyfile)
        box.commit(files)
        edited, edits = max(box.repo.glob("docs/tdd/0*.md")), count()

        def sync_an_edit():
            box.commit({edited: f"{edited.read_text()}\nEdit {next(edits)}.\n"})
            return milliseconds(lambda: box.ok("sync"))

        figures = {
            "Baseline: starting Python": median_ms(lambda: subprocess.run([sys.executable, "-c", ""])),
            "`lint`": median_ms(lambda: box.run("lint"), 7),
            "`sync`, the first": milliseconds(lambda: box.ok("sync")),
            "`sync`, nothing changed": median_ms(lambda: box.ok("sync"), 5),
            "`sync`, one TDD changed": sorted(sync_an_edit() for _ in range(3))[1],
        }
        box.serve()
        client = box.client("agent")
        answer = {"skill": "prd-author", "header": "Users", "question": "Who?", "answer": "One person."}
        return figures | {
            "MCP: `get_design_brief`": median_ms(lambda: client.call("get_design_brief")),
            "MCP: `save_answer`": median_ms(lambda: client.call("save_answer", **answer)),
            "REST: sync, nothing changed": median_ms(lambda: client.send("POST", "/api/sync/", {})),
            "REST: coverage": median_ms(lambda: client.send("GET", "/api/coverage/")),
        }


def main():
    columns = {f"{size} TDDs": measure(generated(size)) for size in (64, 640)}
    if folder := os.environ.get("BENCH_DOCS"):
        columns["BENCH_DOCS"] = measure({}, folder)
    rows = [[name, *(column[name] for column in columns.values())] for name in columns["64 TDDs"]]
    print_table("Design documents, ms", ["Task", *columns], rows)
