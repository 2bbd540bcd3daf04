"""The Markdown of the state page and of each record's page. Nothing here touches a file."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote as quote_url

from django.db.models import QuerySet

from decisions_app.models import Decision, DecisionStatus
from packages_app.models import Discovery, DiscoveryStatus, LogEntry, Package, Section, Status
from throughline_site.core.markdown import inline, labelled, quote
from throughline_site.core.models import Project
from throughline_site.core.prepared import Prepared, Slot

MOST_LISTED = 200
MOST_LOG_LINES = 100
_LINE_TITLE = 200

_LOG = Prepared(lambda: LogEntry.objects.filter(package=Slot("package")).order_by("-id")[: MOST_LOG_LINES + 1])
_PACKAGE_KEY = Prepared(lambda: Package.objects.filter(pk=Slot("package")).values_list("key"))


def package_path(slug: str) -> str:
    return f"packages/{slug}.md"


def decision_path(number: int) -> str:
    return f"decisions/{number}.md"


def title_line(id: str, title: str) -> str:
    return f"**{inline(id)}**: {inline(title, _LINE_TITLE)}"


def package_blocks(package: Package, limit: int | None = None) -> list[str]:
    facts = {
        "Status": package.standing,
        "Design": package.source,
        "Held by": package.holder,
        "Priority": str(package.priority),
        "Labels": ", ".join(package.labels),
        "Parent": package.parent,
        "Depends on": ", ".join(package.depends_on),
    }
    fields = {
        "Goal": package.goal,
        "Acceptance criteria": package.acceptance_criteria,
        "Out of scope": package.out_of_scope,
        "Paths": ", ".join(package.paths_glob),
        "Decisions made": package.decisions_made,
        "Verification": package.verification,
    }
    return [*_facts(facts, limit), *labelled(fields, limit)]


def discovery_blocks(discovery: Discovery, limit: int) -> list[str]:
    about = _facts({"Package": _PACKAGE_KEY.rows(package=discovery.package_id)[0][0]}) if discovery.package_id else []
    return [*about, quote(discovery.body, limit)]


def latest_log(package: Package) -> list[LogEntry]:
    """Newest first."""
    return _LOG.objects(package=package.pk)


def package_page(package: Package) -> str:
    blocks = [f"# {inline(package.key)}: {inline(package.title)}", *package_blocks(package)]
    if log := latest_log(package):
        blocks.append("## Log")
        if len(log) > MOST_LOG_LINES:
            blocks.append(f"The last {MOST_LOG_LINES} lines; `throughline log show` has them all.")
        blocks += [
            f"{line.timestamp:%Y-%m-%d %H:%M} UTC, {line.actor}\n{quote(line.entry)}"
            for line in reversed(log[:MOST_LOG_LINES])
        ]
    return _page(blocks)


def decision_page(decision: Decision) -> str:
    facts = {
        "Status": decision.status,
        "Source": decision.source,
        "Superseded by": f"decision {decision.superseded_by}" if decision.superseded_by else "",
        "Revisit on": str(decision.revisit_on or ""),
        "Reaffirmed": f"{decision.reaffirmed_at:%Y-%m-%d}" if decision.reaffirmed_at else "",
    }
    fields = {
        "Context": decision.context,
        "Decision": decision.decision,
        "Alternatives": decision.alternatives,
        "Consequences": decision.consequences,
        "Governs": ", ".join(decision.paths_glob),
        "Why rejected": decision.rejection,
    }
    return _page([f"# Decision {decision.number}: {inline(decision.title)}", *_facts(facts), *labelled(fields)])


def state_page(project_id: int) -> str:
    blocks = [f"# State: {inline(Project.objects.get(pk=project_id).name)}"]
    for section in Section.of(project_id).exclude(content="").order_by("number"):
        blocks += [f"## Section: {inline(section.name)}", quote(section.content)]
    for status in (Status.IN_PROGRESS, Status.READY, Status.DRAFT, Status.DONE, Status.ABANDONED):
        packages = Package.of(project_id).filter(status=status).order_by("-updated_at")
        rows = packages.values_list("key", "title", "slug", "status", "verified", "waiting", named=True)
        blocks += _listing(f"Packages: {status}", rows, _package_line, f"package list --status {status}")
    found = Discovery.of(project_id).filter(status=DiscoveryStatus.OPEN).order_by("-number")
    blocks += _listing(
        "Open discoveries",
        found.values_list("kind", "number", "title", named=True),
        lambda row: title_line(f"{row.kind} {row.number}", row.title),
        "discovery list --status open",
    )
    for standing in (DecisionStatus.RATIFIED, DecisionStatus.PROPOSED, DecisionStatus.SUPERSEDED):
        decisions = Decision.of(project_id).filter(status=standing).order_by("-number")
        blocks += _listing(
            f"Decisions: {standing}",
            decisions.values_list("number", "title", named=True),
            lambda row: f"{title_line(f'decision {row.number}', row.title)} {_link(decision_path(row.number))}",
            f"decision list --status {standing}",
        )
    return _page(blocks if len(blocks) > 1 else [*blocks, 'Nothing yet. `throughline add "title"` drafts a package.'])


def _package_line(row: Any) -> str:
    unverified = " (unverified)" * (row.status == Status.DONE and not row.verified)
    waiting = " (waiting)" * (row.status == Status.READY and row.waiting)
    return f"{title_line(row.key, row.title)}{unverified}{waiting} {_link(package_path(row.slug))}"


def _link(path: str) -> str:
    return f"[→]({quote_url(path)})"


def _listing(heading: str, rows: QuerySet[Any, Any], line: Callable[[Any], str], command: str) -> list[str]:
    shown = list(rows[:MOST_LISTED])
    total = len(shown) if len(shown) < MOST_LISTED else rows.count()
    blocks = [f"## {heading} ({total:,})", "\n".join(f"- {line(row)}" for row in shown)] if shown else []
    return blocks + [f"{total - len(shown):,} older ones left out: `throughline {command}`."] * (total > len(shown))


def _facts(facts: dict[str, str], limit: int | None = None) -> list[str]:
    return [" · ".join(f"{label}: {inline(value, limit)}" for label, value in facts.items() if value)]


def _page(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"
