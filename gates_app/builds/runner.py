"""Takes a run's packages in turn, and turns whatever stops one into a pause or a halt."""

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from django.utils import timezone

from gates_app.agents.endings import Interrupted
from gates_app.agents.roles import Cast, preflight
from gates_app.builds import commits, documents, learnings, states
from gates_app.builds.consent import Commands, is_approved
from gates_app.builds.halts import FOR_THE_DESIGNER, Cause, Halt, Stopped
from gates_app.builds.ledger import OUTAGES, Ledger
from gates_app.builds.merges import settle_merged
from gates_app.builds.pipeline import Pipeline
from gates_app.gates import JUDGES
from gates_app.models import Build, BuildStatus, Mode, Run, RunState
from packages_app.models import Discovery, DiscoveryKind
from throughline_site.core import branches, config
from throughline_site.core.arguments import MAX_TITLE
from throughline_site.core.markdown import clip, printable

AT_ONCE = 3
UNKNOWN_RESET = timedelta(minutes=30)


class Runner:
    def __init__(self, run: Run) -> None:
        self.run, self.root, self.ledger = run, Path(run.root), Ledger(run)

    def work(self) -> None:
        """After an outage the run is still running, with no runner. The next one starts from its checkpoint."""
        with suppress(Stopped):
            try:
                self._work()
            except (Stopped, *OUTAGES):
                raise
            except Exception as error:
                with self.ledger.writing() as caller:
                    states.halt(caller, self.run, _as_halt(error))

    def _work(self) -> None:
        commands = Commands.here(self.run.checks, self.run.agents)
        if not is_approved(self.run.project_id, commands):
            raise Halt(
                Cause.NOT_APPROVED, f"The runner's sandbox is {commands.sandbox or 'none'}, not the approved one."
            )
        if problems := preflight(Cast(**self.run.agents)):
            raise Halt(Cause.CLIENT, " ".join(problems))
        builds = list(self.run.builds.select_related("package"))
        first = next((one for one in builds if not one.verified_commit), None)
        if first and self.run.mode != Mode.SUBMITTED:
            self._attempt(Pipeline.try_base, first)
        if not (first and first.halt_cause == Cause.BASE):
            self._build(builds)
        self._finish(next((one for one in builds if one.status == BuildStatus.HALTED), None))

    def _build(self, builds: list[Build]) -> None:
        if self.run.mode == Mode.PARALLEL:
            with ThreadPoolExecutor(AT_ONCE) as pool:
                list(pool.map(partial(self._attempt, Pipeline.carry_out), builds))
        else:
            for below, build in zip([None, *builds], builds, strict=False):
                self._attempt(Pipeline.carry_out, build, below)
                if build.status != BuildStatus.DONE:
                    break

    def _attempt(self, stage: Callable[[Pipeline], None], build: Build, below: Build | None = None) -> None:
        if build.status in (BuildStatus.DONE, BuildStatus.HALTED):
            return
        try:
            with ExitStack() as stack:
                stage(Pipeline(self.ledger, build, below, stack))
        except (Stopped, *OUTAGES):
            raise
        except Interrupted as interruption:
            self.ledger.save(build, tokens=build.tokens + interruption.tokens)
            self._pause_if_passing(build, interruption)
            gate = build.stage if build.stage in JUDGES else ""
            cause = Cause.AGENT if interruption.cause == Cause.AGENT else Cause.CLIENT
            self._halt(build, Halt(cause, str(interruption), gate))
        except Exception as error:
            self._halt(build, _as_halt(error))

    def _pause_if_passing(self, build: Build, interruption: Interrupted) -> None:
        self.run.refresh_from_db(fields=["retries"])
        now, retries = timezone.now(), self.run.retries
        soonest = now + timedelta(seconds=config.backoff_seconds() * 4**retries)
        if interruption.cause == Cause.USAGE_LIMIT:
            reset = datetime.fromtimestamp(interruption.resets_at, UTC) if interruption.resets_at else None
            cause, until = Cause.USAGE_LIMIT, max(reset or now + UNKNOWN_RESET, soonest)
        elif interruption.cause in (Cause.RATE_LIMIT, Cause.TRANSIENT) and retries < config.gate_retries():
            cause, until, retries = Cause(interruption.cause), soonest, retries + 1
        else:
            return
        with self.ledger.writing() as caller:
            self.run.change(caller, retries=retries, halt_package=build.package.key)
            states.pause(caller, self.run, cause, _storable(str(interruption)), until)
        raise Stopped

    def _halt(self, build: Build, halt: Halt) -> None:
        detail = _storable(halt.detail)
        self.ledger.save(build, diff=commits.lines_changed(self.root, build.base, build.head) if build.head else {})
        self.ledger.log(build, f"halted by {halt.cause}: {detail}")
        if halt.cause in FOR_THE_DESIGNER and self.run.mode != Mode.SUBMITTED:
            try:
                commits.advance(self.root, build.branch, documents.note_blocker(self.root, build, detail))
            except (Halt, branches.GitFailed) as failure:
                detail += f"\nBLOCKERS.md could not be committed: {failure}"
        with self.ledger.writing() as caller:
            build.change(
                caller, status=BuildStatus.HALTED, halt_cause=halt.cause, halt_gate=halt.gate, halt_detail=detail
            )
            if halt.cause in FOR_THE_DESIGNER:
                title = clip(f"{build.package.key} cannot be built as designed ({halt.cause})", MAX_TITLE)
                Discovery.add(caller, kind=DiscoveryKind.BLOCKER, title=title, body=detail, package=build.package)

    def _finish(self, halted: Build | None) -> None:
        if self.run.mode == Mode.SUBMITTED:  # it may have been merged while it was judged
            settle_merged(self.ledger.caller, self.root, branches.integration(self.root).commit)
        with self.ledger.writing() as caller:
            learnings.offer(caller, self.run)
            if halted:
                why = Halt(Cause(halted.halt_cause), halted.halt_detail, halted.halt_gate)
                states.halt(caller, self.run, why, halted.package.key)
            else:
                self.run.change(caller, state=RunState.DONE, ended_at=timezone.now())


def _as_halt(error: Exception) -> Halt:
    if isinstance(error, Halt):
        return error
    if isinstance(error, branches.GitFailed):
        return Halt(Cause.GIT, _storable(str(error)))
    traceback.print_exception(error)
    return Halt(Cause.RUNNER, _storable(f"{type(error).__name__}: {error}"))


def _storable(text: str) -> str:
    return clip(printable(text), 4000)
