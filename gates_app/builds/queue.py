"""Chooses a run's packages, their order and their branches, and records the run."""

from datetime import timedelta
from itertools import combinations, count
from operator import attrgetter
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from decisions_app.documents import layout
from gates_app import plans
from gates_app.builds import states
from gates_app.builds.consent import Commands, commands_of, is_approved, require_approval
from gates_app.builds.halts import Halt
from gates_app.models import ACTIVE, Build, BuildStatus, Mode, Run
from packages_app import graph
from packages_app.models import Package, Status
from sessions_app.models import Session
from throughline_site.core import branches, team
from throughline_site.core.callers import Caller
from throughline_site.core.globs import meet
from throughline_site.core.models import Checkout, Machine
from throughline_site.core.refusals import Conflict, Invalid, NotFound, WrongState

MOST_UNNAMED = 50  # in one run; the rest wait for the next


class Planned(msgspec.Struct):
    id: str
    title: str
    commands: list[str]  # of its verification plan


class Plan(msgspec.Struct):
    mode: str
    base_branch: str
    packages: list[Planned]
    skipped: dict[str, str]  # why, by package
    left: int  # ready packages that are beyond one run
    commands: Commands
    approved: bool
    problems: list[str]
    machine: str | None  # in a team


def refuse_second_run(project_id: int, besides: Run | None = None) -> None:
    if (active := Run.of(project_id).filter(state__in=ACTIVE).first()) and active != besides:
        raise Conflict(f"The {active} is {active.state}; let it finish, or end it with `throughline run cancel`.")


