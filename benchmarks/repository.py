"""A generated history, and generated design documents."""

import random
import time

from tests.support import documents

FILES, LINES = 200, 300
PARAGRAPH = "The store keeps `notes.db` open, and appends a **line** for each note that it is given.\n" * 5 + "\n"


def path_of(number):
    return f"src/part{number % 20}/file{number}.py"


def history(commits, packages):
    """For `git fast-import`. Each commit rewrites five lines of a file, and every other one names a package."""
    files = {number: [f"value_{number}_{at} = start({at})\n" for at in range(LINES)] for number in range(FILES)}
    began = int(time.time()) - commits * 600
    for count in range(commits):
        number, at = random.randrange(FILES), random.randrange(LINES - 5)
        files[number][at : at + 5] = [f"value_{count}_{line} = step({random.random()})\n" for line in range(5)]
        message = f"Change {count}\n" + f"\nThroughline-Package: P{count * 6 // 10 % packages}\n" * (count % 2)
        yield f"commit refs/heads/main\ncommitter Test <test@example.com> {began + count * 600} +0000\n"
        yield f"data {len(message)}\n{message}" + "from refs/heads/main^0\n" * (not count)
        for changed in [number] if count else files:
            text = "".join(files[changed])
            yield f"M 100644 inline {path_of(changed)}\ndata {len(text)}\n{text}"


def design_documents(tdds):
    bullets = "".join(f"- **FR-{n} Thing {n}.** Why. — Acceptance: it prints {n}.\n" for n in range(1, 2 * tdds))
    files = {"docs/PRD.md": f"# Product Requirements: x\n\n## Requirements\n\n{bullets}"}
    for n in range(1, tdds + 1):
        data = "\n## Data\n" + PARAGRAPH * 40
        files[f"docs/tdd/{n:04}-x.md"] = documents.tdd(n, f"Part {n}", refs=f"FR-{n}", more=data)
    return files | {f"docs/adr/{n:04}-x.md": documents.adr(n, f"Choice {n}") for n in range(1, tdds // 5 + 1)}
