"""Where one package's agents and gates do their work. Nothing here decides what comes next."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import msgspec

from decisions_app.documents import layout
from gates_app import confinement
from gates_app.authors import Authored, author
from gates_app.briefing import Briefing
from gates_app.builds.access import mcp_server_for
from gates_app.builds.halts import Cause, Halt
from gates_app.builds.ledger import Ledger
from gates_app.builds.worktrees import BuildTree, folder_of
from gates_app.ci_checks import judge_checks
from gates_app.models import Build
from gates_app.replay import shell
from gates_app.replay.checkout import redirect_imports
from gates_app.replay.declarations import declared_between
from gates_app.replay.judge import judge_tests
from gates_app.replay.sides import side_of
from gates_app.review import review
from gates_app.runtime_verify import verify
from gates_app.verdicts import Confine, GateName, GateResult
from throughline_site.core import config


class Workshop:
    def __init__(self, ledger: Ledger, build: Build, stack: ExitStack) -> None:
        self.ledger, self.build, self.run, self.stack = ledger, build, ledger.run, stack
        self.root = Path(self.run.root)
        self.briefing = msgspec.convert(build.briefing, Briefing)
        self.confine, self.env = confinement.confiner(self.root), confinement.clean_environment()

    @cached_property
    def tree(self) -> BuildTree:
        """Made on first use, so that a build which resumes at its gates installs nothing for an author."""
        self.ledger.enter(self.build, "setup")
        return self.stack.enter_context(self._checkout("author", installed=True))

    def write(self, stage: str, task: str) -> Authored:
        folder, log = self.tree.path, self.build.log_path
        confine = self._within(self.tree)
        self.ledger.enter(self.build, stage)
        with mcp_server_for(self.run) as server:
            agent, seconds = self.run.agents["author"], config.build_seconds()
            return author(
                agent, folder, self.briefing, task, log=log, confine=confine, mcp_server=server, seconds=seconds
            )

    def commit(self, kind: str, subject: str, declarations: list[str]) -> str:
        """The tests, then the rest. Gives the new head, which is the old one if the author did nothing."""
        head = self.build.head
        # Its own TDD is the runner's to change, and only after the gates.
        changed = [path for path in self.tree.changes(head) if path != self.build.package.source]
        tests = [path for path in changed if side_of(path, self.run.checks["test"]) == "test"]
        rest = [path for path in changed if path not in tests]
        trailers = [one for one in declarations if one not in self._declared()]
        if tests and rest:
            head = self.tree.commit(head, tests, f"test(failing): {subject}")
        if changed or (trailers and head != self.build.base):
            lines = [f"{kind}: {subject}", "", f"Throughline-Package: {self.build.package.key}", *trailers]
            head = self.tree.commit(head, rest or tests, "\n".join(lines))
        return head

    def judge(self, gate: GateName, base: str) -> GateResult:
        head, agents, log, checks = self.build.head, self.run.agents, self.build.log_path, self.run.checks
        if gate == "test-first":
            files = self.briefing.files and [*self.briefing.files, layout.BLOCKERS]
            return judge_tests(
                self.root, base, head, checks=checks, declared_files=files, confine=self.confine, env=self.env
            )
        if gate == "ci-checks":
            return judge_checks(self.root, head, checks=checks, base=base, confine=self.confine, env=self.env)
        with self._checkout(gate, installed=gate == "runtime-verify") as tree:
            if gate == "runtime-verify":
                return verify(agents["verifier"], tree.path, self.briefing, log=log, confine=self._within(tree))
            declared = self._declared()
            return review(
                agents["reviewer"],
                tree.path,
                base,
                head,
                self.briefing,
                declarations=declared,
                log=log,
                confine=self.confine,
            )

    def _within(self, tree: BuildTree) -> Confine:
        """Confined, and importing this tree's code even where the user's own is installed as editable."""
        tools = tree.path.with_name(f"{tree.path.name}-tools")
        self.stack.callback(shutil.rmtree, tools, ignore_errors=True)
        paths = redirect_imports(self.root.resolve(), tree.path.resolve(), tools, self.env)
        return lambda command, writable: self.confine(["env", f"PYTHONPATH={paths}", *command], writable)

    def _declared(self) -> list[str]:
        return [str(one) for one in declared_between(self.root, self.build.base, self.build.head)]

    @contextmanager
    def _checkout(self, purpose: str, *, installed: bool) -> Iterator[BuildTree]:
        with BuildTree(self.root, folder_of(self.run) / f"{self.build.pk}-{purpose}", self.build.head) as tree:
            if installed and (setup := self.run.checks["setup"].strip()):
                ended = shell.run(
                    self.confine(["sh", "-c", setup], [tree.path]), tree.path, self.env, config.gate_seconds()
                )
                if ended.status != 0:
                    raise Halt(Cause.SETUP, f"`{setup}` {ended.summary}:\n{ended.tail}")
                tree.forget_setup(self.build.head)
            yield tree
