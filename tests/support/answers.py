"""What a scripted author, verifier or reviewer ends with. A script's phrase is briefing.AUTHOR, and so on."""

from tests.support.designs import answer


def authored(client, outcome="ok", reason="", declarations=()):
    return answer(client, {"outcome": outcome, "reason": reason, "declarations": list(declarations)})


def verified(client, verdict="pass", holds=True, reason="Seen."):
    """A pass counts only after a turn that ran a command."""
    observations = [{"expected": "A greeting", "observed": "Hello", "holds": holds}]
    return answer(client, {"observations": observations, "reason": reason, "verdict": verdict})


def objection(path, severity="major", structural=False, tags=("swallowed-error",)):
    place = {"path": path, "line": 1, "region_lines": 2}
    words = {"summary": "The error is swallowed.", "evidence": "except: pass", "tags": list(tags)}
    return {"severity": severity, "structural": structural} | place | words


def reviewed(client, files=(), findings=(), verdict="pass"):
    """Every changed file must be in `files`, or have a finding."""
    accounts = {"findings": list(findings), "files_without_findings": list(files), "requirements": []}
    return answer(client, accounts | {"summary": "Read it all.", "verdict": verdict})
