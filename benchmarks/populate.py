"""Fills a project with a year's records, whose words are as unevenly common as in prose.

It writes in bulk, as an import does: a million log lines would take ten minutes through the operations.
"""

import itertools
import random
import string
from datetime import timedelta

import msgspec
from django.db import transaction
from django.utils import timezone

from benchmarks.repository import path_of
from decisions_app.models import Decision
from gates_app.briefing import Briefing
from gates_app.gates import GATES
from gates_app.models import Build, Run, Verdict
from gates_app.verdicts import GateResult
from packages_app.models import Claim, Discovery, LogEntry, Package
from throughline_site.core.callers import Caller, Role
from throughline_site.core.models import JournalEntry, Project
from throughline_site.workspace.moving import writing

WORDS = ["order", "invoice", "ledger", *("".join(random.choices(string.ascii_lowercase, k=7)) for _ in range(5000))]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
BATCH = 1000


def prose(words):
    return " ".join(random.choices(WORDS, cum_weights=WEIGHTS, k=words))


def inside(count):
    project = Project.objects.get()
    with transaction.atomic():
        packages = [package(project, number, count) for number in range(count)]
        for start in range(0, count, BATCH):
            save(project, packages[start : start + BATCH])
        writing.index_packages(Caller(project.pk, Role.HUMAN, "benchmark", "benchmark"), packages)


def package(project, number, count):
    """60% are done, 0.5% in progress, 30% ready and the rest drafts. A third have a dependency."""
    share, done = number / count, count * 6 // 10
    status = "done" if number < done else "in-progress" if share < 0.605 else "ready" if share < 0.9 else "draft"
    at, moved_at = (timezone.now() - timedelta(days=365 * max(0, age)) for age in (1 - share, 1 - number / done))
    moved_at = max(at, moved_at)
    needs = [f"P{random.randrange(min(number, done) if share < 0.605 else number)}"] if number % 3 == 1 else []
    return Package(
        project=project,
        number=number + 1,
        key=f"P{number}",
        slug=f"p{number}",
        status=status,
        title=prose(6),
        goal=prose(40),
        acceptance_criteria=prose(40),
        labels=[random.choice(WORDS[:30])],
        depends_on=needs,
        paths_glob=[path_of(number)],
        created_at=at,
        updated_at=moved_at if share < 0.605 else at,
        holder=f"session{number}" if status == "in-progress" else "",
        claimed_at=moved_at if share < 0.605 else None,
        closed_at=moved_at if status == "done" else None,
    )


def save(project, packages):
    Package.objects.bulk_create(packages)
    log = [LogEntry(package=one, actor="agent", entry=prose(15), timestamp=one.created_at) for one in packages * 10]
    rows = [*packages, *LogEntry.objects.bulk_create(log)]
    rows += Decision.objects.bulk_create(decision(project, one) for one in packages[::10])
    rows += Discovery.objects.bulk_create(discovery(project, one) for one in packages[::10])
    writing.index(rows)
    JournalEntry.objects.bulk_create(sorted((entry(project, row) for row in rows), key=lambda one: one.at))
    Claim.objects.bulk_create(claim(one) for one in packages if one.claimed_at)
    for first in range(0, len(packages), 60):
        if done := [one for one in packages[first : first + 3] if one.status == "done"]:
            run(project, done)


def beside(project, package):
    at = package.created_at
    return {"project": project, "number": package.number // 10 + 1, "created_at": at, "updated_at": at}


def decision(project, package):
    number, texts = package.number // 10, {"title": prose(6), "context": prose(40), "decision": prose(30)}
    paths = [path_of(number), f"*.kind{number}", f"{{lib,web}}/part{number}/**"]
    ratified = {"status": "ratified", "ratified_at": package.created_at}
    return Decision(**beside(project, package), **texts, **ratified, paths_glob=paths)


def discovery(project, package):
    texts = {"kind": random.choice(["risk", "blocker"]), "title": prose(6), "body": prose(40)}
    status = "resolved" if package.closed_at else "open"
    return Discovery(**beside(project, package), **texts, package=package, status=status, resolved_at=package.closed_at)


def entry(project, row):
    is_log = isinstance(row, LogEntry)
    subject, at = (row.package.key, row.timestamp) if is_log else (row.public_id, row.created_at)
    who = {"operation": "import_records", "role": "human", "caller": "benchmark", "door": "command"}
    return JournalEntry(project=project, at=at, kind=row.KIND, subject=subject, version=None if is_log else 1, **who)


def claim(package):
    who = dict.fromkeys(("holder", "session"), f"session{package.number - 1}")
    times = {"started_at": package.claimed_at, "ended_at": package.closed_at}
    return Claim(package=package, worktree=f"/trees/{package.key}", **who, **times)


def run(project, packages):
    at, commit = packages[0].closed_at, "1" * 40
    times = {"created_at": at, "ended_at": at}
    made = Run.objects.create(project=project, key=f"run-{packages[0].key}", state="done", base_branch="main", **times)
    for one in packages:
        where = {"branch": f"build/{one.key}", "head": commit, "verified_commit": commit}
        briefing = msgspec.to_builtins(Briefing(one.key, one.title, one.goal))
        build = Build.objects.create(run=made, package=one, status="done", briefing=briefing, merged_at=at, **where)
        verdicts = (Verdict(build=build, commit=commit, **Verdict.columns(GateResult(gate, "pass"))) for gate in GATES)
        Verdict.objects.bulk_create(verdicts)
