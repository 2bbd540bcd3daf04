"""What a build would run, and whether the owner has approved exactly that."""

import json
from hashlib import sha256
from pathlib import Path

import msgspec
from django.db import transaction

from gates_app.models import Approval
from throughline_site.core import branches, journal
from throughline_site.core.callers import Caller
from throughline_site.core.models import Checkout
from throughline_site.core.refusals import Forbidden


class Commands(msgspec.Struct):
    checks: dict[str, str]
    agents: dict[str, str]
    sandbox: str  # empty where none works
    digest: str

    @classmethod
    def here(cls, checks: dict[str, str], agents: dict[str, str]) -> "Commands":
        from gates_app import confinement

        sandbox = confinement.available()
        covered = json.dumps([checks, agents, bool(sandbox)], sort_keys=True)
        return cls(checks, agents, sandbox, sha256(covered.encode()).hexdigest())


def commands_of(root: Path, integration: branches.Integration | None = None) -> Commands:
    from gates_app.agents.roles import cast
    from gates_app.ci_checks import checks_at

    integration = integration or branches.integration(root)
    chosen = cast(integration.settings.agents)
    agents = {role: str(getattr(chosen, role)) for role in ("author", "verifier", "reviewer")}
    return Commands.here(dict(checks_at(root, integration.commit)), agents)


def commands_here(project_id: int) -> Commands:
    return commands_of(Checkout.home_of(project_id).root)


def is_approved(project_id: int, commands: Commands) -> bool:
    return Approval.objects.filter(project=project_id, digest=commands.digest).exists()


def require_approval(project_id: int, commands: Commands) -> None:
    if not is_approved(project_id, commands):
        unconfined = "" if commands.sandbox else ", which would run without a sandbox here"
        raise Forbidden(
            f"The owner has not approved this project's commands{unconfined}; "
            "read them with `throughline build --dry-run`, and approve them with `throughline run approve`, "
            "or `throughline build --yes`."
        )


@transaction.atomic
def approve(caller: Caller, commands: Commands) -> None:
    if not is_approved(caller.project_id, commands):
        approval = Approval.objects.create(
            project_id=caller.project_id,
            digest=commands.digest,
            commands=commands.checks | commands.agents,
            unconfined=not commands.sandbox,
            approved_by=caller.name,
        )
        journal.record(caller, approval, Approval.KIND, commands.digest, {})
