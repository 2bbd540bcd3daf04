"""Tells the conversation that started a run how it ended, once."""

from gates_app.builds.views import run_view
from gates_app.models import BuildStatus, Run, RunState
from throughline_site.core.markdown import inline

MOST_RUNS, MOST_LISTED = 3, 8


def untold_outcome(session: str) -> str:
    """Empty if there is none. Findings are left out, since an agent wrote them and this goes into a prompt."""
    if not session:
        return ""
    untold = Run.objects.filter(session=session, state__in=[RunState.DONE, RunState.HALTED], is_told=False)
    # Of two hooks at once, the one whose update finds the row tells it.
    ours = [run for run in untold.order_by("pk")[:MOST_RUNS] if untold.filter(pk=run.pk).update(is_told=True)]
    return "\n\n".join(map(_outcome, ours))


def _outcome(run: Run) -> str:
    view = run_view(run)
    passed = [one for one in view.packages if one.status == BuildStatus.DONE]
    counted = f"{len(passed)} of {len(view.packages)} package(s) passed the gates"
    lines = [f"The build that this conversation started, {run}, is {run.state}: {counted}. Tell the user."]
    lines += [f"- {inline(one.id)}: {inline(one.pull_request or one.branch, 120)}" for one in passed[:MOST_LISTED]]
    if halt := view.halt:
        where = f" in {inline(halt.package)}" if halt.package else ""
        lines.append(f"It halted with {halt.cause}{where}{f' at {halt.gate}' if halt.gate else ''}. {halt.next_action}")
    lines.append(f"`throughline run report --id {run.key}` has the findings and the merge plan. Never merge.")
    if view.learnings:
        kinds = inline(", ".join(one.tag for one in view.learnings), 200)
        lines.append(f"Learnings wait for the user's review ({kinds}); `throughline run learnings` lists them.")
    return "\n".join(lines)
