"""Commands that write design documents into the current worktree."""

from pathlib import Path
from typing import Any

import click

from decisions_app.models import Decision, DecisionStatus
from decisions_app.services.decisions import get_decision
from packages_app.models import OPEN, Package
from packages_app.services.reading import get_package
from throughline_site.core.git import Repository, find_repository
from throughline_site.core.refusals import Invalid
from throughline_site.doors.cli.calling import caller_here
from throughline_site.doors.cli.output import report, with_json_option

_supersedes = click.option("--supersedes", type=int, multiple=True, metavar="NUMBER", help="Repeat it for several.")
_scope = click.option("--scope", default="", help="What it governs, in a few words.")


def _repository() -> Repository:
    if repository := find_repository(Path.cwd()):
        return repository
    raise Invalid(f"{Path.cwd()} is not in a git repository; `throughline bootstrap` starts one.")


@with_json_option
@click.command("new")
@click.argument("title")
@click.option("--context", required=True, help="What forces a choice.")
@click.option("--decision", required=True, help="What was chosen.")
@click.option("--consequences", required=True, help="What follows, good and bad.")
@click.option("--status", type=click.Choice(["accepted", "proposed"]), default="accepted", show_default=True)
@click.option("--paths", multiple=True, metavar="GLOB", help="Files that it governs. Repeat it for several.")
@click.option("--revisit", default="", metavar="WHEN", help="A date, or a period such as 6 months.")
@_scope
@_supersedes
def new_adr(title: str, context: str, decision: str, consequences: str, as_json: bool, **header: Any) -> None:
    """Write the next ADR, mark what it supersedes, and update the index. It binds once merged."""
    from throughline_site.workspace.design.authoring import write_adr

    sections = {"Context": context, "Decision": decision, "Consequences": consequences}
    path = write_adr(_repository(), title, sections, **header)
    report({"path": path}, path, as_json=as_json)


@with_json_option
@click.command("promote")
@click.argument("decision_id", type=int)
@_scope
@_supersedes
def promote_decision(decision_id: int, scope: str, supersedes: tuple[int, ...], as_json: bool) -> None:
    """Write a decision of the bus as an ADR. Once that is merged, the decision mirrors it."""
    from throughline_site.workspace.design.authoring import write_adr

    one = Decision.editable(caller_here(get_decision), decision_id)
    one.require([DecisionStatus.PROPOSED, DecisionStatus.RATIFIED], "to be promoted")
    sections = {"Context": one.context, "Decision": one.decision}
    sections |= {"Alternatives": one.alternatives} if one.alternatives else {}
    sections["Consequences"] = one.consequences
    scope = scope or ", ".join(one.paths_glob)
    kept: dict[str, Any] = {"paths": one.paths_glob, "revisit": one.revisit_rule or str(one.revisit_on or "")}
    path = write_adr(_repository(), one.title, sections, scope=scope, supersedes=supersedes, origin=one.origin, **kept)
    report({"path": path}, path, as_json=as_json)


@with_json_option
@click.command("index")
def index_adrs(as_json: bool) -> None:
    """Write the table of docs/adr/INDEX.md afresh."""
    from throughline_site.workspace.design.authoring import write_index

    path = write_index(_repository().worktree)
    report({"path": path}, path, as_json=as_json)


@with_json_option
@click.command("new")
@click.argument("title", required=False, default="")
@click.option("--refs", multiple=True, metavar="ID", help="A requirement that it covers. Repeat it for several.")
@click.option("--package", "package_id", metavar="ID", help="Promote this package: once merged, it mirrors the TDD.")
@_supersedes
def new_tdd(
    title: str, refs: tuple[str, ...], package_id: str | None, supersedes: tuple[int, ...], as_json: bool
) -> None:
    """Write the skeleton of the next TDD."""
    from throughline_site.workspace.design.authoring import write_tdd

    package = Package.editable(caller_here(get_package), package_id) if package_id else None
    if package:
        package.require(OPEN, "to be promoted")
    ids = [id for listed in refs for id in listed.upper().replace(",", " ").split()]
    path = write_tdd(_repository(), title or (package.title if package else ""), ids, supersedes, package)
    report({"path": path}, path, as_json=as_json)
