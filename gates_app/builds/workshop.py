"""Where one package's agents and gates do their work. Nothing here decides what comes next."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import msgspec

from decisions_app.documents import layout
from gates_app import confinement, gate_process
from gates_app.authors import Authored, author
from gates_app.briefing import Briefing
from gates_app.builds import commits
from gates_app.builds.access import mcp_server_for
from gates_app.builds.halts import Cause, Halt
from gates_app.builds.ledger import Ledger
from gates_app.builds.worktrees import BuildTree, folder_of
from gates_app.gates import GATES
from gates_app.models import Build
from gates_app.replay import shell
from gates_app.replay.checkout import redirect_imports
from gates_app.replay.declarations import declared_between
from gates_app.replay.sides import side_of
from gates_app.verdicts import GateResult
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
        confine = confinement.importing_from(self._python_path(self.tree), self.confine)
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

    def size_of_rework(self, head: str) -> int:
        """Lines of code. Tests are free, and so is putting a file back as the base has it."""
        differing = commits.lines_changed(self.root, self.build.base, head)
        return sum(
            sum(counts)
            for path, counts in commits.lines_changed(self.root, self.build.head, head).items()
            if path in differing and side_of(path, self.run.checks["test"]) == "code"
        )

    def merged(self, ours: str, theirs: str, message: str) -> str:
        """A commit that holds both. It is one of them if that will do."""
        for later, earlier in ((ours, theirs), (theirs, ours)):
            if commits.contains(self.root, later, earlier):
                return later
        with BuildTree(self.root, self._folder("merge"), ours) as tree:
            return tree.merge(ours, theirs, message)

    def judge(self, gate: str, base: str, head: str = "") -> GateResult:
        deadline = time.monotonic() + config.gate_seconds()
        order = gate_process.Order(
            gate=gate,
            root=str(self.root),
            base=base,
            head=head or self.build.head,
            briefing=self.briefing,
            checks=self.run.checks,
            agents=self.run.cast,
            files=self.briefing.files and [*self.briefing.files, layout.BLOCKERS],
            sandbox=confinement.available(),
            log=str(self.build.log_path),
        )
        with ExitStack() as stack:
            (private := self._folder("gate")).mkdir(mode=0o700, exist_ok=True)
            stack.callback(shutil.rmtree, private, ignore_errors=True)
            if wanted := GATES[gate].checkout:
                tree = stack.enter_context(self._checkout(gate, installed=wanted == "installed"))
                order.checkout, order.declarations = str(tree.path), self._declared()
                order.python_path = self._python_path(tree) if wanted == "installed" else ""
            return gate_process.judge(order, private, deadline - time.monotonic())

    def _folder(self, purpose: str) -> Path:
        folder_of(self.run).mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder_of(self.run) / f"{self.build.pk}-{purpose}"

    def _python_path(self, tree: BuildTree) -> str:
        """With it, this tree's code is imported even where the user's own is installed as editable."""
        tools = tree.path.with_name(f"{tree.path.name}-tools")
        self.stack.callback(shutil.rmtree, tools, ignore_errors=True)
        return redirect_imports(self.root.resolve(), tree.path.resolve(), tools, self.env)

    def _declared(self) -> list[str]:
        return [str(one) for one in declared_between(self.root, self.build.base, self.build.head)]

    @contextmanager
    def _checkout(self, purpose: str, *, installed: bool) -> Iterator[BuildTree]:
        with BuildTree(self.root, self._folder(purpose), self.build.head) as tree:
            if installed and (setup := self.run.checks["setup"].strip()):
                ended = shell.run(
                    self.confine(["sh", "-c", setup], [tree.path]), tree.path, self.env, config.gate_seconds()
                )
                if ended.status != 0:
                    raise Halt(Cause.SETUP, f"`{setup}` {ended.summary}:\n{ended.tail}")
                tree.forget_setup(self.build.head)
            yield tree