class Queue:
    def __init__(
        self, caller: Caller, ids: list[str], mode: Mode, *, rebuild: bool = False, submitted: str = ""
    ) -> None:
        self.caller, self.mode, self.submitted = caller, mode, submitted
        self.root = Checkout.home_of(caller.project_id).root
        if submitted and team.services() and not branches.tips_of(submitted, branches.tips(self.root))[0]:
            branches.fetch(self.root)  # it may have been pushed from another machine
        self.tips = branches.tips(self.root)
        self.integration = branches.integration(self.root, self.tips)
        self.commands = commands_of(self.root, self.integration)
        self.skipped: dict[str, str] = {}
        named = [Package.find(caller, id) for id in dict.fromkeys(ids)]
        self.packages = named if submitted else self._in_order(self._wanted(named, rebuild), named=bool(named))
        self.left = 0 if named else sum(map(QuerySet.count, self._free())) - len(self.packages) - len(self.skipped)

    def plan(self) -> Plan:
        from gates_app.builds.briefings import verification_plans

        problems, verifications = self._problems(), {}
        try:
            verifications = verification_plans(self.root, self.integration, self.packages)
        except (Invalid, WrongState) as refusal:
            problems.append(str(refusal))
        packages = [
            Planned(one.key, one.title, [check.command for check in plans.read(verifications.get(one.key, "")).checks])
            for one in self.packages
        ]
        approved = is_approved(self.caller.project_id, self.commands)
        machine = Machine.name_of(team.machine_id()) if team.services() else None
        branch = self.integration.branch
        return Plan(self.mode, branch, packages, self.skipped, self.left, self.commands, approved, problems, machine)

    def start(self, **caps: int | None) -> Run:
        from gates_app.builds.briefings import brief
        from gates_app.builds.lease import request_runner

        refuse_second_run(self.caller.project_id)
        if problems := self._problems():
            raise WrongState(" ".join(problems))
        require_approval(self.caller.project_id, self.commands)
        briefings = brief(self.root, self.integration, self.packages)
        submitter = self._submitter() if self.submitted and self.caller.session else ""
        judged = self._submitted_range() if self.submitted else {}
        with transaction.atomic():
            refuse_second_run(self.caller.project_id)
            run = Run.objects.create(
                project_id=self.caller.project_id,
                key=self._free_key(),
                mode=self.mode,
                root=str(self.root),
                base_branch=self.integration.branch,
                base_commit=self.integration.commit,
                checks=self.commands.checks,
                agents=self.commands.agents,
                submitter=submitter,
                started_by=self.caller.name,
                session=self.caller.session,
                **caps,
            )
            run.announce(self.caller)
            for package, briefing in zip(self.packages, briefings, strict=True):
                branch = self._branch(run, package)
                done = {"steps_done": len(briefing["steps"])} if judged else {}
                build = run.builds.create(package=package, briefing=briefing, branch=branch, **judged, **done)
                if not (judged and package.status == Status.IN_PROGRESS):
                    try:
                        states.claim(self.caller, build)
                    except Halt as halt:
                        raise WrongState(f"{halt.detail} Only a ready package can be built.") from None
            request_runner(run)
        return run

    def _free(self) -> list[QuerySet[Package]]:
        """Apart, so that each is one index scan, and those that wait never crowd out those that can be built."""
        rows = Package.of(self.caller.project_id).order_by(*graph.QUEUE_ORDER)
        held_by_a_build = rows.filter(status=Status.IN_PROGRESS, holder__startswith=Package.BUILD_HOLDER)
        return [held_by_a_build, *(rows.filter(status=Status.READY, waiting__in=[waits]) for waits in (False, True))]

    def _first_in_the_queue(self, most: int) -> list[Package]:
        held, ready, waiting = (list(rows[:most]) for rows in self._free())
        found = {*held, *ready, *waiting}
        if len(waiting) == most and self.mode != Mode.PARALLEL:  # the rest of a stack may be further back
            found |= self._stacked_on({*held, *ready}, most)
        return sorted(found, key=attrgetter(*graph.QUEUE_ORDER))

    def _stacked_on(self, first: set[Package], most: int) -> set[Package]:
        found, last = set(first), first
        while last and len(found) < most:
            last = set(graph.freed_by(last, found)[:most])
            found |= last
        return found

    def _wanted(self, named: list[Package], rebuild: bool) -> list[Package]:
        passed = Build.objects.filter(run__project=self.caller.project_id, status=BuildStatus.DONE, merged_at=None)
        unmerged = {
            id: branch
            for id, branch, machine in passed.order_by("pk").values_list("package", "branch", "run__machine")
            if any(branches.tips_of(branch, self.tips)) or machine != team.machine_id()  # whose branches we cannot see
        }
        wanted = []
        for package in named or self._first_in_the_queue(MOST_UNNAMED + len(unmerged)):
            is_free = package.status == Status.READY or (
                package.status == Status.IN_PROGRESS and package.is_held_by_a_build
            )
            if is_free and package.pk in unmerged and not rebuild:
                self.skipped[package.key] = f"is built on {unmerged[package.pk]}; merge that, or give --rebuild"
            elif is_free:
                wanted.append(package)
            elif named:
                package.require([Status.READY], "to be built")
        return wanted

    def _in_order(self, wanted: list[Package], *, named: bool) -> list[Package]:
        """A dependency is met by a merge, or by an earlier package of the same stack."""
        awaited = graph.awaited_by(wanted)
        ordered: dict[str, Package] = {}
        below: set[str] = set()
        while first := next((one for one in wanted if one.key not in ordered and awaited[one.key] <= below), None):
            ordered[first.key] = first
            if self.mode != Mode.PARALLEL:
                below.add(first.key)
        for package in wanted:
            if package.key not in ordered:
                waits = f"waits for {', '.join(sorted(awaited[package.key] - below))}"
                if named:
                    raise WrongState(f"The {package} {waits}; merge that first, or build them in one stack.")
                self.skipped[package.key] = waits
        return list(ordered.values())[: None if named else MOST_UNNAMED]

    def _problems(self) -> list[str]:
        from gates_app.agents.roles import cast, preflight
        from gates_app.ci_checks import missing_programs

        problems = list(preflight(cast(self.integration.settings.agents)))
        if not self.packages:
            why = "".join(f" {key} {reason}." for key, reason in list(self.skipped.items())[:10])
            problems.append(f"No package is ready to build.{why or ' Commit one, or merge a TDD.'}")
        if not (self.commands.checks.get("test") or self.commands.checks.get("typecheck")):
            problems.append(
                f"No test command is known; set test under [checks] in throughline.toml on {self.integration.branch}."
            )
        if missing := missing_programs(self.root, self.commands.checks):
            problems.append(
                f"The checks need {', '.join(missing)}, which cannot be found; install that in .venv or on PATH, "
                f"or set setup under [checks] in throughline.toml on {self.integration.branch}."
            )
        for one, other in combinations(self.packages, 2) if self.mode == Mode.PARALLEL else ():
            if meet(one.paths_glob, other.paths_glob):
                return [*problems, f"{one.key} and {other.key} may touch the same files; build them as a stack."]
        return problems

    def _submitted_range(self) -> dict[str, Any]:
        (package,) = self.packages
        if package.waiting:
            raise WrongState(
                f"The {package} waits for {graph.name_awaited(graph.unmet_waits(package))}; merge that first."
            )
        local, pushed = branches.tips_of(self.submitted, self.tips)
        if not (head := local or (pushed if team.services() else "")):
            way_out = "push it, since another machine may judge it" if team.services() else "name it"
            raise NotFound(f"There is no local branch {self.submitted}; commit the work on one, and {way_out}.")
        base = branches.git(self.root, "merge-base", head, self.integration.commit)
        if not branches.git(self.root, "diff", "--name-only", base, head):
            raise Invalid(
                f"{self.submitted} has no change that {self.integration.branch} lacks; commit the work first."
            )
        return {"base": base, "head": head}

    def _submitter(self) -> str:
        """Known once the session's transcript has been indexed."""
        session = Session.objects.filter(pk=self.caller.session).first()
        return f"{session.provider}:{session.model}".removesuffix(":") if session else ""

    def _free_key(self) -> str:
        now = timezone.localtime()
        keys = (f"{now + timedelta(seconds=later):%Y%m%d-%H%M%S}" for later in count())
        return next(key for key in keys if not Run.of(self.caller.project_id).filter(key=key).exists())

    def _branch(self, run: Run, package: Package) -> str:
        if self.submitted:
            return self.submitted
        if self.mode == Mode.COMBINED:
            return f"build/{run.key}"
        is_tdd = layout.kind_of(package.source) == "tdd"
        slug = layout.slug(package.source.rpartition("/")[2][:-3] if is_tdd else package.key)
        branch = f"feat/{slug}" if self.mode == Mode.PARALLEL else f"build/{run.key}/{slug}"
        is_taken = any(branches.tips_of(branch, self.tips)) or run.builds.filter(branch=branch).exists()
        return f"{branch}-{run.key}-{package.number}" if is_taken else branch
