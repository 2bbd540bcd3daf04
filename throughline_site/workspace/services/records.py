"""Operations that span the kinds of record."""

from typing import Annotated, Any, Literal, Unpack

import msgspec
from msgspec import Meta

from decisions_app.services.decisions import list_decisions
from gates_app.builds.outcomes import untold_outcome
from gates_app.models import Run
from packages_app.services.discoveries import list_discoveries
from packages_app.services.log import list_log
from packages_app.services.reading import list_packages, list_ready
from packages_app.services.sections import list_sections
from throughline_site.core import journal
from throughline_site.core.arguments import MAX_TEXT, Label, Name, Number, given
from throughline_site.core.callers import Caller, Role
from throughline_site.core.markdown import Markdown
from throughline_site.core.models import JournalEntry
from throughline_site.core.operations import BOTH, HUMANS, Operation, operation
from throughline_site.core.paging import Cursor, Page, Paging, paginate
from throughline_site.core.refusals import Invalid, NotFound
from throughline_site.workspace import search as full_text
from throughline_site.workspace.attention import attention
from throughline_site.workspace.context import active_context
from throughline_site.workspace.guide import Guide, guide_to
from throughline_site.workspace.kinds import RECORDS, RecordKind
from throughline_site.workspace.models import Dismissal
from throughline_site.workspace.pages import state_page

TOOL_PAGE_SIZE = 20

_LISTS: dict[str, Operation[..., Any]] = {
    "package": list_packages,
    "ready": list_ready,
    "log": list_log,
    "decision": list_decisions,
    "discovery": list_discoveries,
    "section": list_sections,
}


class Hits(msgspec.Struct):
    results: list[full_text.Hit]


@operation(by=Role.AGENT, reads=True, tool_for=BOTH, route="GET context", command="context")
def get_context(caller: Caller) -> Markdown:
    """Show the focus, work in progress, next packages, open discoveries and binding decisions."""
    return Markdown(active_context(caller.project_id, caller.session, caller.worktree))


@operation(by=Role.AGENT, reads=True, route="GET guide")
def get_guide(caller: Caller, have: Label | None = None) -> Guide:
    """For hooks: the paths of binding decisions and of work in progress. Only its stamp, if you `have` that one."""
    guide = guide_to(caller.project_id)
    return Guide(guide.stamp) if have == guide.stamp else guide


@operation(by=Role.AGENT, route="POST news", atomic=False)
def take_news(caller: Caller) -> Markdown:
    """For hooks: how the builds that this session started have ended. Each outcome is given once."""
    is_ours = Run.objects.filter(project=caller.project_id, session=caller.session, is_told=False).exists()
    return Markdown(untold_outcome(caller.session) if is_ours else "")


@operation(by=Role.AGENT, reads=True, route="GET state", command="state")
def get_state(caller: Caller) -> Markdown:
    """Show the whole project, a line for each record."""
    return Markdown(state_page(caller.project_id))


@operation(by=Role.AGENT, reads=True, tool_for=BOTH, route="GET search", command="search")
def search(
    caller: Caller,
    query: Annotated[str, Meta(max_length=MAX_TEXT)],
    kind: Literal[RecordKind, "log"] | None = None,
    limit: Annotated[int, Meta(ge=1, le=100)] = 10,
) -> Hits:
    """Search the project's records and log for all of these words."""
    return Hits([hit for _, hit in full_text.find(caller.project_id, query, kind, limit)])


@operation(by=Role.AGENT, reads=True, tool_for=BOTH)
def get_record(caller: Caller, kind: RecordKind, id: Label | Number) -> Any:
    """Read one record in full."""
    return RECORDS[kind].find(caller, str(id)).view()


@operation(by=Role.AGENT, reads=True, tool_for=BOTH)
def list_records(
    caller: Caller,
    kind: Literal["package", "ready", "log", "decision", "discovery", "section"],
    status: Label | None = None,
    label: Label | None = None,
    parent: Name | None = None,
    package_id: Name | None = None,
    cursor: Cursor | None = None,
) -> Any:
    """List records briefly, newest first. `ready` is the claim queue; `log` needs package_id.
    Pass `next` as the cursor for more.
    """
    # One tool for every list, because each tool is paid for in every agent's context.
    filters = {"status": status, "label": label, "parent": parent, "package_id": package_id}
    usable = [name for name in filters if name in _LISTS[kind].schema["properties"]]
    for name in given(**filters).keys() - usable:
        raise Invalid(f"A list of kind {kind} takes {', '.join(usable) or 'no filter'}, not {name}.")
    paging = {"cursor": cursor, "brief": True, "reverse": kind != "ready", "limit": TOOL_PAGE_SIZE}
    return _LISTS[kind].run(caller, given(**filters) | paging)


@operation(by=Role.AGENT, reads=True, tool_for=HUMANS, route="GET history/{kind}/{id}", command="history")
def get_history(caller: Caller, kind: RecordKind, id: Label, **paging: Unpack[Paging]) -> Page[journal.Change]:
    """List each change to a record, with who made it and the values that it replaced."""
    subject = RECORDS[kind].find(caller, id).public_id
    entries = JournalEntry.objects.filter(project_id=caller.project_id, kind=kind, subject=subject)
    return paginate(entries, ("id",), journal.as_change, **paging)


@operation(by=Role.HUMAN, machine_wide=True, form=True)
def dismiss_warning(caller: Caller, key: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]) -> None:
    """Take a session's warning off the Now page. It stays on the session."""
    if caller.memberships is not None and not Dismissal.objects.filter(key=key).exists():
        theirs = tuple(id for id, role in caller.memberships if role.covers(Role.HUMAN))
        if key not in attention(theirs).dismissable:
            raise NotFound("There is no such warning in a project where you have the human role.")
    Dismissal.objects.get_or_create(key=key)
