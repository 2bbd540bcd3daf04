"""One whole thread: FR-1 was designed, built, judged, squashed onto main and reformatted since."""

import time
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from gates_app.gates import GATES
from gates_app.models import BuildStatus, Run, RunState, Verdict
from gates_app.verdicts import GateResult
from packages_app.models import Package
from sessions_app.sample_transcripts import Claude
from throughline_site.core import branches
from throughline_site.doors.demo.documents import commit
from throughline_site.doors.demo.sessions import Worker

_KEY, _BRANCH, _PATH = "TDD-0001", "build/format-money", "cart/money.py"
_CODE = """def format_money(cents, currency):
    symbol = {'EUR': '€', 'USD': '$'}[currency]
    return f'{symbol}{cents // 100}.{cents % 100:02}'
"""
_TEST = "from cart.money import format_money\n\n\ndef test_euros():\n    assert format_money(1250, 'EUR') == '€12.50'\n"


def commit_all(folder: Path) -> None:
    branches.git(folder, "switch", "-c", _BRANCH)
    commit(folder, {"tests/test_money.py": _TEST}, "test(failing): Format money")
    commit(folder, {_PATH: _CODE}, f"step(1): Format money\n\nThroughline-Package: {_KEY}")
    branches.git(folder, "switch", "main")
    commit(folder, {"tests/test_money.py": _TEST, _PATH: _CODE}, "Format money (#12)")
    commit(folder, {_PATH: _CODE.replace("'", '"')}, "Run the formatter")


def fill(project_id: int, root: Path) -> None:
    folder, ended = root / "storefront", timezone.now() - timedelta(hours=9)
    base, head = branches.git(folder, "rev-parse", f"{_BRANCH}~2", _BRANCH).split()
    author, reviewer = (
        Worker(Claude(root / "claude", cwd=folder, at=time.time() - ago).title(title), model).work(steps)
        for ago, title, model, steps in (
            (34_000, "Build: Format money", "claude-opus-4-7", 34),
            (32_900, "Review: Format money", "claude-sonnet-4-6", 12),
        )
    )
    author.age(32_900)
    reviewer.age(32_400)
    run = Run.objects.create(
        project_id=project_id,
        key=f"{timezone.localtime(ended):%Y%m%d-%H%M%S}",
        state=RunState.DONE,
        base_branch="main",
        agents={"author": "claude:opus", "verifier": "claude", "reviewer": "claude:sonnet"},
        started_by="planner",
        seconds=1600,
        created_at=ended - timedelta(seconds=1600),
        ended_at=ended,
    )
    package = Package.of(project_id).get(key=_KEY)
    commits = {"base": base, "head": head, "verified_commit": head, "branch": _BRANCH}
    build = run.builds.create(
        package=package, status=BuildStatus.DONE, session=author.id, tokens=1_400_000, merged_at=ended, **commits
    )
    for gate in GATES:
        result = GateResult(gate, "pass", evidence={"session_id": reviewer.id} if gate == "review" else {})
        build.verdicts.create(base=base, commit=head, **Verdict.columns(result))
    package.claims.create(holder=run.holder, started_at=run.created_at, ended_at=ended)
    Package.objects.filter(pk=package.pk).update(verified=True)
