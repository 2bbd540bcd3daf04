"""Where a requirement's thread stops. It is broken if it says what it cannot show, and open if work is to come."""

from collections.abc import Iterator

from throughline_site.workspace.thread.views import Gap, Strand, Thread

BREAKS = ("dangling", "changed", "superseded", "no-commit", "unverified")
OPEN_ENDS = ("uncovered", "unbuilt")


def judge(thread: Thread, unknown: tuple[str, ...] = ()) -> Thread:
    """`unknown` names the rules that the source of the thread cannot decide."""
    thread.gaps = [gap for gap in _gaps(thread) if gap.rule not in unknown]
    is_broken = any(gap.broken for gap in thread.gaps)
    is_live = thread.status == "live"
    thread.state = "broken" if is_broken else "retired" if not is_live else "open" if thread.gaps else "whole"
    return thread


def _gap(rule: str, link: str, strand: Strand | None, message: str) -> Gap:
    return Gap(rule, link, strand.package.id if strand else None, rule in BREAKS, message)


def _gaps(thread: Thread) -> Iterator[Gap]:
    standing = [one for one in thread.strands if one.package.status != "abandoned"]
    if thread.status != "live":
        for one in standing:
            if not one.package.inferred and (thread.status != "retired" or one.package.status != "done"):
                message = f"{one.package.id} cites {thread.id}, which is {thread.status}; change one of the two."
                yield _gap("dangling", "requirement", one, message)
        return
    if not standing:
        yield _gap("uncovered", "package", None, "No design or package covers it yet.")
    designed = [one for one in standing if not one.package.inferred]
    for one in standing:
        if one in designed and all(other.changed for other in designed):
            message = f"{thread.id} has changed since {one.package.id} was designed; design it again."
            yield _gap("changed", "package", one, message)
        yield from _of_strand(one)


def _of_strand(strand: Strand) -> Iterator[Gap]:
    package = strand.package
    if package.status != "done":
        for one in strand.decisions:
            if one.status in ("superseded", "rejected"):
                message = f"{package.id} is to be built on “{one.title}”, which is {one.status}; revise its design."
                yield _gap("superseded", "decision", strand, message)
        yield _gap("unbuilt", "evidence" if strand.commits else "commit", strand, f"{package.id} is not done yet.")
        return
    if not strand.commits:
        message = f"{package.id} is done, but no commit is linked to it; name it in a Throughline-Package trailer."
        yield _gap("no-commit", "commit", strand, message)
    elif all(one.lost for one in strand.commits):
        yield _gap("no-commit", "commit", strand, f"{package.id} is done, but no branch holds its commits any more.")
    if not package.verified:
        yield _gap("unverified", "evidence", strand, f"{package.id} is done, but the gates have not verified it.")
